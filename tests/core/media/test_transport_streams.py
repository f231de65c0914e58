"""Transport streams that lack whole packets, which leaves their sync bytes in step."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seg_core.media.opening import open_source
from seg_core.media.source import DamageError
from videos import number_shown, write_video

COUNT = 40
STREAMS = {
    "h264.ts": ("libx264", 2),
    "no_b_frames.ts": ("libx264", 0),
    "h265.ts": ("libx265", 2),
    "avchd.m2ts": ("libx264", 2),
}


@pytest.fixture(scope="module")
def streams(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streams")
    return {name: write_video(folder / name, COUNT, *options) for name, options in STREAMS.items()}


def packets_of(path):
    return np.fromfile(path, np.uint8).reshape(-1, 192 if path.suffix == ".m2ts" else 188)


def read(path, packets):
    """The number that each frame shows by its own number, the damage and the remarks."""
    harmed = path.with_stem("harmed")
    packets.tofile(harmed)
    source, shown = open_source(harmed), {}
    try:
        for frame in source.frames():
            shown[frame.number] = number_shown(frame.read())
    except DamageError as error:
        return shown, str(error), source.findings.remarks
    return shown, "", source.findings.remarks


def frame_starts(packets):
    heads = packets[:, -188:]
    video_id = 0x1011 if packets.shape[1] == 192 else 0x100
    return np.flatnonzero((heads[:, 1] == 0x40 | video_id >> 8) & (heads[:, 2] == video_id & 0xFF))


@pytest.mark.parametrize("name", STREAMS)
@settings(max_examples=25)
@given(st.integers(11, 19), st.integers(1, 10), st.sampled_from([0, 0, 1, 3]))
def test_frames_after_lost_packets_keep_their_numbers(streams, name, first, count, further):
    packets = packets_of(streams[name])
    starts = frame_starts(packets)
    lost = range(starts[first] + further, starts[first + count] + further)
    shown, damage, _ = read(streams[name], np.delete(packets, lost, 0))
    assert "is truncated or damaged" in damage
    assert [shown.get(number) for number in range(33, COUNT)] == list(range(33, COUNT))


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_cut_between_frames_is_whole_or_names_what_it_lacks(streams, name):
    packets = packets_of(streams[name])
    for end in frame_starts(packets)[12:24]:
        shown, damage, remarks = read(streams[name], packets[:end])
        assert list(shown) == list(shown.values()) and not remarks
        assert bool(damage) == (len(shown) <= max(shown))


@pytest.mark.parametrize("b_frames", [0, 2])
def test_a_pause_is_remarked_on_and_a_variable_rate_is_not(tmp_path, b_frames):
    for ticks, expected in (([*range(20), *range(25, 45)], 1), ([0, 1, 2, 3, 9, 10, 11, 30, 31, 32, 40], 0)):
        path = write_video(tmp_path / "a.ts", b_frames=b_frames, ticks=ticks)
        shown, damage, remarks = read(path, packets_of(path))
        assert list(shown) == list(shown.values()) == list(range(len(ticks))) and not damage
        assert ["skips frames after 0.76 s" in remark for remark in remarks] == [True] * expected

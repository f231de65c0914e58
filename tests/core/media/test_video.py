"""Video files, and H.264 and H.265 topics."""

import os

import av
import numpy as np
import pytest

from bags import STAMPS, packed, write_messages
from seg_core import SegError
from seg_core.media.opening import open_source
from seg_core.media.source import DamageError
from videos import FRAMES_BETWEEN_KEYS, number_shown, numbered, stream_packets, write_video

STEP_NS = 40 * 10**6


def shown(source):
    """Each frame's number, with the one that it shows, or with the reason why it cannot be read."""
    found = {}
    for frame in source.frames():
        try:
            found[frame.number] = number_shown(frame.read())
        except SegError as error:
            found[frame.number] = str(error)
    return found


def stream_bag(path, packets, format_text="h264", transport="compressed"):
    messages = [
        (
            f"/eye/{transport}",
            STAMPS[0] + index * STEP_NS,
            packed(STAMPS[0] + number * STEP_NS, format_text, data, transport),
        )
        for index, (number, data) in enumerate(packets)
    ]
    return open_source(write_messages(path / "bag", "mcap_zstd", messages))


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        *[(f"a.{suffix}", "libx264") for suffix in ("mp4", "mkv", "ts", "avi", "h264", "flv")],
        ("a.mov", "libx265"),
        ("a.avi", "mjpeg"),
        ("a.avi", "mpeg4"),
        ("a.webm", "libvpx"),
    ],
)
def test_an_intact_video_gives_every_frame_with_its_number_and_time(tmp_path, name, codec):
    source = open_source(write_video(tmp_path / name, 25, codec))
    assert shown(source) == {number: number for number in range(25)}
    assert [frame.time_ns for frame in source.frames()] == [number * STEP_NS for number in range(25)]
    assert (source.length, source.fps, source.findings.remarks) == (25, 25, [])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_variable_rate_is_kept_and_is_no_damage(seg, tiny_model, tmp_path, name):
    ticks = [0, 1, 2, 3, 9, 10, 11, 30, 31, 32]
    seg("predict", write_video(tmp_path / name, ticks=ticks), "--out", tmp_path / "out", "--model", tiny_model)
    for path in (tmp_path / name, tmp_path / "out/overlay.mp4"):
        frames = list(open_source(path).frames())
        assert [(frame.number, frame.time_ns / STEP_NS) for frame in frames] == list(enumerate(ticks))


@pytest.mark.skipif(not hasattr(av.VideoStream, "set_display_rotation"), reason="this PyAV cannot write such a video")
def test_a_phones_video_is_turned_as_it_is_shown(tmp_path):
    frame = next(open_source(write_video(tmp_path / "a.mp4", 2, rotation=90)).frames())
    assert np.abs(frame.read().astype(int) - np.rot90(numbered(0)))[:, :40].mean() < 3


@pytest.mark.parametrize("name", [b"caf\xe9.mp4", b"100%d.mp4", b"http:a.mp4", b"no suffix"])
def test_a_videos_name_means_nothing(seg, tiny_model, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    path = write_video(tmp_path / "a.mp4", 3).rename(os.fsdecode(name))
    assert "3 frame" in seg("predict", path, "--out", f"{path}.out", "--model", tiny_model, "--bag")


def test_a_text_file_is_no_video(tmp_path):
    (tmp_path / "notes.txt").write_text("some notes\n" * 999)
    with pytest.raises(SegError, match="not a video"):
        open_source(tmp_path / "notes.txt")


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_frames_after_a_hole_keep_their_numbers(tmp_path, name):
    path = write_video(tmp_path / name, 60)
    data = bytearray(path.read_bytes())
    third = len(data) // 3
    data[third : third + 6000] = bytes(6000)
    path.write_bytes(data)
    frames = []
    with pytest.raises(DamageError, match="frames? [12]"):
        frames.extend(open_source(path).frames())
    assert [(frame.number, number_shown(frame.read())) for frame in frames[-20:]] == [(n, n) for n in range(40, 60)]


@pytest.mark.parametrize("b_frames", [0, 2])
@pytest.mark.parametrize(
    ("codec", "format_text", "transport"),
    [
        ("libx264", "h264", "compressed"),
        ("libx265", "H.265", "compressed"),
        ("libx265", "h265", "foxglove"),
        ("libx264", "libx264", "ffmpeg"),
        ("libx265", "hevc_nvenc;nv12;bgr8;bgr8", "ffmpeg"),
    ],
)
def test_a_video_topic_gives_each_picture_its_own_stamp(tmp_path, codec, format_text, transport, b_frames):
    source = stream_bag(tmp_path, stream_packets(codec, 25, b_frames), format_text, transport)
    assert shown(source) == {number: number for number in range(25)}
    assert [frame.stamp_ns for frame in source.frames()] == [STAMPS[0] + number * STEP_NS for number in range(25)]
    assert source.fps == 25


@pytest.mark.parametrize("b_frames", [0, 2])
@pytest.mark.parametrize(("codec", "format_text"), [("libx264", "h264"), ("libx265", "h265")])
def test_a_recording_that_starts_in_mid_stream_begins_at_a_key_frame(tmp_path, codec, format_text, b_frames):
    source = stream_bag(tmp_path, stream_packets(codec, 30, b_frames)[4:], format_text)
    assert list(shown(source).values()) == list(range(FRAMES_BETWEEN_KEYS, 30))
    assert "before its first key frame" in source.findings.remarks[0]


@pytest.mark.parametrize("lost", [3, FRAMES_BETWEEN_KEYS])
@pytest.mark.parametrize(
    ("codec", "format_text", "more"),
    [("libx264", "h264", ""), ("libx264", "h264", ":cqm=jvt:slices=2"), ("libx265", "h265", "")],
)
def test_after_a_lost_packet_nothing_is_shown_until_a_key_frame(tmp_path, codec, format_text, more, lost):
    packets = stream_packets(codec, 30, more=more)
    del packets[lost]
    next_key = (lost // FRAMES_BETWEEN_KEYS + 1) * FRAMES_BETWEEN_KEYS
    found = list(shown(stream_bag(tmp_path, packets, format_text)).values())
    assert found[:lost] == list(range(lost)) and found[next_key - 1 :] == list(range(next_key, 30))
    assert all("waiting for a key frame, as a packet was lost" in str(each) for each in found[lost : next_key - 1])


def test_parameters_in_a_message_of_their_own_are_no_frame(tmp_path):
    (_, first), *others = stream_packets(count=5)
    slice_start = first.index(b"\0\0\1\x65")
    packets = [(0, first[:slice_start]), (0, first[slice_start:]), *others]
    assert shown(stream_bag(tmp_path, packets)) == {number: number for number in range(5)}


def test_a_stream_that_refreshes_without_key_frames_can_be_joined(tmp_path):
    packets = stream_packets(count=50, more=":intra-refresh=1")[4:]
    found = shown(stream_bag(tmp_path, packets))
    assert len(found) >= 20 and all(number == place + 4 for place, number in found.items())


def test_another_codec_is_named(tmp_path):
    assert "unknown video format 'vp9'" in shown(stream_bag(tmp_path, [(0, b"data")], "vp9", "foxglove"))[0]


def test_reading_leaves_ffmpegs_logging_as_it_was(tmp_path):
    open_source(write_video(tmp_path / "a.mkv", 2))
    assert av.logging.get_level() is None and av.logging.get_skip_repeated()

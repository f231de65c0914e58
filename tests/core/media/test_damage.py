"""Bags and videos, cut and damaged at random places: no traceback, no hang and no silent loss."""

import faulthandler
import re
import shutil

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bags import STAMPS, STORAGES, data_file, packed, read_bag, transform, write_messages
from seg_core import SegError
from seg_core.cli import main
from seg_core.media.images import encode_image
from seg_core.media.opening import open_source
from videos import number_shown, numbered, stream_packets, write_video

COUNT = 24
PNGS = [encode_image(numbered(number), ".png") for number in range(COUNT)]
VIDEOS = {
    "h264.mp4": "libx264",
    "h265.mp4": "libx265",
    "h264.mkv": "libx264",
    "mpeg4.avi": "mpeg4",
    "h264.ts": "libx264",
}
UNCOMPRESSED = ("mcap_plain", "mcap_unchunked", "mcap", "ros1")
INDEXED = ("mcap_plain", "mcap_zstd", "mcap_lz4", "mcap_ros1", "ros1", "ros1_bz2", "ros1_lz4")
TRUNCATING = ("cut", "zeros to the end")
# How far a container's own data about a packet may lie from it.
CONTAINER_BYTES = 400
KNOWN_ERRORS = (
    r"FILE is not a video, an image or a bag, or is too truncated or corrupt to be read",
    r"FILE is truncated: its recording or copying was cut short",
    r"FILE is damaged or not a bag: database disk image is malformed",
    r"FILE is damaged at (byte|row) \d+",
    r"FILE is damaged at byte \d+, where a chunk or message is over the limit of 256 MiB",
    r"FILE is truncated or damaged: frames? \d+( to \d+)? (cannot be read|is decoded only in part)",
    r"FILE is truncated or damaged; its last frame is \d+",
    r"frame \d+ is lost",
    r"frame \d+: not an image, or a corrupt or truncated one",
    r"frame \d+: the message is cut short or corrupt",
    r"frame \d+: waiting for a key frame, as a packet was lost or damaged",
)
seeds = st.integers(0, 2**32)
harms = st.sampled_from([*TRUNCATING, "hole", "junk"])


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    stills, stream = [], []
    for (number, packet), png in zip(stream_packets(count=COUNT), PNGS, strict=True):
        stamp = STAMPS[0] + number * 10**8
        stills += [("/eye", stamp, packed(stamp, "png", png)), ("/tf", stamp, transform(stamp, "wheel"))]
        stream.append(("/eye", stamp, packed(stamp, "h264", packet)))
    files = {storage: data_file(write_messages(folder / storage, storage, stills)) for storage in STORAGES}
    files["h264 topic"] = write_messages(folder / "stream", "mcap_plain", stream)
    return files | {name: write_video(folder / name, COUNT, codec) for name, codec in VIDEOS.items()}


@pytest.fixture(scope="module", autouse=True)
def no_hang():
    faulthandler.dump_traceback_later(900, exit=True)
    yield
    faulthandler.cancel_dump_traceback_later()


@pytest.fixture(scope="module", autouse=True)
def unabridged_messages():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("seg_core.media.source.MAX_NAMED", 1000)
        yield


def harmed(original, harm, seed):
    """A damaged copy, and the range of bytes that are changed or missing."""
    data, random = bytearray(original.read_bytes()), np.random.default_rng(seed)
    # The index at a file's end is small, and would hardly ever be hit.
    start = int(random.integers(0 if random.random() < 0.7 else max(len(data) - 3000, 0), len(data)))
    end = len(data) if harm in TRUNCATING else min(start + int(2 ** random.uniform(0, 12)), len(data))
    data[start:end] = random.bytes(end - start) if harm == "junk" else bytes(end - start)
    path = original.with_name(f"harmed{original.suffix}")
    path.write_bytes(data[:start] if harm == "cut" else data)
    return path, range(start, end)


def read_all(path):
    """The number that each readable frame shows, by its own number, and the errors. Each must be one we expect."""
    shown, errors = {}, []
    try:
        for frame in open_source(path).frames():
            try:
                rgb = frame.read()
                shown[frame.number] = number_shown(rgb) if rgb.shape == numbered(0).shape else None
            except SegError as error:
                errors.append(str(error))
    except SegError as error:
        errors += re.split(r"; (?=/|frame \d)", str(error))
    errors = [error.replace(str(path), "FILE") for error in errors]
    assert all(re.fullmatch("|".join(KNOWN_ERRORS), error) for error in errors), errors
    return shown, errors


def named_as_lost(errors):
    numbers = set()
    for error in errors:
        if match := re.search(r"frames? (\d+)(?: to (\d+))?(?: is lost| cannot be read|: )", error):
            numbers.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return numbers


@pytest.mark.parametrize("storage", [*STORAGES, "h264 topic"])
@settings(max_examples=30)
@given(harms, seeds)
def test_a_harmed_bag_gives_true_frames_and_names_its_losses(originals, storage, harm, seed):
    path, _ = harmed(originals[storage], harm, seed)
    shown, errors = read_all(path)
    lost = set(range(COUNT)) - set(shown.values())
    assert errors or not lost
    assert named_as_lost(errors).isdisjoint(shown)
    assert list(shown.values()) == sorted(set(shown.values()))
    if harm in TRUNCATING and not storage.startswith("db3"):
        assert shown == {number: number for number in range(len(shown))}
    if harm == "cut" and storage in UNCOMPRESSED:
        assert list(shown) == [number for number, png in enumerate(PNGS) if png in path.read_bytes()]
        assert errors == ["FILE is truncated: its recording or copying was cut short"] or not lost or not shown


@pytest.mark.parametrize("storage", INDEXED)
@pytest.mark.parametrize("harm", ["hole", "junk"])
@pytest.mark.parametrize("seed", range(4))
def test_with_its_index_a_bag_loses_only_the_damaged_frames_and_names_each(originals, tmp_path, storage, harm, seed):
    data, random = bytearray(originals[storage].read_bytes()), np.random.default_rng(seed)
    start = int(random.uniform(0.2, 0.7) * len(data))
    data[start : start + 3000] = random.bytes(3000) if harm == "junk" else bytes(3000)
    (tmp_path / "bag").write_bytes(data)
    shown, errors = read_all(tmp_path / "bag")
    lost = set(range(COUNT)) - shown.keys()
    assert list(shown) == list(shown.values())
    assert 0 < len(lost) <= 3 and named_as_lost(errors) == lost


def frames_beyond_harm(original, damage):
    """Those stored before the damage, or from the next key frame on. None if a header or an index is harmed."""
    with av.open(original) as container:
        packets = [packet for packet in container.demux(video=0) if packet.size]
    # An AVI is read by its index, if even the start of that is left.
    harms_avi_index = original.suffix == ".avi" and damage.start > original.read_bytes().rfind(b"idx1")
    if damage.start < packets[0].pos + CONTAINER_BYTES or harms_avi_index:
        return None
    numbers = np.argsort(np.argsort([packet.pts for packet in packets])).tolist()
    ends = [packet.pos for packet in packets[1:]] + [original.stat().st_size]
    safe = {number for number, end in zip(numbers, ends, strict=True) if end + CONTAINER_BYTES < damage.start}
    for number, packet in zip(numbers, packets, strict=True):
        if packet.is_keyframe and packet.pos > damage.stop + CONTAINER_BYTES:
            safe.update(range(number, COUNT))
    return safe


@pytest.mark.parametrize("name", VIDEOS)
@settings(max_examples=30)
@given(harms, seeds)
def test_a_harmed_video_keeps_its_numbers_and_names_its_losses(originals, name, harm, seed):
    path, damage = harmed(originals[name], harm, seed)
    shown, errors = read_all(path)
    # A transport stream may end anywhere, so the loss of its last frames cannot be noticed.
    assert errors or list(shown) == list(range(len(shown) if name.endswith(".ts") else COUNT))
    assert named_as_lost(errors).isdisjoint(shown)
    safe = frames_beyond_harm(originals[name], damage)
    if safe:
        assert {number: shown.get(number) for number in safe} == {number: number for number in safe}
        assert set(range(max(shown))) - shown.keys() <= named_as_lost(errors) <= set(range(COUNT))


@pytest.mark.parametrize("name", ["h264.mp4", "h264.mkv"])
def test_a_video_cut_after_three_frames_keeps_their_numbers(originals, tmp_path, name):
    """They are stored as 0, 3, 1, so half of the steps between them are gaps."""
    with av.open(originals[name]) as container:
        end = [packet.pos for packet in container.demux(video=0)][3]
    (tmp_path / name).write_bytes(originals[name].read_bytes()[:end])
    shown, errors = read_all(tmp_path / name)
    assert shown == {0: 0, 1: 1, 3: 3} and 2 in named_as_lost(errors)


@settings(max_examples=40)
@given(st.sampled_from([*STORAGES, *VIDEOS, "h264 topic"]), harms, seeds)
def test_predict_labels_what_can_be_read_and_exits_1_for_the_rest(originals, tiny_model, name, harm, seed):
    path, _ = harmed(originals[name], harm, seed)
    out = path.with_name("out")
    shutil.rmtree(out, ignore_errors=True)
    code = main(["predict", str(path), "--out", str(out), "--bag", "--model", str(tiny_model), "--backend", "openvino"])
    shown, errors = read_all(path)
    assert sorted(int(mask.stem) for mask in out.glob("labels/*")) == sorted(shown)
    assert code == (1 if errors else 0)
    assert not shown or len(read_bag(out / "bag")["/segmentation/labels"]) == len(shown)

"""Bags and videos, cut and damaged at random places: no traceback, no hang and no silent loss."""

import faulthandler
import shutil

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
seeds = st.integers(0, 2**32)
harms = st.sampled_from(["cut", "zeros to the end", "hole", "junk"])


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


def harmed(original, harm, seed):
    data, random = bytearray(original.read_bytes()), np.random.default_rng(seed)
    # The index at a file's end is small, and would hardly ever be hit.
    start = int(random.integers(0 if random.random() < 0.7 else max(len(data) - 3000, 0), len(data)))
    length = (
        len(data) - start if harm == "zeros to the end" else min(int(2 ** random.uniform(0, 12)), len(data) - start)
    )
    data[start : start + length] = random.bytes(length) if harm == "junk" else bytes(length)
    path = original.with_name(f"harmed{original.suffix}")
    path.write_bytes(data[:start] if harm == "cut" else data)
    return path


def read_all(path):
    """The number that each readable frame shows, by its own number, and all that was complained of."""
    shown, complaints = {}, []
    try:
        source = open_source(path)
        for frame in source.frames():
            try:
                rgb = frame.read()
                shown[frame.number] = number_shown(rgb) if rgb.shape == numbered(0).shape else None
            except SegError as error:
                complaints.append(str(error))
        complaints += source.findings.remarks
    except SegError as error:
        complaints.append(str(error))
    assert all(len(complaint.splitlines()) == 1 for complaint in complaints)
    return shown, complaints


@pytest.mark.parametrize("storage", [*STORAGES, "h264 topic"])
@settings(max_examples=30)
@given(harms, seeds)
def test_a_harmed_bag_loses_nothing_in_silence(originals, storage, harm, seed):
    path = harmed(originals[storage], harm, seed)
    shown, complaints = read_all(path)
    assert complaints or sorted(shown.values()) == list(range(COUNT))
    if harm == "cut" and storage in ("mcap_plain", "mcap_unchunked", "mcap", "ros1"):
        whole = [number for number, png in enumerate(PNGS) if png in path.read_bytes()]
        assert shown == dict(zip(whole, whole, strict=True)) and complaints


@pytest.mark.parametrize("name", VIDEOS)
@settings(max_examples=30)
@given(harms, seeds)
def test_a_harmed_video_loses_nothing_in_silence(originals, name, harm, seed):
    shown, complaints = read_all(harmed(originals[name], harm, seed))
    # A transport stream may begin and end anywhere, so only its middle can be missed.
    expected = range(min(shown, default=0), max(shown, default=0) + 1) if name.endswith(".ts") else range(COUNT)
    assert complaints or list(shown) == list(expected)


@settings(max_examples=40)
@given(st.sampled_from([*STORAGES, *VIDEOS, "h264 topic"]), harms, seeds)
def test_predict_labels_what_can_be_read_and_exits_1_for_the_rest(originals, tiny_model, name, harm, seed):
    path = harmed(originals[name], harm, seed)
    out = path.with_name("out")
    shutil.rmtree(out, ignore_errors=True)
    code = main(["predict", str(path), "--out", str(out), "--bag", "--model", str(tiny_model), "--backend", "openvino"])
    shown, complaints = read_all(path)
    assert sorted(int(mask.stem) for mask in out.glob("labels/*")) == sorted(shown)
    assert code == 1 or all("key frame" in remark for remark in complaints)
    assert not shown or len(read_bag(out / "bag")["/segmentation/labels"]) == len(shown)


def test_frames_after_a_damaged_chunk_keep_their_numbers(originals, tmp_path):
    data = bytearray(originals["mcap_zstd"].read_bytes())
    data[len(data) // 2] ^= 255
    (tmp_path / "bag").write_bytes(data)
    shown, complaints = read_all(tmp_path / "bag")
    lost = set(range(COUNT)) - shown.keys()
    assert 0 < len(lost) <= 3 and all(number == seen for number, seen in shown.items())
    assert "is damaged at byte" in complaints[0] and f"frame {min(lost)} is lost" in complaints[0]

"""A bag opens by what it is, and its timing is the camera's."""

import os
import tempfile

import numpy as np
import pytest

from bags import RGB, STAMPS, STORAGES, cloud, data_file, image, write_bag, write_messages
from seg_core import SegError
from seg_core.media.bags import random_access
from seg_core.media.images import write_image
from seg_core.media.opening import open_source
from seg_core.media.source import DamageError
from seg_core.media.timing import CameraClock


def stamps_in(path):
    return [frame.stamp_ns for frame in open_source(path).frames() if np.array_equal(frame.read(), RGB)]


@pytest.mark.parametrize("storage", STORAGES)
def test_any_storage_opens_under_any_name_and_is_left_alone(tmp_path, monkeypatch, storage):
    file = data_file(write_bag(tmp_path / "bag", storage, ["/eye", "/eye/compressed"]))
    folder = tmp_path / os.fsdecode(b"caf\xe9 #1?%20.mp4")
    folder.mkdir()
    file = file.rename(folder / "drive.active")
    before = file.read_bytes()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "no temporary folder"))
    assert stamps_in(file) == stamps_in(folder) == STAMPS
    assert list(folder.iterdir()) == [file] and file.read_bytes() == before


@pytest.mark.parametrize("storage", STORAGES)
def test_frames_come_in_the_order_of_their_log_times(tmp_path, storage):
    messages = [("/eye", STAMPS[index], image(STAMPS[index])) for index in (1, 0, 3, 2)]
    assert stamps_in(write_messages(tmp_path / "bag", storage, messages)) == STAMPS


def test_a_split_bag_is_one_and_a_missing_part_is_named(tmp_path):
    names = ["drive_9.mcap", "drive_10.mcap"]
    for name, stamps in zip(names, (STAMPS[:2], STAMPS[2:]), strict=True):
        write_messages(tmp_path / name, "mcap_zstd", [("/eye", stamp, image(stamp)) for stamp in stamps])
    assert stamps_in(tmp_path) == STAMPS
    (tmp_path / "metadata.yaml").write_text("rosbag2_bagfile_information: {relative_file_pa")
    assert stamps_in(tmp_path) == STAMPS
    (tmp_path / "metadata.yaml").write_text(f"rosbag2_bagfile_information: {{relative_file_paths: {names}}}")
    (tmp_path / names[1]).unlink()
    with pytest.raises(DamageError, match="drive_10.mcap is missing"):
        stamps_in(tmp_path)


def test_an_unpacked_twin_is_not_read_twice(tmp_path):
    bag = write_bag(tmp_path / "bag", "db3_file", ["/eye"])
    data_file(write_bag(tmp_path / "plain", "db3", ["/eye"])).rename(bag / "bag.db3")
    (bag / "metadata.yaml").unlink()
    assert stamps_in(bag) == STAMPS


@pytest.mark.parametrize("storage", ["db3_file", "mcap_file"])
def test_a_compressed_bag_is_unpacked_a_fixed_number_of_times(tmp_path, monkeypatch, storage):
    rewind, rewinds = random_access.ZstdReader._rewind, []
    monkeypatch.setattr(random_access.ZstdReader, "_rewind", lambda self: rewinds.append(rewind(self)))
    monkeypatch.setattr(random_access, "CACHED_BLOCKS", 16)
    counts = []
    for length in (1000, 4000):
        messages = [("/eye", stamp, image(stamp, RGB[:12])) for stamp in range(length)]
        source = open_source(write_messages(tmp_path / str(length), storage, messages))
        assert [frame.stamp_ns for frame in source.frames()] == list(range(length))
        counts.append(len(rewinds))
        rewinds.clear()
    assert counts[0] == counts[1]


def test_a_ros1_recording_that_was_never_closed_gives_its_open_chunk(tmp_path):
    messages = [("/eye", stamp, image(stamp, RGB[:2])) for stamp in STAMPS]
    data = bytearray(write_messages(tmp_path / "a.bag", "ros1", messages).read_bytes())
    index_place = data.index(b"index_pos=") + 10
    chunk_head = data.index(b"op=\x05") - 8
    length_place = chunk_head + 4 + int.from_bytes(data[chunk_head : chunk_head + 4], "little")
    end = length_place + 4 + int.from_bytes(data[length_place : length_place + 4], "little")
    data[index_place : index_place + 8], data[length_place : length_place + 4] = bytes(8), bytes(4)
    (tmp_path / "a.bag").write_bytes(data[: end - 10])
    frames = []
    with pytest.raises(DamageError, match="truncated"):
        frames.extend(open_source(tmp_path / "a.bag").frames())
    assert [frame.stamp_ns for frame in frames] == STAMPS[:3]


def test_a_folder_of_images_is_no_bag_for_its_metadata(tmp_path):
    write_image(tmp_path / "a.png", RGB)
    (tmp_path / "metadata.yaml").write_text("camera: front")
    assert [frame.name for frame in open_source(tmp_path).frames()] == ["a"]


def test_a_bag_without_a_camera_is_named(tmp_path):
    with pytest.raises(SegError, match="has no Image"):
        open_source(write_messages(tmp_path / "bag", "db3", [("/lidar", 1, cloud(1))]))


@pytest.mark.parametrize(
    ("stamps", "times"),
    [
        (STAMPS, [0, *STAMPS[1:]]),
        ([0, *STAMPS[1:]], [0, *STAMPS[1:]]),
        ([0] * 4, STAMPS),
        (STAMPS, [1, 2, 3, 4]),
        ([*STAMPS[1:], STAMPS[0]], STAMPS),
    ],
)
def test_the_timing_survives_clocks_that_stand_or_jump(tmp_path, stamps, times):
    messages = [("/eye", time, image(stamp)) for stamp, time in zip(stamps, times, strict=True)]
    source = open_source(write_messages(tmp_path / "bag", "mcap_zstd", messages))
    clock = CameraClock(source.fps)
    assert source.fps == 10 and [clock.seconds_at(frame) for frame in source.frames()] == [0, 0.1, 0.2, 0.3]


def test_a_12_bit_camera_that_starts_in_the_dark_is_scaled_alike_throughout(tmp_path):
    greys = [RGB[..., 0] // 8, RGB[..., 0], RGB[..., 0] // 8]
    messages = [("/eye", 1, image(1, grey.astype("<u2") << 4, "mono16")) for grey in greys]
    bag = write_messages(tmp_path / "bag", "mcap_zstd", messages)
    assert np.array_equal([frame.read()[..., 0] for frame in open_source(bag).frames()], greys)
    assert np.array_equal(next(open_source(bag, bit_depth=10).frames()).read()[..., 0], greys[0] * 4)

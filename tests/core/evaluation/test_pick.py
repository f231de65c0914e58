import json
import shutil
import zipfile
from importlib.metadata import version

import numpy as np
import pytest

from data_sets import RGB, THIRDS, video, write_mask
from seg_core import SegError
from seg_core.datasets.formats.cvat_writer import CvatWriter
from seg_core.datasets.frames import open_dataset
from seg_core.media.images import write_image
from seg_core.model.folder import ModelClass

# The tiny model is unsure of pale colours. The bands keep them from passing for a covered lens.
BANDS = (np.arange(64, dtype=np.uint8) // 8 % 2 * 80)[:, None, None]
PALE = RGB // 12 + 70 + BANDS


@pytest.fixture
def drive(tmp_path):
    """A long stop at an unsure view, a second unsure view, a sure one, a blank frame and a broken one."""
    for index, rgb in enumerate([RGB, PALE, PALE, PALE, PALE[:, ::-1], np.full_like(RGB, 90)]):
        write_image(tmp_path / f"my drive/{index}.png", rgb)
    (tmp_path / "my drive/6.png").write_text("junk")
    return tmp_path / "my drive"


@pytest.fixture
def pick(tiny_model, drive, tmp_path):
    return ("pick", drive, "--model", tiny_model, "--out", tmp_path / "picked")


def test_unsure_and_unlike_frames_are_chosen_and_marked(seg, pick, tmp_path):
    seg(*pick, "--count", 2)
    mark = json.loads((tmp_path / "picked/model_labelled.json").read_text())
    assert (mark["labels"], list(mark["frames"])) == ("model-labelled", ["my_drive_000001", "my_drive_000004"])
    assert {"labelmap.txt", "ImageSets/Segmentation/default.txt", "SegmentationClass/my_drive_000004.png"} < set(
        zipfile.ZipFile(tmp_path / "picked/cvat.zip").namelist()
    )
    frames = open_dataset(tmp_path / "picked", "all")
    assert frames.label_set.names == ("red", "green", "blue")
    assert np.array_equal(frames[0][1], THIRDS) and np.array_equal(frames[1][1], THIRDS[:, ::-1])
    assert "model-labelled" in frames.summary(frames.count_pixels())


@pytest.mark.parametrize(
    ("count", "cause"),
    [(8, "only 7 frame(s), and 8"), (6, "5 frame(s) that are neither blank nor broken"), (4, "at most 3 with --count")],
)
def test_too_few_frames(refused, pick, tmp_path, count, cause):
    assert cause in refused(*pick, "--count", count)
    assert not (tmp_path / "picked").exists()


def test_overwrite_replaces_picks_but_never_corrections(seg, refused, pick, tmp_path):
    seg(*pick, "--count", 3)
    assert "--overwrite" in refused(*pick, "--count", 1)
    seg(*pick, "--count", 1, "--overwrite")
    (mask,) = (tmp_path / "picked/SegmentationClass").iterdir()
    write_mask(mask, [(200, 10, 20)] * 3)
    shutil.copy(mask, tmp_path / "corrected.png")
    assert mask.name in refused(*pick, "--count", 1, "--overwrite")
    assert mask.read_bytes() == (tmp_path / "corrected.png").read_bytes()


def test_frames_are_written_as_the_network_sees_them(seg, tiny_model, tmp_path):
    write_image(tmp_path / "sideways.png", np.rot90(np.pad(RGB, ((0, 0), (0, 40), (0, 0)))).copy())
    mounting = ("--rotate", 90, "--crop", "0,40,64,96")
    seg("pick", tmp_path / "sideways.png", "--model", tiny_model, "--out", tmp_path / "picked", "--count", 1, *mounting)
    rgb, labels = open_dataset(tmp_path / "picked", "all")[0]
    assert np.array_equal(labels, THIRDS) and (rgb.argmax(2) == THIRDS).mean() > 0.98


def test_a_video(seg, tiny_model, tmp_path):
    clip = video(tmp_path / "clip.mp4", [RGB] * 5 + [PALE] + [RGB] * 5)
    seg("pick", clip, "--model", tiny_model, "--out", tmp_path / "picked", "--count", 1)
    assert [path.name for path in (tmp_path / "picked/JPEGImages").iterdir()] == ["clip_000005.jpg"]


def test_classes_stay_apart_whatever_their_colours(tmp_path):
    colors = {"night": (0, 0, 0), "é": (9, 9, 9), "twin": (9, 9, 9)}
    writer = CvatWriter(tmp_path, [ModelClass(name=name, color=color) for name, color in colors.items()])
    writer.add("a", RGB, THIRDS)
    writer.finish({})
    frames = open_dataset(tmp_path, "all")
    assert frames.label_set.names == tuple(colors) and np.array_equal(frames[0][1], THIRDS)
    with pytest.raises(SegError, match="cannot hold the class name 'a:b'"):
        CvatWriter(tmp_path, [ModelClass(name="a:b", color=(1, 1, 1))])


def test_version(seg):
    assert seg("--version") == f"seg {version('seg_ros')}\n"

"""Many drives in one run of seg predict."""

import csv
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bags import RGB, STAMPS, data_file, image, make, read_bag, write_bag, write_messages
from helpers import ROOT, TINY_CLASSES
from seg_core.cli import main
from seg_core.media.images import write_image
from seg_core.media.opening import open_source
from seg_core.prediction.drive_search import DriveSearch
from seg_core.prediction.records import CameraRecord
from seg_core.prediction.table import count_pixels, from_cell, to_cell
from videos import write_video

SECOND = 10**9


def write_part(path, first_second, storage="mcap_zstd", topic="/eye"):
    """A second at 10 Hz, as one file."""
    stamps = [STAMPS[0] + round(first_second * SECOND) + index * SECOND // 10 for index in range(10)]
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = write_messages(path.with_name("draft"), storage, [(topic, stamp, image(stamp)) for stamp in stamps])
    data_file(draft).rename(path)
    shutil.rmtree(draft, ignore_errors=True)
    return path


def found(*paths, recursive=False):
    drives = DriveSearch(recursive, False, []).drives(paths)
    return {drive.name: [path.name for path in drive.files] for drive in drives}


def rows_of(folder):
    with (folder / "frames.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def counts_in(folder):
    keys = [(row["drive"], row["camera"]) for row in rows_of(folder)]
    return {key: keys.count(key) for key in keys}


def visible(folder):
    return {str(path.relative_to(folder)) for path in folder.glob("[!.]*")}


@pytest.fixture
def predict(tiny_model, tmp_path):
    return lambda *more: ("predict", *more, "--out", tmp_path / "out", "--model", tiny_model)


@pytest.fixture
def run(predict, capfd):
    def run(*more):
        capfd.readouterr()
        return main(list(map(str, predict(*more)))), *capfd.readouterr()

    return run


@pytest.fixture
def week(tmp_path):
    week = tmp_path / "week"
    write_part(week / "monday.mcap", 0)
    write_bag(week / "tuesday", "db3", ["/front"])
    write_video(week / "wednesday.mp4", 6)
    write_image(week / "thursday/a.png", RGB)
    (week / "notes.txt").write_text("wet")
    return week


WEEK = {("monday", "/eye"): 10, ("thursday", "camera"): 1, ("tuesday", "/front"): 4, ("wednesday", "camera"): 6}


@pytest.mark.parametrize("storage", ["mcap_zstd", "mcap_unindexed", "db3", "ros1"])
def test_parts_are_joined_by_their_contents_whatever_their_names(tmp_path, storage):
    for name, second in {"c": 0, "a": 1, "b": 2.5, "drive_0": 100, "drive_1": 3600, "copy": 3600}.items():
        write_part(tmp_path / f"{name}.x", second, storage)
    write_part(tmp_path / "other_camera.x", 101, storage, "/rear")
    alone = {name: [f"{name}.x"] for name in ("copy", "drive_0", "drive_1", "other_camera")}
    assert found(tmp_path) == found(*tmp_path.iterdir()) == {"c": ["c.x", "a.x", "b.x"], **alone}
    assert "5 separate recordings" in open_source(tmp_path, "/eye").findings.remarks[0]


def test_two_vehicles_that_record_at_once_keep_their_own_parts(tmp_path):
    for name, second in {"a0": 0, "b0": 0.5, "a1": 1, "b1": 1.5}.items():
        write_part(tmp_path / f"{name}.mcap", second)
    assert found(tmp_path) == {"a0": ["a0.mcap", "a1.mcap"], "b0": ["b0.mcap", "b1.mcap"]}


def test_a_split_bag_that_lost_its_metadata_and_last_part_is_still_one(tmp_path):
    for index in range(2):
        write_part(tmp_path / f"run/run_{index}.mcap", index)
    (tmp_path / "run/run_2.mcap").touch()
    assert found(tmp_path / "run") == found(tmp_path) == {"run": ["run_0.mcap", "run_1.mcap", "run_2.mcap"]}


def test_drives_of_one_name_are_told_apart_and_each_is_taken_once(tmp_path):
    files = [write_part(tmp_path / name, 0) for name in ("a/run.mcap", "b/run.mcap", "c/Run.bag")]
    (tmp_path / "link.mcap").symlink_to(files[0])
    assert set(found(*files, files[0])) == {"a/run.mcap", "b/run.mcap", "Run.bag"}
    assert len(found(*files, tmp_path / "link.mcap")) == 3


def test_images_are_one_drive_for_each_folder_or_for_the_tree(tmp_path):
    for name in ("in/left/a.png", "in/right/a.png", "in/right/b.png"):
        write_image(tmp_path / name, RGB)
    assert found(tmp_path / "in") == {"left": ["a.png"], "right": ["a.png", "b.png"]}
    assert found(tmp_path / "in", recursive=True) == {"in": ["a.png", "a.png", "b.png"]}
    assert found(*(tmp_path / "in/right").iterdir()) == {"right": ["a.png", "b.png"]}


def test_a_photo_librarys_database_is_no_bag(tmp_path):
    write_image(tmp_path / "in/a.png", RGB)
    with closing(sqlite3.connect(tmp_path / "in/library.db")) as database:
        database.execute("CREATE TABLE albums (name)")
    assert found(tmp_path / "in") == {"in": ["a.png"]}


@pytest.mark.parametrize("with_star", [False, True])
def test_a_week_gives_a_folder_for_each_drive_and_one_table(run, week, tmp_path, with_star):
    code, printed, said = run(*(week.iterdir() if with_star else [week]))
    out = tmp_path / "out"
    assert code == 0 and "21 frame(s) of 4 drive(s)" in printed and "notes.txt" in said
    assert list(counts_in(out).items()) == list(WEEK.items())
    assert visible(out) == {"frames.csv", *(drive for drive, _ in WEEK)}
    assert visible(out / "tuesday") == {"labels", "overlay.mp4", "frames.csv"}
    rows = [row for row in rows_of(out) if row["drive"] == "tuesday"]
    assert list(rows[0]) == ["drive", "camera", "frame", "stamp", *TINY_CLASSES]
    assert [int(row["stamp"].replace(".", "")) for row in rows] == STAMPS
    for row in rows_of(out):
        labels = np.asarray(Image.open(out / row["drive"] / "labels" / f"{row['frame']}.png"))
        shares = [(labels == index).mean() for index in range(3)]
        assert [float(row[name]) for name in TINY_CLASSES] == pytest.approx(shares, abs=1e-6)


def test_results_inside_the_source_are_never_taken_for_drives(seg, tiny_model, week):
    for out in ("first", "second", "second"):
        seg("predict", week, "--out", week / out, "--model", tiny_model, "--bag")
        seg("predict", *week.iterdir(), "--out", week / out, "--model", tiny_model, "--bag")
        assert counts_in(week / out) == WEEK


def test_a_bad_drive_is_named_and_stops_no_other_and_is_done_once_mended(run, week, tmp_path):
    whole = write_part(week / "cut.mcap", 500).read_bytes()
    (week / "cut.mcap").write_bytes(whole[: len(whole) // 2])
    (week / "junk.mp4").write_text("junk")
    for _ in range(2):
        code, _, said = run(week, tmp_path / "absent.mp4")
        assert code == 1 and "cut.mcap is truncated" in said and "junk.mp4 is not a video" in said
        assert "3 of 7 drive(s)" in said.splitlines()[-1] and "absent.mp4: no such file" in said
        counts = counts_in(tmp_path / "out")
        assert 0 < counts["week/cut", "/eye"] < 10 and len(counts) == 5
    (week / "cut.mcap").write_bytes(whole)
    write_video(week / "junk.mp4", 2)
    code, printed, _ = run(week, week)
    assert code == 0 and printed.count("labelled earlier") == 4 and len(rows_of(tmp_path / "out")) == 33


def test_several_topics(run, tmp_path):
    write_bag(tmp_path / "in/both", "mcap", ["/left/image", "/right/image", "/top/image"])
    write_bag(tmp_path / "in/one", "mcap", ["/left/image"])
    topics = ("--topic", "left/image", "--topic", "/right/image", "--topic", "/left/image")
    code, _, said = run(tmp_path / "in", *topics)
    assert code == 0 and "has no image topic /right/image" in said
    cameras = [("both", "/left/image"), ("both", "/right/image"), ("one", "/left/image")]
    assert counts_in(tmp_path / "out") == dict.fromkeys(cameras, 4)
    assert visible(tmp_path / "out/both") == {"left_image", "right_image"}
    code, _, said = run(tmp_path / "in", *topics, "--topic", "/tpo/image")
    assert code == 1 and said.splitlines()[-1] == "error: no drive has the topic /tpo/image"


@pytest.mark.parametrize("node", ["/segmentation", "/segmentation/front", "/perception/seg"])
def test_our_own_outputs_in_a_bag_are_no_cameras(tmp_path, node):
    ours = [f"{node}/{name}" for name in ("color", "overlay", "confidence", "groups/people")]
    messages = [(topic, 1, image(1)) for topic in ("/camera/color", "/grid/map_image", *ours)]
    messages += [(topic, 1, make("std_msgs/Float32", 1)) for topic in (f"{node}/processing_ms", "/grid/map")]
    bag = write_messages(tmp_path / "bag", "mcap", messages)
    assert open_source(bag).bag_camera.camera_name == "/camera/color"
    assert open_source(bag, ours[1]).bag_camera.camera_name == ours[1]


def test_outputs_can_be_chosen_and_change_no_row(seg, refused, predict, week, tmp_path):
    out, drive = tmp_path / "out", (week / "tuesday", "--group", "warm=red", "--overwrite")
    seg(*predict(*drive))
    rows = rows_of(out)
    for chosen, names in {"none": set(), "labels": {"labels"}, "overlay,groups": {"overlay.mp4", "groups"}}.items():
        seg(*predict(*drive, "--outputs", chosen))
        assert visible(out) == {"frames.csv", *names} and rows_of(out) == rows
    seg(*predict(*drive, "--outputs", "none", "--bag"))
    assert set(read_bag(out / "bag")) == {"/segmentation/labels", "/segmentation/label_info"}
    assert "labels,overlay,groups" in refused(*predict(*drive, "--outputs", "none,labels"))


@pytest.mark.parametrize("more", [(), ("--overwrite",)])
def test_a_killed_run_resumes_and_repeats_no_finished_drive(run, predict, tmp_path, more):
    (tmp_path / "in").mkdir()
    for name, count in {"a": 3, "b": 400, "c": 3}.items():
        write_video(tmp_path / f"in/{name}.avi", count, "mjpeg")
    out = tmp_path / "out"
    process = subprocess.Popen([sys.executable, "-m", "seg_core", *map(str, predict(tmp_path / "in", *more))], cwd=ROOT)
    while not (out / "b/labels/000003.png").exists() and process.poll() is None:
        time.sleep(0.005)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    written = (out / "a/labels/000000.png").stat().st_mtime_ns
    code, printed, _ = run(tmp_path / "in", *more)
    assert code == 0 and printed.count("labelled earlier") == 1
    assert (out / "a/labels/000000.png").stat().st_mtime_ns == written
    assert list(counts_in(out).values()) == [3, 400, 3] and len(list((out / "b/labels").iterdir())) == 400


def test_a_single_drive_that_was_cut_off_needs_no_overwrite(seg, refused, predict, week, tmp_path):
    seg(*predict(week / "tuesday"))
    assert "--overwrite" in refused(*predict(week / "tuesday"))
    CameraRecord.read(tmp_path / "out").model_copy(update={"is_finished": False}).write(tmp_path / "out")
    assert "--overwrite" in refused(*predict(week / "monday.mcap"))
    assert "4 frame(s)" in seg(*predict(week / "tuesday"))


def test_other_settings_or_other_drives_never_pass_for_finished_ones(run, refused, predict, week, tmp_path):
    run(week)
    before = rows_of(tmp_path / "out")
    assert "another --every" in refused(*predict(week, "--every", 2))
    other = write_part(tmp_path / "next_week/monday.mcap", 9000)
    assert "already exists" in refused(*predict(other))
    assert rows_of(tmp_path / "out") == before
    assert run(write_video(tmp_path / "friday.mp4", 2))[0] == 0
    assert counts_in(tmp_path / "out") == {**WEEK, ("friday", "camera"): 2}
    code, _, said = run(week, "--every", 2, "--overwrite")
    assert code == 0 and "1 folder(s)" in said and len(rows_of(tmp_path / "out")) == 11


def test_a_corrected_mask_survives_resuming_and_overwriting(run, refused, predict, week, tmp_path):
    run(week)
    mask = tmp_path / "out/monday/labels/000000.png"
    write_image(mask, RGB)
    assert run(week)[0] == 0
    assert "has been changed" in refused(*predict(week, "--overwrite"))
    assert np.array_equal(Image.open(mask), RGB)


def test_a_bad_setting_is_refused_once_and_leaves_nothing(refused, predict, week, tmp_path):
    (week / "notes.txt").unlink()
    assert "'sky' is not one of" in refused(*predict(week, "--group", "up=sky"))
    assert not (tmp_path / "out").exists()


def test_odd_names_stay_text_and_in_their_folder(run, tmp_path):
    names = ["=1+1", '@x,"y"\nz', "-é", os.fsdecode(b"caf\xe9")]
    for index, name in enumerate(names):
        write_part(tmp_path / f"in/{name}.mcap", 100 * index)
    assert run(tmp_path / "in")[0] == 0
    drives = {drive for drive, _ in counts_in(tmp_path / "out")}
    assert drives == {"'=1+1", '\'@x,"y"\nz', "'-é", "caf\\xe9"}


def test_videos_are_steadied_and_images_are_not_unless_asked(seg, predict, tmp_path):
    """Grey squares, whose faint red tint turns blue in the last frame."""
    grey = np.random.default_rng(0).integers(50, 200, (8, 12, 1), np.uint8).repeat(8, 0).repeat(8, 1)
    frames = [grey + np.uint8(tint) for tint in [(4, 0, 0)] * 3 + [(0, 0, 4)]]
    messages = [("/eye", stamp, image(stamp, rgb)) for stamp, rgb in zip(STAMPS, frames, strict=True)]
    bag = write_messages(tmp_path / "bag", "mcap", messages)
    for number, rgb in enumerate(frames):
        write_image(tmp_path / f"images/{number:06d}.png", rgb)

    def keeps_its_label(*arguments):
        seg(*predict(*arguments, "--overwrite", "--no-blind-check"))
        return np.asarray(Image.open(tmp_path / "out/labels/000003.png"))[32, 8] == 0

    assert keeps_its_label(bag) and not keeps_its_label(bag, "--no-steady")
    assert keeps_its_label(tmp_path / "images", "--steady") and not keeps_its_label(tmp_path / "images")


def test_a_label_set_names_the_columns_and_the_bags_classes(seg, predict, week, tmp_path):
    classes = [{"name": "blue", "id": 7}, {"name": "red", "id": 30}]
    (tmp_path / "classes.yaml").write_text(json.dumps({"classes": classes}))
    seg(*predict(week / "tuesday", "--label-set", tmp_path / "classes.yaml", "--bag"))
    assert list(rows_of(tmp_path / "out")[0].items())[4:] == [("blue", "0.333333"), ("red", "0.333333")]
    (info,) = read_bag(tmp_path / "out/bag")["/segmentation/label_info"]
    assert [(entry.class_id, entry.class_name) for entry in info.class_map] == [(7, "blue"), (30, "red")]


@given(st.text(st.sampled_from("=+-@'\t\r\n a1")))
def test_a_cell_is_no_formula_and_gives_its_name_back(name):
    assert not to_cell(name).lstrip().startswith(tuple("=+-@")) and from_cell(to_cell(name)) == name


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 256), st.integers(0, 999))
def test_pixels_are_counted_exactly(height, width, classes, seed):
    labels = np.random.default_rng(seed).integers(classes, size=(height, width), dtype=np.uint8)
    assert np.array_equal(count_pixels(labels), np.bincount(labels.ravel(), minlength=256))

"""seg report on the results of seg predict."""

import csv
import shutil

import numpy as np
import pytest

from bags import STAMPS, image, write_messages
from helpers import SHARED_DATA, TINY_CLASSES, needs_shared_data
from pages import Page, columns_with
from seg_core.cli import main
from seg_core.media.images import write_image
from seg_core.model.label_sets import STREET
from seg_core.prediction.selection import parse_position
from seg_core.prediction.visibility import VisibilityLog
from seg_core.reporting import drives_page
from seg_core.reporting.page import clock_time
from seg_core.reporting.results import read_results
from seg_core.runtime.request import Result

MARKUP = "=<script>alert(1)<&script>{{ 7 * 7 }}$x^$"


def scene(red_side=0):
    """Green and blue squares, with a red one of that side."""
    squares = np.kron(np.random.default_rng(0).integers(1, 3, (8, 12)), np.ones((8, 8), int))
    squares[16 : 16 + red_side, 32 : 32 + red_side] = 0
    return (np.eye(3, dtype=np.uint8) * 220 + 10)[squares]


def events_in(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def write_table(folder, shares, names=("bicyclist",), stamps=None):
    folder.mkdir(exist_ok=True)
    with (folder / "frames.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["drive", "camera", "frame", "stamp", *names])
        for number, row in enumerate(shares):
            writer.writerow(["NA", "007", number, stamps[number] if stamps else 100 + number / 10, *np.atleast_1d(row)])
    return folder


@pytest.fixture(scope="module")
def labelled(tiny_model, tmp_path_factory):
    """10 s: red from 2 s to 4 s and for one frame at 6 s, and black from 8 s to 9 s. The drives are then removed."""
    week = tmp_path_factory.mktemp("week")
    frames = [scene(16 if 20 <= number < 40 or number == 60 else 0) * (not 80 <= number < 90) for number in range(100)]
    stamps = [STAMPS[0] + number * 10**8 for number in range(100)]
    messages = [("/<b>eye", stamp, image(stamp, rgb)) for stamp, rgb in zip(stamps, frames, strict=True)]
    write_messages(week / f"{MARKUP}.mcap", "mcap_zstd", messages)
    (week / "<u>junk.mp4").write_text("junk")
    out = tmp_path_factory.mktemp("labelled")
    assert main(["predict", str(week), "--out", str(out), "--model", str(tiny_model), "--outputs", "none"]) == 1
    shutil.rmtree(week)
    return out


@pytest.fixture
def results(labelled, tmp_path):
    return shutil.copytree(labelled, tmp_path / "results")


def test_an_event_has_its_times_its_picture_and_its_place_in_the_timeline(seg, results):
    assert "Found 1 event(s)" in seg("report", results, "--find", "red")
    (event,) = events_in(results / "events.csv")
    assert (event["start_seconds"], event["duration_seconds"]) == ("2.000", "2.000")
    assert (event["first_frame"], event["last_frame"], event["first_stamp"]) == (
        "000020",
        "000039",
        "1600000002.123456789",
    )
    page = Page(results / "report.html")
    assert "0:02.0 to 0:04.0" in page.text and "picture is black: 0:08.0 to 0:09.0" in page.text
    timeline, picture = page.images
    assert picture[24, 40].argmax() == 0
    spans = {drives_page.EVENT_COLOR: (0.2, 0.4), drives_page.BLIND_COLOR: (0.8, 0.9), TINY_CLASSES["red"]: (0.2, 0.61)}
    for color, span in spans.items():
        assert columns_with(timeline, color)[[0, -1]] == pytest.approx(span, abs=0.005)


def test_names_stay_text_and_the_page_stands_alone(seg, results):
    seg("report", results, "--find", "red")
    page = Page(results / "report.html")
    assert page.is_self_contained and "u" not in page.tags
    assert page.rows[1][:3] == [MARKUP, "/<b>eye", "100"]
    assert page.rows[2][0] == "<u>junk" and "not a video" in page.rows[2][1]
    assert events_in(results / "events.csv")[0]["drive"] == f"'{MARKUP}"


def test_a_classes_name_stays_text(seg, tmp_path):
    seg("report", write_table(tmp_path, [0.5] * 9, ["'=<u>a+b"]), "--find", "=<u>a+b")
    assert "u" not in Page(tmp_path / "report.html").tags
    assert events_in(tmp_path / "events.csv")[0]["find"] == "'=<u>a+b"


@pytest.mark.parametrize(
    ("shares", "options", "spans"),
    [
        ([1e-5] * 30, "", []),
        ([1e-5] * 30, "--min-share 0", [(0, 29)]),
        ([0] * 30, "--min-share 0", []),
        ([0.1] * 4 + [0] * 20 + [0.1] * 5, "", [(24, 28)]),
        ([0.1, *[0] * 8, 0.1], "", []),
        ([0.1] * 3 + [0] * 10 + [0.1] * 3, "", [(0, 15)]),
        ([0.1] * 5 + [0] * 11 + [0.1] * 5, "", [(0, 4), (16, 20)]),
        ([0.1, 0, 0.1], "--min-seconds 0 --max-gap 0", [(0, 0), (2, 2)]),
        ([0.1], "--min-seconds 0", [(0, 0)]),
    ],
)
def test_an_event_needs_a_least_size_and_duration(seg, tmp_path, shares, options, spans):
    seg("report", write_table(tmp_path, shares), "--find", "bicyclist", *options.split())
    events = events_in(tmp_path / "events.csv")
    assert [(int(event["first_frame"]), int(event["last_frame"])) for event in events] == spans
    assert all((event["drive"], event["camera"]) == ("NA", "007") for event in events)


def test_a_search_takes_children_and_each_search_is_its_own(seg, refused, tmp_path):
    write_table(tmp_path, [(0, 0.1, 0)] * 9 + [(0, 0, 0.1)] * 9, ("bicyclist", "bicycle", "pedestrian"))
    seg("report", tmp_path, "--find", "bicyclist", "--find", "pedestrian+bicycle")
    found = [(event["find"], event["last_frame"]) for event in events_in(tmp_path / "events.csv")]
    assert found == [("bicyclist", "8"), ("pedestrian+bicycle", "17")]
    assert "'cyclist' is not one of" in refused("report", tmp_path, "--find", "cyclist")


@pytest.mark.parametrize(
    "stamps", [[0, 0.1, 1.7e9, 1.7e9 + 0.1, 1.7e9 + 0.2], [5, 5.1, 1, 1.1, 1.2], [0, 0.1, 0.1, 0.2, 0.3]]
)
def test_a_clock_that_is_set_or_stands_counts_as_one_frame(seg, tmp_path, stamps):
    seg("report", write_table(tmp_path, [0, 0, 0, 0, 1], stamps=stamps), "--find", "bicyclist", "--min-seconds", 0)
    assert events_in(tmp_path / "events.csv")[0]["start_seconds"] == "0.400"


def test_times_are_those_that_start_takes(seg, tiny_model, tmp_path):
    for number in range(40):
        write_image(tmp_path / f"in/{number}.png", scene(16 if number >= 36 else 0))
    seg("predict", tmp_path / "in", "--out", tmp_path / "out", "--model", tiny_model, "--start", "1s", "--every", 2)
    seg("report", tmp_path / "out", "--find", "red", "--min-seconds", 0)
    assert events_in(tmp_path / "out/events.csv")[0]["start_seconds"] == "1.200"
    for seconds in (0, 59.96, 61.5, 3599.99, 7384.2):
        assert parse_position(clock_time(seconds)).value == pytest.approx(seconds, abs=0.05)


@pytest.mark.parametrize("names", [("1_9", "1_10", "2_1"), ("01a", "1a", "2a")])
def test_images_whose_names_are_nearly_numbers_keep_their_order_and_pictures(seg, tiny_model, tmp_path, names):
    for name in names:
        write_image(tmp_path / f"in/{name}.png", scene())
    seg("predict", tmp_path / "in", "--out", tmp_path / "out", "--model", tiny_model)
    (camera,) = read_results(tmp_path / "out").cameras
    with (tmp_path / "out/frames.csv").open(newline="") as file:
        assert camera.frames.tolist() == [row["frame"] for row in csv.DictReader(file)]
    assert [camera.frame_name(camera.row_of(name)) for name in names] == list(names)


def test_the_timeline_stacks_each_class_to_its_share(seg, tmp_path):
    names = ("sky", "road", "car")
    seg("report", write_table(tmp_path, [(0.25, 0.5, 0)] * 5 + [(0, 0.1, 0.9)] * 5, names))
    (timeline,) = Page(tmp_path / "report.html").images
    colors = [*(STREET.colors[STREET.names.index(name)] for name in names), (0, 0, 0)]
    for column, rows in ((300, [30, 60, 0, 30]), (800, [0, 12, 108, 0])):
        assert np.array_equal(timeline[2:122, column], np.repeat(colors, rows, axis=0))


def test_only_the_largest_events_are_shown_and_all_are_listed(seg, tmp_path, monkeypatch):
    monkeypatch.setattr(drives_page, "MOST_EVENTS_SHOWN", 1)
    seg("report", write_table(tmp_path, [0.1] * 5 + [0] * 20 + [0.3] * 5), "--find", "bicyclist")
    text = Page(tmp_path / "report.html").text
    assert "up to 30%" in text and "up to 10%" not in text and len(events_in(tmp_path / "events.csv")) == 2


def test_a_new_report_replaces_only_an_unchanged_one(seg, refused, results, tmp_path):
    seg("report", results, "--find", "red")
    seg("report", results)
    assert not (results / "events.csv").exists()
    seg("report", results, "--find", "red")
    (results / "events.csv").write_text("my notes")
    assert "has been changed" in refused("report", results, "--find", "green")
    mine = tmp_path / "mine.html"
    mine.write_text("mine")
    assert "not a result of ours" in refused("report", results, "--out", mine) and mine.read_text() == "mine"
    seg("report", results, "--out", mine, "--find", "red", "--overwrite")
    assert Page(mine).images and events_in(tmp_path / "mine.events.csv")


def test_a_table_that_a_spreadsheet_saved_gives_the_same_or_one_line(seg, refused, results):
    seg("report", results, "--find", "red")
    events, table = events_in(results / "events.csv"), (results / "frames.csv").read_text()
    (results / "frames.csv").write_text(table + "\n", "utf-8-sig")
    seg("report", results, "--find", "red")
    assert events_in(results / "events.csv") == events
    header, *rows = table.splitlines()
    (results / "frames.csv").write_text("\n".join([header, *(row.replace(",0000", ",") for row in reversed(rows))]))
    seg("report", results, "--find", "red")
    page = Page(results / "report.html")
    assert len(page.images) == 2 and "0:02.0 to 0:04.0" in page.text and "black: 0:08.0 to 0:09.0" in page.text
    spoilt = {table.replace(",", ";"): "does not begin", table[:-30]: "cut short", header: "no frames"}
    spoilt |= dict.fromkeys(["", '"' + "x" * 200_000], "does not begin")
    for text, cause in spoilt.items():
        (results / "frames.csv").write_text(text)
        assert cause in refused("report", results)
    (results / "frames.csv").unlink()
    assert "run seg predict again" in refused("report", results)


def test_one_odd_verdict_is_no_unfamiliar_span():
    visibility = VisibilityLog()
    for number, verdict in enumerate(np.repeat([True, False, True, True, True, False], 5).tolist()):
        visibility.add(str(number), Result({}, unfamiliar=None if number % 5 else verdict))
    assert [(stretch.first, stretch.last) for stretch in visibility.unfamiliar] == [("10", "24")]


@needs_shared_data
def test_the_kitti_drives_cyclists_are_found_and_nobody_on_the_motorway(seg, tmp_path):
    drives = SHARED_DATA / "kitti_drive/images", SHARED_DATA / "clips/highway_1280x720.mp4"
    seg("predict", *drives, "--out", tmp_path, "--outputs", "none")
    seg("report", tmp_path, "--find", "pedestrian+bicyclist")
    events = events_in(tmp_path / "events.csv")
    assert {event["drive"] for event in events} == {"images"}
    # By the drive's tracklets, both cyclists are in view from frame 71.
    assert any(int(event["first_frame"]) <= 75 and int(event["last_frame"]) >= 85 for event in events)

"""seg report on a recording of the node's topics."""

import pytest

from bags import STAMPS, header, make, write_bag, write_messages
from pages import Page, columns_with
from seg_core.reporting.latency_page import DROP_COLOR

PERIOD = 10**9 // 20


def array(stamp, name, values, level=0, message="OK"):
    pairs = [make("diagnostic_msgs/KeyValue", key, str(value)) for key, value in values.items()]
    status = make("diagnostic_msgs/DiagnosticStatus", level, name, message, "/<u>image", pairs)
    return make("diagnostic_msgs/DiagnosticArray", header(stamp), [status])


def recording(topic="/segmentation/timing", with_latency=True, count=200):
    """At 20 Hz. The network stalls for half a second on frame 100, and the node restarts at frame 150."""
    messages = []
    for number in [number for number in range(count) if not 100 < number < 110]:
        network = 490 if number == 100 else 5
        values = {"waiting_ms": 1, "network_ms": network, "processing_ms": network + 2, "rejected": 0}
        values["dropped"] = 12 if 110 <= number < 150 else 3 if number < 150 else 0
        if with_latency:
            values["latency_ms"] = network + 10
        stamp = STAMPS[0] + number * PERIOD
        messages.append((topic, stamp + (network - 5) * 10**6, array(stamp, "segmentation: camera timing", values)))
    return messages


def diagnostics():
    states = [(0, "OK")] * 6 + [(1, "rate 17.5 FPS is <u>low"), (1, "rate 18.1 FPS is <u>low"), (0, "OK"), (0, "OK")]
    return [
        ("/diagnostics", STAMPS[0] + second * 10**9, array(0, "segmentation: camera", {"fps": 20}, *state))
        for second, state in enumerate(states)
    ]


@pytest.fixture
def report(seg, tmp_path):
    def report(messages, storage="mcap"):
        bag = write_messages(tmp_path / "bag", storage, sorted(messages, key=lambda message: message[1]))
        seg("report", bag, "--out", tmp_path)
        return Page(tmp_path / "report.html")

    return report


@pytest.mark.parametrize("storage", ["mcap", "db3"])
def test_a_stall_is_tied_to_its_frame_its_stage_its_drops_and_the_diagnostics(report, storage):
    page = report(recording() + diagnostics(), storage)
    assert page.is_self_contained and "u" not in page.tags
    assert ["latency", "15.0", "15.0", "15.0", "500.0"] in page.rows
    worst = page.rows[[row[:2] for row in page.rows].index(["time", "stamp"]) + 1]
    assert worst[1:] == ["1600000005.123456789", "network", "500.0", "492.0", "8.0", "1.0", "490.0", "1.0"]
    assert "191 frames labelled, 9 dropped" in page.text and [worst[0], "0:05.50", "9", "0"] in page.rows
    assert ["0:04.95", "535.0"] in page.rows
    changes = [(row[0], *row[2:]) for row in page.rows if row[1] == "segmentation: camera"]
    assert changes == [("0:00.0", "OK", "OK"), ("0:06.0", "WARN", "rate 17.5 FPS is <u>low"), ("0:08.0", "OK", "OK")]
    assert columns_with(page.images[0][400:], DROP_COLOR) == pytest.approx(0.55, abs=0.005)


def test_each_camera_has_its_section_also_without_usable_stamps_or_with_one_frame(report):
    page = report(recording("/seg/front/timing", with_latency=False) + recording("/seg/rear/timing", count=1))
    assert len(page.images) == 2 and page.text.count("Latency is unknown") == 1
    assert ["processing", "7.0", "7.0", "7.0", "492.0"] in page.rows and "no /diagnostics" in page.text


def test_a_recording_that_was_cut_short_is_reported_on_and_named(refused, tmp_path):
    bag = write_messages(tmp_path / "a.mcap", "mcap_plain", recording())
    bag.write_bytes(bag.read_bytes()[: bag.stat().st_size * 2 // 3])
    assert "truncated" in refused("report", bag, "--out", tmp_path / "page.html")
    text = Page(tmp_path / "page.html").text
    assert "truncated" in text and "490.0" in text


def test_other_input_is_one_line(refused, tmp_path):
    bag = write_bag(tmp_path / "bag", "mcap", ["/eye"])
    assert "has no timing topic" in refused("report", bag)
    assert "run seg predict" in refused("report", bag, "--find", "car")
    assert "neither a bag nor" in refused("report", tmp_path)
    assert "no such file" in refused("report", tmp_path / "absent")

"""What a real node publishes is what seg report reads."""

import signal
import time
from contextlib import closing

from diagnostic_msgs.msg import DiagnosticArray
from graph import image_message

from helpers import stripes
from pages import Page
from seg_core.media.bags.definitions import DIAGNOSTICS
from seg_core.media.bags.writer import BagWriter
from seg_core.prediction.table import stamp_text


def test_a_stalled_node_shows_in_the_report_of_its_recording(ros, start, seg, tmp_path):
    node = start()
    camera = ros.camera()
    timings = ros.collect(DiagnosticArray, "segmentation/timing")
    ros.answer(camera, image_message(stripes()[0], stamp_ns=time.time_ns()), timings)

    with closing(BagWriter(tmp_path / "run")) as bag:
        recorded = []

        def record(message):
            bag.write("/segmentation/timing", DIAGNOSTICS, time.time_ns(), message)
            recorded.append(message)

        def send():
            stamp_ns = time.time_ns()
            camera.publish(image_message(stripes()[0], stamp_ns=stamp_ns))
            return stamp_ns

        ros.node.create_subscription(DiagnosticArray, "segmentation/timing", record, 50, raw=True)
        ros.until(lambda: len(recorded) >= 5, send)
        node.send_signal(signal.SIGSTOP)
        ros.spin(0.2)
        stalled = send()
        ros.spin(2)
        count = len(recorded)
        node.send_signal(signal.SIGCONT)
        ros.until(lambda: len(recorded) > count)
        ros.spin(0.5)

    seg("report", tmp_path / "run", "--out", tmp_path)
    rows = Page(tmp_path / "report.html").rows
    worst = next(row for row in rows if stamp_text(stalled) in row)
    assert worst[2] == "before arrival" and float(worst[3]) >= 2000
    assert {"waiting", "decode", "network", "publish"} <= {row[0] for row in rows}

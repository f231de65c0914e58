"""Lifecycle, parameters, monitoring and the end of the process."""

import signal
import sys
import time

import numpy as np
import pytest
from graph import image_message, pixels, stamped
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image
from std_msgs.msg import Float32

from helpers import stripes, write_hanging_model, write_tiny_model

RGB = stripes()[0]


def live(camera):
    return lambda: camera.publish(image_message(RGB, stamp_ns=time.time_ns()))


def test_lifecycle_with_a_change_of_model(ros, start, tiny_model):
    start(autostart=False, model="/no/such/model")
    masks = ros.collect(Image, "segmentation/labels")
    assert not ros.transition("configure")
    assert "not a model folder" in ros.status(lambda status, _: status.level == status.ERROR)[0].message
    for stamp, (model, first_class) in enumerate([(str(tiny_model), "red"), ("", "sky")], 1):
        assert ros.set("model", model).successful and ros.transition("configure")
        assert ros.get("class_names")[0] == first_class
        assert "unconfigured" in ros.set("size", "64x64").reason
        assert ros.transition("activate")
        camera = ros.camera()
        ros.answer(camera, image_message(RGB, stamp_ns=stamp), masks)
        assert ros.transition("deactivate")
        ros.until(lambda camera=camera: not camera.get_subscription_count())
        assert ros.transition("cleanup")


def test_parameters_change_while_running_and_bad_values_are_refused(ros, start):
    start(overlay_opacity=0, blind_check=False)
    overlays, masks = (ros.collect(Image, f"segmentation/{name}") for name in ("overlay", "labels"))
    camera, grey = ros.camera(), np.full_like(RGB, 90)
    assert np.array_equal(pixels(ros.answer(camera, image_message(grey), overlays)), grey)
    assert ros.set("overlay_opacity", 1).successful and ros.set("confidence_threshold", 0.5).successful
    assert (pixels(ros.answer(camera, image_message(grey, stamp_ns=2), masks)) == 255).all()
    assert (pixels(ros.answer(camera, image_message(grey, stamp_ns=3), overlays)) == 0).all()
    for name, value, reason in [
        ("overlay_opacity", 2, "from 0 to 1"),
        ("overlay_opacity", 1.5, "range"),
        ("overlay_opacity", float("nan"), "overlay_opacity"),
        ("confidence_threshold", "high", "must be a number"),
        ("class_names", ["a"], "read-only"),
    ]:
        result = ros.set(name, value)
        assert not result.successful and reason in result.reason


def test_diagnostics_follow_health(ros, start):
    start(latency_budget_ms=60000, target_fps=1, blind_check=False)
    camera = ros.camera()
    _, values = ros.status(
        lambda status, values: status.level == status.OK and "latency_ms_p99" in values, live(camera)
    )
    assert "openvino fp32" in values["backend"]
    assert float(values["network_ms_p50"]) <= float(values["processing_ms_p95"]) <= float(values["processing_ms_max"])
    ros.set("latency_budget_ms", 0.01)
    assert ros.status(lambda status, _: "latency budget" in status.message, live(camera))[0].level == b"\x01"
    assert ros.status(lambda status, _: "silent" in status.message)[0].level == b"\x02"


def test_a_rate_under_the_target_is_a_warning(ros, start):
    start(model="", size="2048x1536", latency_budget_ms=60000)
    camera = ros.camera()
    ros.status(
        lambda status, _: status.level == status.WARN and "under the target" in status.message,
        lambda: [live(camera)() for _ in range(4)],
    )


def test_odd_stamps_are_labelled_and_give_no_latency(ros, start):
    start()
    masks, latencies = ros.collect(Image, "segmentation/labels"), ros.collect(Float32, "segmentation/latency_ms")
    camera, now = ros.camera(), time.time_ns()
    for stamp in (0, now - 10**17, now + 10**12, now - 10**9, now - 2 * 10**9):
        ros.answer(camera, image_message(RGB, stamp_ns=stamp), masks)
    ros.spin(0.3)
    assert not latencies
    ros.until(lambda: latencies, live(camera))


def test_simulated_time(ros, start):
    start(use_sim_time=True)
    masks, latencies = ros.collect(Image, "segmentation/labels"), ros.collect(Float32, "segmentation/latency_ms")
    camera = ros.camera()
    ros.answer(camera, image_message(RGB, stamp_ns=5 * 10**9), masks)
    ros.status(lambda _, values: "unknown" in values.get("latency", ""))
    assert not latencies
    clock, tick, frame = ros.camera("/clock", Clock), Clock(), image_message(RGB)
    tick.clock.sec, stamps = 100, iter(range(98 * 10**9, 99 * 10**9))
    ros.until(lambda: latencies, lambda: (clock.publish(tick), camera.publish(stamped(frame, next(stamps)))))
    assert latencies[0].data > 1999


def test_every_frame_between_two_ticks_of_the_clock_has_a_latency(ros, start):
    start(use_sim_time=True)
    masks, latencies = ros.collect(Image, "segmentation/labels"), ros.collect(Float32, "segmentation/latency_ms")
    camera, clock, tick = ros.camera(), ros.camera("/clock", Clock), Clock()
    tick.clock.sec, stamps = 100, iter(range(100 * 10**9 + 1, 101 * 10**9, 10**6))
    ros.until(
        lambda: latencies, lambda: (clock.publish(tick), camera.publish(image_message(RGB, stamp_ns=next(stamps))))
    )
    ros.spin(0.5)
    latencies.clear()
    for _ in range(5):
        ros.answer(camera, image_message(RGB, stamp_ns=next(stamps)), masks)
    ros.until(lambda: len(latencies) == 5)
    assert all(latency.data > 0 for latency in latencies)


def test_a_failed_engine_ends_the_process(ros, start, tmp_path):
    node = start(model=str(write_tiny_model(tmp_path / "model", [("Log", ["_"], {})])))
    camera = ros.camera()
    ros.until(lambda: node.poll() is not None, lambda: camera.publish(image_message(RGB - 10)))
    assert node.returncode == 1 and "the engine failed" in node.log and "Traceback" not in node.log


def test_an_engine_that_does_not_return_ends_the_process(ros, start, tmp_path):
    node = start(model=str(write_hanging_model(tmp_path / "model")), engine_timeout=2.0)
    camera, masks = ros.camera(), ros.collect(Image, "segmentation/labels")
    ros.answer(camera, image_message(RGB), masks)
    ros.until(lambda: node.poll() is not None, lambda: camera.publish(image_message(RGB - 10)))
    assert node.returncode == 1 and "has not returned" in node.log


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signals_end_it_cleanly_under_load(ros, start, number):
    node, masks = start(), ros.collect(Image, "segmentation/labels")
    camera = ros.camera()
    ros.until(lambda: masks, live(camera))
    ros.until(lambda: node.poll() is not None, lambda: (live(camera)(), node.send_signal(number)))
    assert node.returncode == 0 and "Traceback" not in node.log


@pytest.mark.parametrize(
    ("arguments", "parameters", "cause"),
    [
        ((), {"model": "/no/such"}, "not a model folder"),
        ((), {"backend": "tpu"}, "backend must be one of"),
        ((), {"overlay_opacity": 7.0}, "from 0 to 1"),
        ((), {"overlay_opacty": 0.1}, "did you mean overlay_opacity"),
        ((), {"cameras": ["left eye"]}, "cameras: 'left eye'"),
        (("--", "--fast"), {}, "unknown argument --fast"),
    ],
)
def test_bad_settings_are_one_line(start, arguments, parameters, cause):
    node = start(*arguments, **parameters)
    assert node.wait(60) == 1
    assert len(node.log.splitlines()) == 1 and cause in node.log


def test_a_gpu_left_unused_is_a_warning(ros):
    script = """
import seg_core.runtime.backends.gpus as gpus, seg_ros.segmentation_node as node
gpus.has_nvidia_hardware = lambda: True
node.main()
"""
    ros.run(sys.executable, "-c", script, "--ros-args", "-p", "backend:=openvino")
    ros.status(lambda status, _: status.level == status.WARN and "has a GPU" in status.message, live(ros.camera()))

"""What a real vehicle asks of the segmentation node: mounting, groups, a blind camera and a change of model."""

import fcntl
import itertools
import re
import shutil
import time

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from graph import image_message, pixels
from sensor_msgs.msg import Image

from helpers import street, stripes, write_tiny_model
from seg_core import Segmenter
from seg_core.media.images import write_image
from seg_core.runtime.cache import cache_folder

RGB, LABELS = stripes()


def live(camera, rgb=RGB):
    return lambda: camera.publish(image_message(rgb, stamp_ns=time.time_ns()))


def test_each_camera_has_its_own_mounting_and_groups(ros, start, tmp_path):
    write_image(tmp_path / "bonnet.png", np.repeat(np.uint8([255, 0]), 32 * 96).reshape(64, 96))
    own = {"front.crop": [0, 0, 48, 64], "rear.mask": str(tmp_path / "bonnet.png"), "rear.groups": ["cold=green+blue"]}
    start(cameras=["front", "rear"], rotate=180, groups=["warm=red"], **own)
    warm, cold = (ros.collect(Image, f"segmentation/{topic}") for topic in ("front/groups/warm", "rear/groups/cold"))
    labels = ros.collect(Image, "segmentation/front/labels")
    front, rear = ros.camera("front/image"), ros.camera("rear/image")
    assert np.array_equal(pixels(ros.answer(front, image_message(RGB), warm)), (LABELS == 0) * 255)
    assert (pixels(ros.answer(front, image_message(RGB), labels))[:, 48:] == 255).all()
    mask = pixels(ros.answer(rear, image_message(RGB), cold))
    assert np.array_equal(mask[:32], (LABELS[:32] != 0) * 255) and not mask[32:].any()


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"groups": ["a=pink"]}, "'pink' is not one of the model's classes"),
        ({"cameras": ["front"], "front.mask": "/no/such.png"}, "camera front: mask /no/such.png: no such file"),
        ({"cameras": ["front"], "frnt.rotate": 180}, "'frnt', which is not one of the cameras"),
        ({"cameras": ["front"], "front.rotat": 180}, "did you mean front.rotate"),
    ],
)
def test_bad_camera_settings_are_one_line(start, parameters, cause):
    node = start(**parameters)
    assert node.wait(60) == 1
    assert len(node.log.splitlines()) == 1 and cause in node.log


def test_a_crop_outside_the_frame_is_an_error_in_diagnostics(ros, start):
    start(crop="0,0,100,10")
    status, _ = ros.status(lambda status, _: "reaches outside" in status.message, live(ros.camera()))
    assert status.level == status.ERROR


def test_a_blind_camera_and_a_frozen_one(ros, start):
    start(latency_budget_ms=60000, target_fps=1)
    masks, camera, black = ros.collect(Image, "segmentation/labels"), ros.camera(), np.zeros_like(RGB)
    assert (pixels(ros.answer(camera, image_message(black), masks)) == 255).all()
    status, values = ros.status(lambda status, _: "the picture is black" in status.message, live(camera, black))
    assert status.level == status.ERROR and int(values["blind"]) >= 1
    assert ros.status(lambda status, _: "frozen" in status.message, live(camera))[0].level == status.WARN
    changing = itertools.cycle([RGB + step for step in range(20)])
    ros.status(lambda status, _: status.level == status.OK, lambda: live(camera, next(changing))())


def test_an_upside_down_camera_is_a_warning(ros, start):
    start(model="", latency_budget_ms=60000, target_fps=1)
    camera, upright = ros.camera(), street(640, 360)[0]
    status, _ = ros.status(
        lambda status, _: "scene is unlike" in status.message, live(camera, upright[::-1, ::-1].copy())
    )
    assert status.level == status.WARN
    ros.status(lambda status, values: "blind" in values and "unlike" not in status.message, live(camera, upright))


def test_the_model_changes_while_running(ros, start, tmp_path):
    start(groups=["warm=red"])
    masks, camera = ros.collect(Image, "segmentation/labels"), ros.camera()
    ros.answer(camera, image_message(RGB), masks)
    assert "not a model folder" in ros.set("model", "/no/such").reason
    assert "'red' is not one of the model's classes" in ros.set("model", "").reason
    assert np.array_equal(pixels(ros.answer(camera, image_message(RGB, stamp_ns=2), masks)), LABELS)
    other = write_tiny_model(tmp_path / "other", [("Gather", ["_", "bgr"], {"axis": 1})], {"bgr": np.array([2, 1, 0])})
    (other / "model.json").write_text((other / "model.json").read_text().replace("green", "lime"))
    assert ros.set("model", str(other)).successful
    ros.until(lambda: ros.get("class_names") == ["red", "lime", "blue"])
    assert np.array_equal(pixels(ros.answer(camera, image_message(RGB, stamp_ns=3), masks)), 2 - LABELS)


def test_a_slow_change_holds_up_no_frame_and_a_failed_one_goes_back(ros, start, tiny_model, tmp_path):
    ros.environment["XDG_CACHE_HOME"] = str(cache_folder().parents[1])
    other = write_tiny_model(tmp_path / "other", [("Neg", ["_"], {})])
    (slow_plan,) = cache_folder().glob("*.plan")
    first = shutil.copytree(tiny_model, tmp_path / "first")
    start(model=str(first), steady=False)
    masks, camera = ros.collect(Image, "segmentation/labels"), ros.camera()
    ros.answer(camera, image_message(RGB), masks)
    shutil.rmtree(first)
    with slow_plan.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert ros.set("model", str(other)).successful
        ros.status(lambda status, _: "preparing the new model" in status.message, live(camera))
        wide, labels = stripes(192, 64)
        assert (pixels(ros.answer(camera, image_message(wide, stamp_ns=2), masks)) == labels).mean() > 0.97
    ros.until(lambda: pixels(masks[-1])[0, 0] != 0, live(camera))

    damaged = shutil.copytree(tiny_model, tmp_path / "damaged")
    (damaged / "fp32.onnx").write_bytes(b"junk")
    assert ros.set("model", str(damaged)).successful
    ros.status(lambda status, _: "kept the earlier model" in status.message, live(camera))
    assert ros.get("model") == str(other)


def test_each_frame_has_its_timing_and_the_run_its_summary(ros, start, tmp_path):
    (tmp_path / "classes.yaml").write_text("- blue\n- red\n")
    node = start(label_set=str(tmp_path / "classes.yaml"))
    timings, masks = ros.collect(DiagnosticArray, "segmentation/timing"), ros.collect(Image, "segmentation/labels")
    camera, frame = ros.camera(), image_message(RGB, stamp_ns=time.time_ns())
    assert np.array_equal(pixels(ros.answer(camera, frame, masks)), np.uint8([1, 255, 0])[LABELS])
    assert ros.get("class_names") == ["blue", "red"]
    frame = image_message(RGB, stamp_ns=time.time_ns())
    timing = ros.answer(camera, frame, timings)
    values = {pair.key: float(pair.value) for pair in timing.status[0].values}
    stages = [f"{stage}_ms" for stage in ("waiting", "decode", "resize", "network", "steady", "masks", "publish")]
    assert timing.header == frame.header and list(values)[: len(stages)] == stages
    assert 0 < sum(values[stage] for stage in stages) <= values["processing_ms"] and values["labelled"] >= 2
    node.terminate()
    assert node.wait(60) == 0 and re.search(r"camera: \d+ received.*processing in ms: p50", node.log)


def test_waiting_for_anothers_build_is_no_hang(ros, start, tiny_model):
    wide = stripes(200, 50)[0]
    Segmenter(tiny_model)(wide)
    (plan,) = (path for path in cache_folder().glob("*.plan") if not path.name.startswith("96x64"))
    ros.environment["XDG_CACHE_HOME"] = str(cache_folder().parents[1])
    with plan.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        node, masks = start(engine_timeout=1.0), ros.collect(Image, "segmentation/labels")
        camera = ros.camera()
        for _ in range(3):
            ros.status(lambda status, _: "preparing the engine" in status.message, live(camera, wide))
    ros.answer(camera, image_message(wide), masks)
    assert node.poll() is None


def test_a_lag_of_any_length_warns_and_an_unknown_one_is_named(ros, start, tiny_model, tmp_path):
    start(model=str(shutil.copytree(tiny_model, tmp_path / "model")), blind_check=False, target_fps=1)
    camera = ros.camera()
    status, _ = ros.status(
        lambda status, _: "latency is unknown" in status.message, lambda: camera.publish(image_message(RGB))
    )
    lagging = lambda: camera.publish(image_message(RGB, stamp_ns=time.time_ns() - 40 * 10**9))  # noqa: E731
    assert ros.status(lambda status, _: "latency p95 of 40" in status.message, lagging)[0].level == status.WARN

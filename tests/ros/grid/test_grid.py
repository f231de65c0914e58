import itertools
import json
import shutil
import sys

import numpy as np
import pytest
from graph import image_message, stamp_of, stamped, transform
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import CameraInfo, LaserScan
from std_msgs.msg import String

from grounds import draw_ground, optical_axes
from seg_core.geometry.camera_model import CameraModel
from seg_core.media.sizes import Size
from seg_ros.masks.classes_json import classes_of
from seg_ros.masks.label_info import LATCHED, publish_label_info
from seg_ros.masks.metadata import MaskMetadataPublisher
from streets import CLASSES, ID

CAMERA = CameraModel(Size(480, 320), (400.0, 0, 239.5, 0, 400.0, 159.5, 0, 0, 1))
# Class 0 out to 6 m, class 1 out to 10 m on the left and 8 m on the right, and class 2 beyond.
MASK = draw_ground(CAMERA, optical_axes(), 1.5, lambda x, y: (x > 6) + 1 * (x > np.where(y > 0, 10, 8)))
SECOND = 10**9


def mask_message(mask):
    return image_message(np.dstack([mask] * 3), "mono8")


class Rig:
    def __init__(self, ros, *arguments, topic="labels", **parameters):
        self.ros, self.process = ros, ros.start("grid_node", *arguments, **parameters)
        self.grids, self.scans = ros.collect(OccupancyGrid, "grid/grid"), ros.collect(LaserScan, "grid/scan")
        self.calibration, self.camera = ros.camera("camera_info", CameraInfo), ros.camera(topic)
        self.info, self.frame = CameraInfo(width=480, height=320, k=list(map(float, CAMERA.k))), mask_message(MASK)
        self.stamps = itertools.count(SECOND, SECOND // 10)

    def send(self):
        stamp = next(self.stamps)
        if self.info:
            self.calibration.publish(stamped(self.info, stamp))
        self.camera.publish(stamped(self.frame, stamp))
        self.ros.spin(0.05)

    def fresh(self, messages):
        since = next(self.stamps)
        return self.ros.until(lambda: [each for each in messages if stamp_of(each) > since], self.send)[0]

    def sees(self, metres):
        """Waits for a scan that ends there, a little to the left of straight ahead."""
        self.ros.until(lambda: range_at(self.fresh(self.scans), 3) == pytest.approx(metres, rel=0.03))

    def complains(self, cause):
        return self.ros.status(lambda status, _: cause in status.message and status.level != status.OK, self.send)


def range_at(scan, degrees):
    return scan.ranges[round((np.radians(degrees) - scan.angle_min) % (2 * np.pi) / scan.angle_increment)]


def cell_at(grid, x, y):
    info, corner = grid.info, grid.info.origin.position
    return grid.data[int((y - corner.y) / info.resolution) * info.width + int((x - corner.x) / info.resolution)]


def test_from_a_height_and_a_pitch_with_each_fault_named(ros, tiny_model):
    rig = Rig(ros, model=str(tiny_model), free_classes=["red", "green"], camera_height=1.5)
    good, rig.info = rig.info, None
    rig.complains("no CameraInfo")
    rig.info = good
    scan, grid = rig.fresh(rig.scans), rig.fresh(rig.grids)
    assert scan.header.frame_id == grid.header.frame_id == "grid_ground"
    assert (range_at(scan, 3), range_at(scan, -3)) == pytest.approx((10, 8), rel=0.03)
    assert (scan.range_min, scan.range_max) == pytest.approx((3.75, 30), rel=0.02)
    assert scan.angle_max == pytest.approx(scan.angle_min + (len(scan.ranges) - 1) * scan.angle_increment, abs=1e-5)
    assert len(grid.data) == grid.info.width * grid.info.height
    assert [cell_at(grid, *at) for at in ((9, 1), (9, -1), (11, 1), (5, 4))] == [0, -1, -1, -1]
    assert 100 in [cell_at(grid, x, 1) for x in (9.85, 9.95, 10.05, 10.15)]

    assert ros.set("camera_pitch", -40.0, "/grid").successful
    rig.complains("no ground is in view")
    assert ros.set("camera_pitch", 0.0, "/grid").successful
    rig.frame = mask_message(MASK[:100])
    rig.complains("the mask is 480x100, but the calibration is for 480x320")
    rig.frame = mask_message(MASK)
    assert ros.set("free_classes", ["red"], "/grid").successful
    rig.sees(6)
    _, values = ros.status()
    assert int(values["received"]) == sum(int(values[name]) for name in ("labelled", "dropped", "rejected", "waiting"))
    assert "Traceback" not in rig.process.log


def named(*names):
    return classes_of(dict(enumerate(names)), {}, {})


def test_classes_are_never_guessed_and_hold_from_their_stamp(ros):
    rig = Rig(ros, camera_height=1.5)
    rig.complains("set the parameter model")
    assert not rig.scans
    metadata = MaskMetadataPublisher(ros.node, "/labels", named("road", "verge", "wall"))
    rig.sees(6)
    change = next(rig.stamps) + 20 * SECOND // 10
    metadata.announce(named("verge", "road", "wall"), change, False)
    ros.until(lambda: stamp_of(rig.scans[-1]) > change, rig.send)
    ranges = {stamp_of(scan): round(range_at(scan, 3)) for scan in rig.scans}
    assert [ranges[change - SECOND // 10], ranges[change]] == [6, 4], "no mask is dropped or misread"
    metadata.announce(named("floor", "rug", "wall"), next(rig.stamps), False)
    rig.complains("free_classes names 'road', which is not one of floor, rug, wall")
    ros.node.create_publisher(String, "/labels/classes", LATCHED).publish(String(data='[{"from_ns": 0}]'))
    rig.complains("the classes on /labels/classes cannot be read")


def test_a_class_takes_its_children_and_the_bonnet_is_unknown(ros):
    rig = Rig(ros, camera_height=1.5)
    MaskMetadataPublisher(ros.node, "/labels", CLASSES)
    ids = np.array([ID[name] for name in ("ego_vehicle", "road", "road_marking", "sidewalk")])
    rig.frame = mask_message(draw_ground(CAMERA, optical_axes(), 1.5, lambda x, y: ids[np.digitize(x, [5, 7, 10])]))
    rig.sees(10)
    assert rig.fresh(rig.scans).range_min == pytest.approx(5, rel=0.03)
    assert [cell_at(rig.fresh(rig.grids), x, 0.1) for x in (4.5, 6, 8)] == [-1, 0, 0]


def test_masks_in_a_label_sets_ids(ros):
    rig = Rig(ros, camera_height=1.5, model="lite", label_set="cityscapes", free_classes=["road", "sidewalk"])
    rig.sees(10)


def test_a_blind_or_frozen_camera_gives_no_scan(ros, tiny_model):
    rig = Rig(ros, model=str(tiny_model), free_classes=["red"], camera_height=1.5)
    metadata, send = MaskMetadataPublisher(ros.node, "/labels", CLASSES), rig.send

    def gives_no_scan(cause):
        rig.complains(cause)
        rig.scans.clear()
        for _ in range(5):
            rig.send()
        assert not rig.scans

    def send_a_repeat():
        stamp = next(rig.stamps)
        metadata.announce(CLASSES, stamp + SECOND // 10, repeated=True)
        send()

    rig.sees(6)
    rig.frame = mask_message(np.full_like(MASK, 255))
    gives_no_scan("the camera is blind")
    rig.frame, rig.send = mask_message(MASK), send_a_repeat
    gives_no_scan("the camera is frozen")
    assert ros.set("frozen_check", False, "/grid").successful
    rig.sees(6)
    assert ros.set("frozen_check", True, "/grid").successful
    rig.send = lambda: rig.camera.publish(rig.frame) or ros.spin(0.05)
    ros.spin(1)
    gives_no_scan("the camera is frozen")


def test_each_of_several_cameras_gets_its_own_scan(ros, tiny_model):
    given = {"cameras": ["front", "rear"], "camera_height": 1.5, "rear.camera_height": 3.0, "free_classes": ["red"]}
    ros.start("grid_node", model=str(tiny_model), frozen_check=False, **given)
    info = CameraInfo(width=480, height=320, k=list(map(float, CAMERA.k)))
    for name, topic, frame, metres in (
        ("front", "grid/scan", "grid_ground", 6),
        ("front", "grid/front/scan", "grid_ground", 6),
        ("rear", "grid/rear/scan", "grid_rear_ground", 12),
    ):
        ros.camera(f"{name}/camera_info", CameraInfo).publish(info)
        scan = ros.answer(ros.camera(f"{name}/labels"), mask_message(MASK), ros.collect(LaserScan, topic))
        assert (scan.header.frame_id, range_at(scan, 3)) == (frame, pytest.approx(metres, rel=0.03))


def test_it_follows_a_model_that_changes_while_running(ros, start, tiny_model, tmp_path):
    other = shutil.copytree(tiny_model, tmp_path / "other")
    info = json.loads((other / "model.json").read_text())
    info["classes"][1]["name"], info["classes"][2]["name"] = "blue", "green"
    (other / "model.json").write_text(json.dumps(info))
    start("-r", "~/labels:=/labels", size="480x320")
    rig = Rig(ros, topic="image", free_classes=["red", "green"], camera_height=1.5, frozen_check=False)
    rig.frame = image_message((np.eye(3, dtype=np.uint8) * 220 + 10)[MASK])
    ahead = lambda: range_at(rig.fresh(rig.scans), 3)  # noqa: E731
    assert ahead() == pytest.approx(10, rel=0.05)
    assert ros.set("model", str(other)).successful
    ros.until(lambda: ros.get("class_names")[1] == "blue")
    ros.until(lambda: ahead() == pytest.approx(6, rel=0.05))
    assert "rejected" not in rig.process.log


def test_classes_from_a_bags_label_info(ros):
    pytest.importorskip("vision_msgs", reason="vision_msgs comes only with a ROS distribution")
    publish_label_info(ros.node, ["road", "road_marking", "wall"])
    Rig(ros, "-r", "labels:=/tester/labels", topic="/tester/labels", camera_height=1.5).sees(10)


def test_the_pose_from_tf(ros, tiny_model):
    tf2 = pytest.importorskip("tf2_ros", reason="tf2 comes only with a ROS distribution")
    rig = Rig(ros, model=str(tiny_model), free_classes=["red", "green"])
    rig.complains("no transform from base_footprint or base_link to 'eye'")
    backwards = transform("base_link", "bracket", ahead=-2.0, left=0.5, up=-0.1)
    backwards.transform.rotation.z, backwards.transform.rotation.w = 1.0, 0.0
    broadcaster = tf2.StaticTransformBroadcaster(ros.node)
    broadcaster.sendTransform([backwards, transform("bracket", "eye", optical=True)])
    rig.complains("at or under the ground")
    broadcaster.sendTransform(transform("base_footprint", "base_link", up=1.6))

    scan, grid = rig.fresh(rig.scans), rig.fresh(rig.grids)
    assert (range_at(scan, 183), range_at(scan, 177)) == pytest.approx((10, 8), rel=0.03)
    assert grid.header.frame_id == "base_footprint"
    assert [cell_at(grid, *at) for at in ((-11.5, 0), (-11.5, 1), (-12.5, 0))] == [0, -1, -1]
    buffer = tf2.Buffer()
    tf2.TransformListener(buffer, ros.node)
    frames = ("base_link", scan.header.frame_id, tf2.Time())
    ros.until(lambda: buffer.can_transform(*frames))
    foot = buffer.lookup_transform(*frames).transform
    assert (foot.translation.x, foot.translation.y, foot.translation.z) == pytest.approx((-2, 0.5, -1.6))
    assert foot.rotation.w == 1


def test_frames_as_drivers_really_name_them(ros, tiny_model):
    """A right camera with a frame of its own, which is no optical one, and with the baseline in P as well."""
    tf2 = pytest.importorskip("tf2_ros", reason="tf2 comes only with a ROS distribution")
    mounts = [transform("base_link", "eye", left=-0.25, up=1.5), transform("base_link", "other", left=0.25, up=1.5)]
    tf2.StaticTransformBroadcaster(ros.node).sendTransform(mounts)
    rig = Rig(ros, model=str(tiny_model), free_classes=["red", "green"], rectified=True)
    rig.info.p = np.array([400.0, 0, 239.5, -200, 0, 400, 159.5, 0, 0, 0, 0, 0])
    rig.sees(10)
    grid = rig.fresh(rig.grids)
    assert [cell_at(grid, 9, y) for y in (-0.1, -0.4)] == [0, -1]
    status, _ = ros.status()
    assert "no optical frame" in status.message and "own frame" in status.message


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("camera_height:=0", "set a camera_height above 0"),
        ("camera_height:=-1", "camera_height must be from 0"),
        ("camera_pitch:=5", "camera_pitch needs a camera_height"),
        ("fixed_frame:=odom", "the map cannot follow the odometry"),
        ("class_costs:=[sidewalk=60]", "needs a fixed_frame"),
        ("class_costs:=[sidewalk]", "write CLASS=COST"),
        ("label_set:=camvid", "label_set needs a model"),
        ("resolution:=0.01", "1000 times the resolution"),
    ],
)
def test_a_bad_setting_ends_it_with_one_line(ros, setting, cause):
    script = "import sys; sys.modules['tf2_ros'] = None; from seg_ros.grid_node import main; sys.exit(main())"
    node = ros.run(sys.executable, "-c", script, "--ros-args", "-p", setting)
    assert node.wait(60) == 1
    assert len(node.log.splitlines()) == 1 and cause in node.log

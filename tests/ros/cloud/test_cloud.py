import array
import itertools
import sys

import numpy as np
import pytest
from graph import image_message, stamp_of, stamped, transform
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField

from helpers import TINY_CLASSES, stripes
from seg_ros.masks.classes_json import classes_of
from seg_ros.masks.label_info import LATCHED
from seg_ros.masks.metadata import MaskMetadataPublisher
from streets import CLASSES, ID, face, lidar_scene, vehicle

WHY = "tf2 and sensor_msgs_py come only with a ROS distribution"
RGB, LABELS = stripes()
SECOND = 10**9
# In the LiDAR's frame, x ahead and y left: on the red, green and blue stripes, behind, and not a number.
POINTS = [(10, 4, 0), (10, 0, 0), (10, -4, 0), (-10, 0, 0), (np.nan, 0, 0), (20, 0, 3)]
LAYOUT = np.dtype({"names": ["x", "y", "z", "ring", "rgb"], "formats": ["f4", "f4", "f4", "u2", "f4"]})


def cloud_message(stamp_ns, height=1, padding=0, layout=LAYOUT):
    points = np.array([(*xyz, index, 0.5) for index, xyz in enumerate(POINTS)], layout)
    kinds = {"f": PointField.FLOAT32, "u": PointField.UINT16}
    fields = [
        PointField(name=name, offset=at, datatype=kinds[kind.kind], count=1)
        for name, (kind, at) in layout.fields.items()
    ]
    rows = np.pad(points.view(np.uint8).reshape(height, -1), ((0, 0), (0, padding)))
    cloud = PointCloud2(height=height, width=len(points) // height, fields=fields, point_step=layout.itemsize)
    cloud.row_step, cloud.data, cloud.is_bigendian = (
        rows.shape[1],
        array.array("B", rows.tobytes()),
        not layout.isnative,
    )
    return stamped(cloud, stamp_ns, "lidar")


class Rig:
    """A LiDAR, a camera's calibration and a mask, of which a test can spoil any."""

    def __init__(self, ros, wants_points=True, **parameters):
        self.tf2 = pytest.importorskip("tf2_ros", reason=WHY)
        self.ros, self.process = ros, ros.start("cloud_node", **parameters)
        self.clouds = ros.collect(PointCloud2, "cloud/points") if wants_points else []
        self.lidar, self.calibration = ros.camera("points", PointCloud2), ros.camera("camera_info", CameraInfo)
        self.info = stamped(CameraInfo(width=96, height=64, k=np.array([80.0, 0, 47.5, 0, 80, 31.5, 0, 0, 1])), 0)
        self.mask, self.cloud, self.skew = image_message(np.dstack([LABELS] * 3), "mono8"), cloud_message, 0
        self.stamps = itertools.count(100 * SECOND, SECOND // 10)
        self.camera = None

    def mount(self):
        self.tf2.StaticTransformBroadcaster(self.ros.node).sendTransform(transform("lidar", "eye", optical=True))

    def send(self):
        self.camera = self.camera or self.ros.camera("labels")
        stamp = next(self.stamps)
        if self.info:
            self.calibration.publish(stamped(self.info, stamp))
        self.camera.publish(stamped(self.mask, stamp + self.skew))
        self.lidar.publish(self.cloud(stamp))

    def labelled(self):
        from sensor_msgs_py.point_cloud2 import read_points

        self.clouds.clear()
        since = next(self.stamps)
        fresh = lambda: [cloud for cloud in self.clouds if 0 <= stamp_of(cloud) - since < 90 * SECOND]  # noqa: E731
        cloud = self.ros.until(fresh, self.send)[0]
        return cloud, read_points(cloud)

    def complains(self, cause):
        self.ros.status(lambda status, _: cause in status.message and status.level != status.OK, self.send)


def test_points_get_the_running_models_labels_and_colours(ros, start):
    rig = Rig(ros)
    start("-r", "~/labels:=/labels")
    rig.camera, rig.mask = ros.camera("image", Image), image_message(RGB)
    rig.cloud = lambda stamp: cloud_message(stamp, height=2, padding=5)
    rig.mount()
    cloud, points = rig.labelled()
    assert (cloud.height, cloud.width, cloud.header.frame_id) == (2, 3, "lidar")
    assert points["label"].tolist() == [0, 1, 2, 255, 255, 1]
    assert points["ring"].tolist() == list(range(6)) and (points["original_rgb"] == 0.5).all()
    assert points["rgb"].view(np.uint32)[:3].tolist() == [r << 16 | g << 8 | b for r, g, b in TINY_CLASSES.values()]

    assert ros.set("drop_classes", ["green"], "/cloud").successful
    cloud, points = rig.labelled()
    assert cloud.height == 2 and np.isnan(points["x"]).tolist() == [False, True, False, False, True, True]
    rig.cloud = cloud_message
    assert rig.labelled()[1]["ring"].tolist() == [0, 2, 3, 4]
    rig.cloud = lambda stamp: cloud_message(stamp, layout=LAYOUT.newbyteorder(">"))
    assert bytes(rig.labelled()[0].data)[28::32] == bytes([0, 2, 255, 255])
    assert ros.set("model", "").successful
    rig.complains("drop_classes names 'green', which is not one of sky")


def test_motion_between_the_stamps_is_corrected(ros, tiny_model):
    rig = Rig(ros, fixed_frame="odom", model=str(tiny_model))
    rig.mount()
    rig.skew, odometry = SECOND // 25, rig.tf2.TransformBroadcaster(ros.node)

    def cloud_while_sliding_left(stamp):
        odometry.sendTransform(
            [transform("odom", "lidar", stamp), transform("odom", "lidar", stamp + rig.skew, left=4.0)]
        )
        return cloud_message(stamp)

    rig.cloud = cloud_while_sliding_left
    assert rig.labelled()[1]["label"][:3].tolist() == [1, 2, 255]
    rig.stamps = itertools.count(SECOND, SECOND // 10)
    assert rig.labelled()[1]["label"][:3].tolist() == [1, 2, 255], "after a bag has looped"


def test_each_fault_is_named_and_the_node_carries_on(ros, tiny_model):
    rig = Rig(ros, model=str(tiny_model))
    good, rig.info = rig.info, None
    rig.complains("no CameraInfo")
    rig.info = CameraInfo(width=96, height=64)
    rig.complains("matrix K is zero")
    rig.info = good
    rig.complains("no transform")
    rig.mount()
    good.width = 100
    rig.complains("calibration is for 100x64")
    good.width = 96
    rig.cloud = lambda stamp: stamped(PointCloud2(), stamp, "lidar")
    rig.complains("no floating-point x, y and z")
    rig.cloud, rig.skew = cloud_message, 500 * SECOND
    rig.complains("stamps never pair")
    rig.skew = 0
    assert rig.labelled()[1]["label"][:3].tolist() == [0, 1, 2]
    assert "Traceback" not in rig.process.log and len(rig.process.log.splitlines()) < 25


def test_masks_from_a_bag_get_no_guessed_names(ros):
    rig = Rig(ros)
    rig.mount()
    assert rig.labelled()[1]["label"][:3].tolist() == [0, 1, 2]
    assert ros.set("drop_classes", ["sky"], "/cloud").successful
    rig.complains("drop_classes needs the masks' class names")

    messages = pytest.importorskip("vision_msgs.msg", reason="vision_msgs comes only with a ROS distribution")
    names = {0: "road", 2: "sky"}
    info = messages.LabelInfo(class_map=[messages.VisionClass(class_id=at, class_name=names[at]) for at in names])
    ros.node.create_publisher(messages.LabelInfo, "label_info", LATCHED).publish(info)
    assert rig.labelled()[1]["label"].tolist() == [0, 1, 255, 255, 1]


def test_every_scan_is_in_one_counter(ros, tiny_model):
    rig = Rig(ros, model=str(tiny_model))
    rig.mount()
    rig.labelled()

    def counts():
        values = ros.status(lambda _, values: values["waiting"] == "0")[1]
        return np.array([int(values[name]) for name in ("received", "labelled", "dropped", "rejected")])

    ros.spin(0.3)
    before = counts()
    for has_mask in (True, False, False, True, False):
        rig.send() if has_mask else rig.lidar.publish(cloud_message(next(rig.stamps)))
        ros.spin(0.1)
    assert (counts() - before).tolist() == [5, 2, 3, 0] and before[0] == before[1:].sum()


def test_objects_in_the_clouds_frame_with_ids_that_hold(ros):
    messages = pytest.importorskip("vision_msgs.msg", reason="vision_msgs comes only with a ROS distribution")
    from visualization_msgs.msg import MarkerArray

    rig = Rig(ros, fixed_frame="odom", wants_points=False)
    objects, markers = (
        ros.collect(messages.Detection3DArray, "cloud/objects"),
        ros.collect(MarkerArray, "cloud/markers"),
    )
    metadata = MaskMetadataPublisher(ros.node, "/labels", CLASSES)
    # The camera's frame is no optical one, and odom is turned against the LiDAR.
    turned = transform("odom", "lidar", ahead=500.0)
    turned.transform.rotation.z, turned.transform.rotation.w = 0.6, 0.8
    rig.tf2.StaticTransformBroadcaster(ros.node).sendTransform([turned, transform("lidar", "eye", ahead=0.5)])
    xyz, _ = lidar_scene(*vehicle(15, 4, -0.3), face((10, -3), (10, -2.5), 0.5, "obstacle"))
    rig.mask = image_message(
        np.dstack([np.array([ID["truck"], ID["road"], ID["obstacle"]], np.uint8)[LABELS]] * 3), "mono8"
    )
    rig.info.k[0] = 120.0
    fields = [
        PointField(name=name, offset=4 * at, datatype=PointField.FLOAT32, count=1) for at, name in enumerate("xyz")
    ]
    cloud = PointCloud2(height=1, width=xyz.shape[1], fields=fields, point_step=12, data=xyz.T.tobytes())
    rig.cloud = lambda stamp: stamped(cloud, stamp, "lidar")
    ros.until(lambda: len(objects) > 3 and markers, rig.send)

    truck, cargo = objects[-1].detections
    assert [each.results[0].hypothesis.class_id for each in (truck, cargo)] == ["truck", "obstacle"]
    assert objects[-1].header.frame_id == "lidar" and [each.id for each in objects[-2].detections] == [
        truck.id,
        cargo.id,
    ]
    place, turn, size = truck.bbox.center.position, truck.bbox.center.orientation, truck.bbox.size
    assert (place.x, place.y, place.z, size.x, size.y) == pytest.approx((15, 4, -0.95, 4.4, 1.8), abs=0.3)
    assert np.tan(2 * np.arctan2(turn.z, turn.w)) == pytest.approx(np.tan(-0.3), abs=0.06)
    assert f"truck#{truck.id}" in [marker.text for marker in markers[-1].markers]

    # Another model calls the truck's id something else, and the tracks' earlier votes must not count for that.
    names = {ID["truck"]: "tree", ID["road"]: "road", ID["obstacle"]: "obstacle", 40: "car"}
    change = next(rig.stamps)
    metadata.announce(classes_of(names, {}, {}), change, False)
    rig.mask = image_message(np.dstack([np.array([40, ID["road"], ID["obstacle"]], np.uint8)[LABELS]] * 3), "mono8")
    ros.spin(0.3)
    after = ros.until(lambda: [each for each in objects if stamp_of(each) > change], rig.send)[0].detections[0]
    assert (after.id, after.results[0].hypothesis.class_id) == (truck.id, "car")

    rig.mask = image_message(np.full_like(RGB, 255), "mono8")
    rig.complains("no point gets a label")
    assert objects[-1].detections, "a blind camera reports no empty street"


def test_a_cloud_that_is_labelled_again_and_again_has_no_two_fields_of_one_name():
    pytest.importorskip("sensor_msgs_py", reason=WHY)
    from seg_ros.cloud.point_cloud import with_labels

    cloud = cloud_message(0)
    for _ in range(3):
        cloud = with_labels(cloud, np.zeros(len(POINTS), np.uint8), CLASSES.palette, [])
    names = [field.name for field in cloud.fields]
    assert len(set(names)) == len(names) == 11 and names[-2:] == ["rgb", "label"]


def test_without_tf2_it_says_so(ros):
    script = "import sys; sys.modules['tf2_ros'] = None; from seg_ros.cloud_node import main; sys.exit(main())"
    node = ros.run(sys.executable, "-c", script)
    assert node.wait(60) == 1
    assert len(node.log.splitlines()) == 1 and "apt install ros-$ROS_DISTRO-" in node.log

"""cloud_node's objects, as detections and as markers."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from geometry_msgs.msg import Pose, Vector3
from rclpy.duration import Duration
from std_msgs.msg import ColorRGBA, Header
from vision_msgs.msg import Detection3D, Detection3DArray, ObjectHypothesisWithPose
from visualization_msgs.msg import Marker, MarkerArray

from seg_core.geometry.boxes import Box
from seg_core.geometry.class_roles import MOVING, OBSTACLES, ids_if_present
from seg_core.geometry.poses import quaternion_of, rotation_from_vector
from seg_core.model.published import PublishedClasses
from seg_ros.cloud.labelled_cloud import LabelledCloud
from seg_ros.diagnostics.health import WARN, Problem
from seg_ros.masks.node import MaskNode
from seg_ros.messages.stamps import seconds_of

if TYPE_CHECKING:
    from seg_core.geometry.tracking import Tracker

MARKER_SECONDS = 3.0
BOX_OPACITY = 0.5
TEXT_METRES = 0.8
NO_CLASSES = "objects need classes such as pedestrian, car or obstacle, and the masks have none of those names"


class TrackedObject(NamedTuple):
    id: int
    name: str
    score: float
    pose: Pose
    size: Vector3
    color: list[float]


def _pose_in(cloud: LabelledCloud, box: Box) -> Pose:
    """From the level axes in which the box was fitted, back into the cloud's frame."""
    from_level = cloud.to_level[:3, :3].T
    pose = Pose()
    position, orientation = pose.position, pose.orientation
    position.x, position.y, position.z = (from_level @ box.centre + cloud.viewpoint).tolist()
    orientation.x, orientation.y, orientation.z, orientation.w = quaternion_of(
        from_level @ rotation_from_vector(0, 0, box.yaw)
    )
    return pose


def _detections(header: Header, objects: list[TrackedObject]) -> Detection3DArray:
    message = Detection3DArray(header=header)
    for each in objects:
        result = ObjectHypothesisWithPose()
        result.hypothesis.class_id, result.hypothesis.score = each.name, each.score
        result.pose.pose = each.pose
        detection = Detection3D(header=header, id=str(each.id), results=[result])
        detection.bbox.center, detection.bbox.size = each.pose, each.size
        message.detections.append(detection)
    return message


def _markers(header: Header, objects: list[TrackedObject]) -> MarkerArray:
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for each in objects:
        shared = {
            "header": header,
            "id": each.id,
            "pose": each.pose,
            "lifetime": Duration(seconds=MARKER_SECONDS).to_msg(),
        }
        red, green, blue = each.color
        color = ColorRGBA(r=red, g=green, b=blue, a=BOX_OPACITY)
        markers.append(Marker(ns="boxes", type=Marker.CUBE, scale=each.size, color=color, **shared))
        text = Marker(ns="names", type=Marker.TEXT_VIEW_FACING, text=f"{each.name}#{each.id}", **shared)
        text.scale.z = TEXT_METRES
        text.color = ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)
        markers.append(text)
    return MarkerArray(markers=markers)


class ObjectPublisher:
    def __init__(self, node: MaskNode) -> None:
        self._settings = node.settings
        self._detections = node.create_publisher(Detection3DArray, "~/objects", 5)
        self._markers = node.create_publisher(MarkerArray, "~/markers", 5)
        self._tracker: Tracker | None = None
        self._classes: PublishedClasses | None = None
        self.problems: list[Problem] = []

    def has_subscribers(self) -> bool:
        return bool(self._detections.get_subscription_count() or self._markers.get_subscription_count())

    def publish(self, cloud: LabelledCloud) -> None:
        # An empty list would say that nothing is there.
        self.problems = [] if ids_if_present(cloud.classes, MOVING + OBSTACLES) else [(WARN, NO_CLASSES)]
        if self.problems:
            return
        objects = self._find(cloud)
        self._detections.publish(_detections(cloud.header, objects))
        if self._markers.get_subscription_count():
            self._markers.publish(_markers(cloud.header, objects))

    def _find(self, cloud: LabelledCloud) -> list[TrackedObject]:
        # SciPy is slow to import, and only this needs it.
        from seg_core.geometry.objects import class_of, find_objects
        from seg_core.geometry.tracking import Tracker

        self._tracker = self._tracker or Tracker()
        classes = cloud.classes
        if classes is not self._classes:
            self._classes = classes
            self._tracker.forget_votes()
        levelling, shift = cloud.to_level[:3, :3], cloud.to_level[:3, 3]
        max_range = self._settings["object_range"]
        found = find_objects(cloud.xyz, cloud.labels, classes, levelling, cloud.viewpoint, max_range)
        tracks = self._tracker.update(found, levelling @ cloud.viewpoint + shift, seconds_of(cloud))
        objects = []
        for detection, track in zip(found, tracks, strict=True):
            name = class_of(track.votes, classes)
            class_id = classes.ids[classes.tree.names.index(name)]
            color = (classes.palette[class_id] / 255).tolist()
            length, width, height = detection.box.size.tolist()
            size = Vector3(x=length, y=width, z=height)
            objects.append(TrackedObject(track.id, name, detection.score, _pose_in(cloud, detection.box), size, color))
        return objects

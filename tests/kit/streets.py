"""The street's 21 classes, for masks and clouds that a test draws itself."""

import numpy as np

from seg_core.model.label_sets import STREET
from seg_core.model.published import PublishedClasses

GROUND_Z = -1.7
ID = {name: index for index, name in enumerate(STREET.names)}
PALETTE = np.pad(np.array(STREET.colors, np.uint8), ((0, 256 - len(ID)), (0, 0)))
CLASSES = PublishedClasses(STREET.tree, tuple(ID.values()), PALETTE, np.arange(256, dtype=np.uint8))


def open_road(x, y):
    return ID["road"]


def face(start, end, height, name):
    """An upright plane's points, and their class."""
    along = np.linspace(start, end, int(np.hypot(*np.subtract(end, start)) / 0.08) + 1)
    heights = np.linspace(0.05, height, int(height / 0.1) + 1)
    return np.array([(x, y, GROUND_Z + z) for x, y in along for z in heights]).T, ID[name]


def person(x, y):
    return face((x, y - 0.25), (x, y + 0.25), 1.7, "pedestrian")


def vehicle(x, y, yaw, name="car"):
    """Its rear and its right side."""
    turn = np.array([[np.cos(yaw), np.sin(yaw)], [-np.sin(yaw), np.cos(yaw)]])
    rear_left, rear_right, front_right = np.array([(-2.2, 0.9), (-2.2, -0.9), (2.2, -0.9)]) @ turn + (x, y)
    return face(rear_left, rear_right, 1.5, name), face(rear_right, front_right, 1.5, name)


def lidar_scene(*parts):
    """The points and labels of these on a road."""
    x, y = np.meshgrid(np.arange(3, 30, 0.3), np.arange(-8, 10, 0.3))
    parts = [*parts, (np.array([x.ravel(), y.ravel(), np.full(x.size, GROUND_Z)]), ID["road"])]
    labels = np.concatenate([np.full(xyz.shape[1], class_id, np.uint8) for xyz, class_id in parts])
    return np.hstack([xyz for xyz, _ in parts]).astype(np.float32), labels

"""Masks of drawn ground, by casting each pixel's ray with OpenCV's lens models: the opposite way from ours."""

import math
from typing import NamedTuple

import cv2
import numpy as np

ROAD, WALL, SKY = 1, 0, 2


def optical_axes(pitch_degrees=0.0, yaw_degrees=0.0):
    """The camera's right, down and ahead, as rows, in a frame with x ahead, y left and z up."""
    pitch, yaw = np.radians([pitch_degrees, yaw_degrees])
    ahead = np.array([np.cos(pitch) * np.cos(yaw), np.cos(pitch) * np.sin(yaw), -np.sin(pitch)])
    right = np.array([np.sin(yaw), -np.cos(yaw), 0])
    return np.array([right, np.cross(ahead, right), ahead])


def draw_ground(camera, axes, height, class_at):
    """`class_at(x, y)` is the class of the ground at places measured from below the camera."""
    width, rows = camera.size
    pixels = np.indices((rows, width), np.float32)[::-1].reshape(2, -1).T[:, None].copy()
    k = np.reshape(camera.k, (3, 3))
    if camera.distortion_model == "equidistant":
        flat = cv2.fisheye.undistortPoints(pixels, k, np.array(camera.d))
    else:
        flat = cv2.undistortPoints(pixels, k, np.array(camera.d or [0.0] * 5))
    x, y, z = (np.column_stack([flat[:, 0], np.ones(len(flat))]) @ axes).T
    reach = height / np.maximum(-z, 1e-9)
    return np.where(z < 0, class_at(x * reach, y * reach), SKY).astype(np.uint8).reshape(rows, width)


def wall_ahead(metres):
    return lambda x, y: np.where(x < metres, ROAD, WALL)


def ring(metres):
    return lambda x, y: np.where(np.hypot(x, y) < metres, ROAD, WALL)


class Block(NamedTuple):
    """An upright box, by the ranges of x and y that it covers."""

    x: tuple[float, float]
    y: tuple[float, float]
    height: float
    class_id: int


class World:
    """Ground and blocks in the fixed frame, seen by a pinhole or an undistorted fisheye, also beyond 90 degrees."""

    def __init__(self, camera, height=1.5, pitch=0.0, yaw=0.0, sky=SKY):
        self.camera, self.height, self.sky = camera, height, sky
        self.axes = optical_axes(pitch, yaw)
        rows, columns = np.indices(camera.size[::-1], np.float32)
        x, y = (columns - camera.k[2]) / camera.k[0], (rows - camera.k[5]) / camera.k[4]
        if camera.distortion_model == "equidistant":
            angle = np.hypot(x, y)
            rays = [x * np.sinc(angle / np.pi), y * np.sinc(angle / np.pi), np.cos(angle)]
        else:
            rays = [x, y, np.ones_like(x)]
        self._rays = np.tensordot(self.axes.T.astype(np.float32), rays, 1) + np.float32(1e-7)

    @property
    def to_camera(self):
        """From the ground below the camera, along the vehicle's axes."""
        return np.vstack([np.column_stack([self.axes, self.axes @ (0, 0, -self.height)]), (0, 0, 0, 1)])

    def mask(self, pose, class_at, blocks=()):
        x, y, yaw = map(float, pose)
        ahead, left, up = self._rays
        rays = [ahead * math.cos(yaw) - left * math.sin(yaw), ahead * math.sin(yaw) + left * math.cos(yaw), up]
        depth = self.height / np.maximum(-up, 1e-9)
        mask = np.where(up < 0, class_at(x + rays[0] * depth, y + rays[1] * depth), self.sky).astype(np.uint8)
        for block in blocks:
            sides = zip((block.x, block.y, (0, block.height)), (x, y, self.height), rays, strict=True)
            crossings = [((low - start) / ray, (high - start) / ray) for (low, high), start, ray in sides]
            enters = np.maximum.reduce([np.minimum(*pair) for pair in crossings])
            hit = (
                (enters > 0)
                & (enters < depth)
                & (enters < np.minimum.reduce([np.maximum(*pair) for pair in crossings]))
            )
            mask[hit], depth[hit] = block.class_id, enters[hit]
        return mask

"""The kinds of object that are looked for in a cloud."""

from __future__ import annotations

from typing import NamedTuple

from seg_core.geometry.class_roles import OBSTACLES, PEOPLE, VEHICLES


class ObjectKind(NamedTuple):
    """Classes whose points cluster together, and what is plausible for them. Lengths are metres."""

    classes: tuple[str, ...]
    gap: float
    """The widest gap between the points of one object."""
    clearance: float
    """Points up to this height above the ground count as ground."""
    heights: tuple[float, float]
    usual_lengths: tuple[float, float]
    least_size: tuple[float, float]
    """The length and width to which a box is grown."""
    reach: int
    """How far a cluster is followed through unlabelled points, such as those outside the image."""
    least_share: float
    """The share of the points in and around it that must have its label. It is low for thin things."""


KINDS = (
    ObjectKind(
        VEHICLES,
        gap=0.7,
        clearance=0.25,
        heights=(0.7, 4.8),
        usual_lengths=(1, 30),
        least_size=(3.8, 1.6),
        reach=3,
        least_share=0.5,
    ),
    ObjectKind(
        PEOPLE,
        gap=0.5,
        clearance=0.25,
        heights=(0.6, 2.5),
        usual_lengths=(0, 2.2),
        least_size=(0.4, 0.4),
        reach=1,
        least_share=0.1,
    ),
    ObjectKind(
        OBSTACLES,
        gap=0.5,
        clearance=0.12,
        heights=(0.12, 4.8),
        usual_lengths=(0, 30),
        least_size=(0.2, 0.2),
        reach=0,
        least_share=0.5,
    ),
)

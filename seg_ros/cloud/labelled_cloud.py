"""A labelled cloud, as the search for objects takes it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from std_msgs.msg import Header

from seg_core.model.published import PublishedClasses


class LabelledCloud(NamedTuple):
    header: Header
    xyz: np.ndarray
    labels: np.ndarray
    classes: PublishedClasses
    viewpoint: np.ndarray
    """The camera's position in the cloud's frame, which need not be the sensor's own."""
    to_level: np.ndarray
    """From the cloud's frame to one whose z is up, in which the objects are tracked."""

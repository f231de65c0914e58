"""What is asked of a frame, and what comes back."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import cv2
import numpy as np

from seg_core.support.errors import SegError

OUTPUTS = ("labels", "color", "overlay", "confidence")


@dataclass(frozen=True)
class Request:
    outputs: frozenset[str]
    opacity: float = 0.5
    threshold: float = 0.0
    wants_logits: bool = False

    @property
    def needs_labels(self) -> bool:
        return bool(self.outputs - {"confidence"})

    @property
    def least_confidence(self) -> int:
        """On the scale of the confidence image."""
        return math.ceil(self.threshold * 255)

    @property
    def needs_confidence(self) -> bool:
        return "confidence" in self.outputs or (self.threshold > 0 and self.needs_labels)


@dataclass(frozen=True)
class Result:
    """One frame's outputs. The images are uint8, have the frame's size, and are the caller's to keep.

    Attributes:
        images: The outputs that were asked for, by name. Each is also a property.
        stage_ms: The milliseconds that each stage took.
        blind: Why the camera cannot see, or None when it can.
        repeated: Whether the picture is the same as the one before.
        unfamiliar: Whether the scene is unlike those of training. None for a frame that was not judged.
    """

    images: dict[str, np.ndarray]
    stage_ms: dict[str, float] = field(default_factory=dict)
    mask_tables: Mapping[str, np.ndarray] = field(default_factory=dict)
    blind: str | None = None
    repeated: bool = False
    unfamiliar: bool | None = None

    @property
    def labels(self) -> np.ndarray:
        return self._image("labels")

    @property
    def color(self) -> np.ndarray:
        return self._image("color")

    @property
    def overlay(self) -> np.ndarray:
        return self._image("overlay")

    @property
    def confidence(self) -> np.ndarray:
        return self._image("confidence")

    def mask(self, name: str) -> np.ndarray:
        """255 on the pixels of a group, or of a class and its children, and 0 elsewhere."""
        if name not in self.mask_tables:
            raise SegError(f"'{name}' is no class or group; choose from {', '.join(self.mask_tables)}")
        return cv2.LUT(self.labels, self.mask_tables[name])

    def _image(self, name: str) -> np.ndarray:
        if name not in self.images:
            raise AttributeError(f"'{name}' was not among the outputs asked for")
        return self.images[name]

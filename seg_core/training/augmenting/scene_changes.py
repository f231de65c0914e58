"""The changes to a crop that need to know its classes: obstacles, a covered lens, and other light."""

from __future__ import annotations

import numpy as np

from seg_core.model.class_tree import ClassTree
from seg_core.support.errors import SegError
from seg_core.training.augmenting.light import as_at_night, with_light_on_road
from seg_core.training.augmenting.obstacles import DARK_SCENE, cover_part, paste_obstacles
from seg_core.training.augmenting.transforms import Augmentation
from seg_core.training.targets import ClassSet, Codes

NEEDED_CLASSES = {
    "obstacles": ("road", "obstacle"),
    "covers": ("obstacle",),
    "road_light": ("road",),
    "night": ("sky",),
}
# Nothing in a plain patch tells these apart, and none of them is free ground.
COVER_CLASSES = ("obstacle", "ego_vehicle", "building", "wall")


class SceneChanges:
    def __init__(self, settings: Augmentation, classes: ClassTree, codes: Codes) -> None:
        for key, needed in NEEDED_CLASSES.items():
            if getattr(settings, key) and not set(needed) <= set(classes.names):
                raise SegError(f"augment.{key} needs the classes {', '.join(needed)}; add them, or set it to 0")
        self._settings = settings
        self._classes = classes
        if settings.covers:
            ids = [classes.names.index(name) for name in COVER_CLASSES if name in classes.names]
            self._cover_code = codes.of(ClassSet.counted_as_first(ids))

    def _pixels_of(self, name: str, labels: np.ndarray) -> np.ndarray:
        return np.isin(range(256), self._classes.ids([name]))[labels]

    def apply(self, image: np.ndarray, targets: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """`labels` are the crop's classes. It returns the image, and changes `targets` in place."""
        settings = self._settings

        def happens(share: float) -> bool:
            return share > 0 and rng.random() < share

        if happens(settings.road_light):
            image = with_light_on_road(image, self._pixels_of("road", labels), rng)
        if happens(settings.obstacles):
            paste_obstacles(image, targets, self._pixels_of("road", labels), self._classes.names.index("obstacle"), rng)
        if happens(settings.night):
            sky = self._pixels_of("sky", labels)
            # Where the sky is not labelled, it would stay lit.
            if sky.any() and image.mean() > DARK_SCENE:
                image = as_at_night(image, sky, rng)
        if happens(settings.covers):
            cover_part(image, targets, self._cover_code, rng)
        return image

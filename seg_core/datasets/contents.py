"""What a layout finds in a data set's folder."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from seg_core.datasets.shapes import ImageShapes
from seg_core.datasets.splits import Splits
from seg_core.model.label_sets import LabelSet

CLASS_FILE = "classes.yaml"


class MaskLabels(NamedTuple):
    """A mask file for each image. `left_out` counts the images without labels.

    `exported_classes` reads the labelling tool's list of classes. `default_classes` are those of a public data set.
    """

    splits: Splits
    exported_classes: Callable[[], LabelSet | None] = lambda: None
    default_classes: LabelSet | None = None
    left_out: int = 0


class ShapeLabels(NamedTuple):
    """Shapes for each image, and the names of the classes in the data set's own order."""

    splits: Splits
    of_image: Mapping[Path, ImageShapes]
    names: Sequence[str]
    background_last: bool = False
    left_out: int = 0

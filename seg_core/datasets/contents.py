"""What a layout finds in a data set's folder."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from seg_core.datasets.shapes import Drawing
from seg_core.datasets.splits import Splits
from seg_core.model.label_sets import LabelSet

CLASS_FILE = "classes.yaml"


class Masks(NamedTuple):
    """A mask file for each image. `left_out` counts the images that nobody has labelled.

    `exported_classes` reads those that the labelling tool listed. `usual_classes` are the public data set's.
    """

    splits: Splits
    exported_classes: Callable[[], LabelSet | None] = lambda: None
    usual_classes: LabelSet | None = None
    left_out: int = 0


class Drawings(NamedTuple):
    """Shapes for each image, and the names of the classes in the data set's own order."""

    splits: Splits
    of_image: Mapping[Path, Drawing]
    names: Sequence[str]
    background_last: bool = False
    left_out: int = 0

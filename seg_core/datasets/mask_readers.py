"""Readers that turn a mask's raw values into class ids. There is one for each way of encoding classes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from seg_core.datasets.masks import NO_COLOR, PixelValue, load_mask
from seg_core.model.label_sets import UNLABELLED, Color, LabelSet, is_background
from seg_core.support.errors import SegError

BLACK = (0, 0, 0)
WHITE = (255, 255, 255)
WHITE_OF_16_BITS = (65535, 65535, 65535)


@dataclass(frozen=True)
class MaskReader(ABC):
    label_set: LabelSet
    numbering: str = "ids"

    @abstractmethod
    def class_of(self, value: PixelValue) -> int | None:
        """None if the value stands for no class."""

    def read(self, path: Path) -> np.ndarray:
        mask = load_mask(path)
        classes = {}
        for value in mask.pixel_counts:
            found = self.class_of(value)
            if found is None:
                raise self.unknown_value_error(path, value)
            classes[value] = found
        return mask.as_classes(classes)

    def unknown_value_error(self, path: Path, value: PixelValue) -> SegError:
        if value.color == NO_COLOR:
            return SegError(
                f"{path}: some pixels differ only in their alpha, which can be read only for a single class on a "
                "transparent layer; give each class its own colour or id, without an alpha"
            )
        where = " of the transparent pixels (alpha)" if value.is_transparent else ""
        return SegError(
            f"{path}: {self._name_of(value)}{where} belongs to no class, with the masks read as {self}; mend the mask, "
            "or give a class file that has it as a class's id or color, or under ignore_ids or ignore_colors"
        )

    def _name_of(self, value: PixelValue) -> str:
        return str(value)


class ColorReader(MaskReader):
    def class_of(self, value: PixelValue) -> int | None:
        other = UNLABELLED if self.label_set.ignore_other_colors else None
        return self.label_set.class_of_color.get(value.color, other)

    def _name_of(self, value: PixelValue) -> str:
        return f"colour {value.color}"

    def __str__(self) -> str:
        return "colours"


class BlackAndWhiteReader(MaskReader):
    @property
    def white_class(self) -> int:
        return 0 if is_background(self.label_set.names[1]) else 1

    def class_of(self, value: PixelValue) -> int | None:
        if value.color == BLACK:
            return 1 - self.white_class
        return self.white_class if value.color in (WHITE, WHITE_OF_16_BITS) else None

    def __str__(self) -> str:
        return f"black and white, white being {self.label_set.names[self.white_class]}"


@dataclass(frozen=True)
class AlphaReader(BlackAndWhiteReader):
    paint: Color = BLACK

    def class_of(self, value: PixelValue) -> int | None:
        if value.is_transparent:
            return 1 - self.white_class
        return self.white_class if value.color == self.paint else None

    def __str__(self) -> str:
        return f"paint on a transparent layer (alpha), the paint being {self.label_set.names[self.white_class]}"


class IdReader(MaskReader):
    def class_of(self, value: PixelValue) -> int | None:
        return None if value.grey is None else self.label_set.class_of_id.get(value.grey)

    def __str__(self) -> str:
        return self.numbering


class RedChannelReader(MaskReader):
    def class_of(self, value: PixelValue) -> int | None:
        red, green, blue = value.color
        # Pure red is a likely class colour, and must not be read as id 255.
        return None if green or blue or red == UNLABELLED else self.label_set.class_of_id.get(red)

    def __str__(self) -> str:
        return f"{self.numbering} in the red channel"


class PaletteReader(IdReader):
    def class_of(self, value: PixelValue) -> int | None:
        if value.palette_index is None:
            return super().class_of(value)
        found = self.label_set.class_of_id.get(value.palette_index)
        # If the palette shows another class's colour, the colours are meant, and this reader is wrong.
        shown = found if value.color == BLACK else self.label_set.class_of_color.get(value.color, found)
        return found if shown == found else None

    def _name_of(self, value: PixelValue) -> str:
        return str(value) if value.palette_index is None else f"index {value.palette_index} (colour {value.color})"

    def __str__(self) -> str:
        return f"{self.numbering} in the palette's indices"

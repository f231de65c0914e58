"""The geometry that leads from one camera's frames into the network, and back."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from seg_core.media.encodings import REDUCTIONS
from seg_core.media.images import resize
from seg_core.media.sizes import Size
from seg_core.model.folder import Model
from seg_core.runtime.mounting import Mounting, StaticMask, Window, turned_size
from seg_core.runtime.sampling import Sampling

LETTERBOX_GREY = 114
OPENCV_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


@dataclass(frozen=True)
class View:
    """The camera's `window` shrinks to the `content` of a `canvas`, which is turned upright for the network."""

    camera: Size
    window: Window
    canvas: Size
    content: Window
    rotate: int
    align_corners: bool
    mask: StaticMask | None

    @classmethod
    def of(cls, model: Model, camera: Size, mounting: Mounting | None = None, size: Size | None = None) -> View:
        """`size` takes the place of the input size that the model would choose."""
        mounting = mounting or Mounting()
        window = mounting.window_in(camera)
        upright = turned_size(window.size, mounting.rotate)
        canvas = turned_size(size or model.input_size_for(upright), mounting.rotate)
        content = _centred(window.size, canvas) if model.info.letterbox else Window(0, 0, *canvas)
        if mounting.mask:
            mounting.mask.hidden_at(camera)  # Refuses a mask of another shape now, not at the first result.
        return cls(camera, window, canvas, content, mounting.rotate, model.info.align_corners, mounting.mask)

    @property
    def input_size(self) -> Size:
        return turned_size(self.canvas, self.rotate)

    @property
    def is_letterboxed(self) -> bool:
        return self.content.size != self.canvas

    @cached_property
    def shown(self) -> np.ndarray | None:
        """255 for each of the camera's pixels that is labelled and 0 for the others; None where all are."""
        if self.mask is None and self.window.size == self.camera:
            return None
        shown = np.zeros((self.camera.height, self.camera.width), np.uint8)
        self.window.of(shown)[:] = 255
        if self.mask:
            shown[self.mask.hidden_at(self.camera)] = 0
        return shown

    @cached_property
    def largest_reduction(self) -> int:
        """By how much a decoder may shrink the frame, without losing detail that the network would see."""
        if self.window.size != self.camera:
            return 1
        fitting = [
            reduction
            for reduction in REDUCTIONS
            if all(side % reduction == 0 for side in self.camera)
            if self.camera.width >= reduction * self.content.width
            if self.camera.height >= reduction * self.content.height
        ]
        return max(fitting, default=1)

    def network_input(self, rgb: np.ndarray) -> np.ndarray:
        image = resize(self.window.of(rgb), self.content.size)
        if self.is_letterboxed:
            canvas = np.full((self.canvas.height, self.canvas.width, 3), LETTERBOX_GREY, np.uint8)
            self.content.of(canvas)[:] = image
            image = canvas
        return cv2.rotate(image, OPENCV_TURNS[self.rotate]) if self.rotate else image

    def samplings(self, grid: Size) -> tuple[Sampling, Sampling]:
        """Across and down: where the window's pixels lie on a grid that covers the canvas."""
        across = self._sampling(grid.width, self.canvas.width, self.content.x, self.content.width, self.window.width)
        down = self._sampling(grid.height, self.canvas.height, self.content.y, self.content.height, self.window.height)
        return across, down

    def _sampling(self, cells: int, canvas: int, start: int, length: int, pixels: int) -> Sampling:
        if not self.is_letterboxed:
            return Sampling.between(cells, pixels, self.align_corners)
        on_grid = Sampling.between(cells, canvas, self.align_corners)
        on_content = Sampling.between(length, pixels, align_corners=False)
        offset = (start + on_content.offset) * on_grid.scale + on_grid.offset
        return Sampling(pixels, on_content.scale * on_grid.scale, offset)


def _centred(picture: Size, canvas: Size) -> Window:
    scale = min(canvas.width / picture.width, canvas.height / picture.height)
    width, height = (max(round(side * scale), 1) for side in picture)
    return Window((canvas.width - width) // 2, (canvas.height - height) // 2, width, height)

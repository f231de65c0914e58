"""Boxes around objects, as COCO's JSON holds them."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, FiniteFloat, PositiveFloat, ValidationError

from seg_core.support.errors import SegError


class ImageBox(NamedTuple):
    """Its edges are shares of the image's sides, so that it fits the image at any size."""

    category: str
    left: float
    top: float
    right: float
    bottom: float

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)

    def window(self, shape: tuple[int, ...], margin: float = 0) -> tuple[slice, slice]:
        """Its rows and columns in an image of that shape, widened by `margin` pixels."""
        height, width = shape
        rows = slice(max(round(self.top * height - margin), 0), max(round(self.bottom * height + margin), 0))
        columns = slice(max(round(self.left * width - margin), 0), max(round(self.right * width + margin), 0))
        return rows, columns


class _Image(BaseModel):
    id: int | str
    file_name: str
    width: PositiveFloat
    height: PositiveFloat


class _Category(BaseModel):
    id: int | str
    name: str


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int | str
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]


class _File(BaseModel):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


def read_boxes(path: Path) -> tuple[dict[str, list[ImageBox]], list[str]]:
    """Each image's boxes, by its name without folder or suffix; and the categories that are used."""
    try:
        content = _File.model_validate_json(path.read_text("utf-8-sig", "replace"))
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        cause = f"{where} {problem['msg']}".strip()
        raise SegError(f"{path} is not COCO JSON with boxes: {cause}") from None
    images = {image.id: image for image in content.images}
    categories = {category.id: category.name for category in content.categories}
    names = {image.id: Path(image.file_name.replace("\\", "/")).stem for image in content.images}
    boxes: dict[str, list[ImageBox]] = {name: [] for name in names.values()}
    if len(boxes) < len(content.images):
        raise SegError(f"{path} lists two images of one name or id")
    for annotation in content.annotations:
        if annotation.image_id not in images or annotation.category_id not in categories:
            raise SegError(f"{path} has a box of an image or category that it does not list")
        image = images[annotation.image_id]
        x, y, width, height = annotation.bbox
        edges = (x / image.width, y / image.height, (x + width) / image.width, (y + height) / image.height)
        boxes[names[image.id]].append(ImageBox(categories[annotation.category_id], *edges))
    return boxes, sorted({box.category for listed in boxes.values() for box in listed})

"""Weights that an ONNX file keeps in files beside it. ONNX's own loader refuses links, of which caches are made."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

import onnx
from google.protobuf.message import Message

from seg_core.support.errors import SegError

# A model folder's graph is one protobuf message.
MOST_MODEL_BYTES = 2 * 10**9


def check_model_size(path: Path, size: int) -> None:
    if size > MOST_MODEL_BYTES:
        raise SegError(f"{path} is over the limit of {MOST_MODEL_BYTES // 10**9} GB, with its weights")


def _tensors(message: Message) -> Iterator[onnx.TensorProto]:
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if isinstance(value, Message) else value:
                yield from _tensors(part)


def _stretch(path: Path, tensor: onnx.TensorProto) -> tuple[Path, int, int]:
    """The file, offset and length of a tensor's bytes."""
    stated = {entry.key: entry.value for entry in tensor.external_data}
    location = stated.get("location", "")
    file = path.parent / location
    if not file.is_file():
        raise SegError(f"{path} keeps weights in {location!r}, which is missing; put that file beside it")
    # A stranger's model must not pull in the user's other files. A cache keeps its links and their targets together.
    home = os.path.commonpath([path.parent.resolve(), path.resolve().parent])
    if Path(location).is_absolute() or ".." in Path(location).parts or not file.resolve().is_relative_to(home):
        raise SegError(f"{path} keeps weights in {location!r}, which leads outside its folder; copy them beside it")
    numbers = [stated.get(key) or "0" for key in ("offset", "length")]
    size = file.stat().st_size
    if not all(number.isdecimal() and len(number) < 20 for number in numbers) or sum(map(int, numbers)) > size:
        raise SegError(f"{file} is shorter than {path.name} expects; download or copy it again")
    offset, length = map(int, numbers)
    return file, offset, length if "length" in stated else size - offset


def load_external_data(model: onnx.ModelProto, path: Path) -> None:
    tensors = [tensor for tensor in _tensors(model) if tensor.data_location == onnx.TensorProto.EXTERNAL]
    stretches = [_stretch(path, tensor) for tensor in tensors]
    check_model_size(path, path.stat().st_size + sum(length for _, _, length in stretches))
    for tensor, (file, offset, length) in zip(tensors, stretches, strict=True):
        with file.open("rb") as data:
            data.seek(offset)
            tensor.raw_data = data.read(length)
        tensor.data_location = onnx.TensorProto.DEFAULT
        del tensor.external_data[:]

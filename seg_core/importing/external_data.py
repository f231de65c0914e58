"""Loads an ONNX file's external weights. ONNX's own loader refuses links, which Hugging Face's cache uses."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

import onnx
from google.protobuf.message import Message

from seg_core.support.errors import SegError

# A model folder stores the graph and its weights as one protobuf message, which cannot be larger.
MAX_MODEL_BYTES = 2 * 10**9


def check_model_size(path: Path, size: int) -> None:
    if size > MAX_MODEL_BYTES:
        raise SegError(f"{path} is over the limit of {MAX_MODEL_BYTES // 10**9} GB, with its weights")


def _tensors(message: Message) -> Iterator[onnx.TensorProto]:
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if isinstance(value, Message) else value:
                yield from _tensors(part)


def _byte_range(path: Path, tensor: onnx.TensorProto) -> tuple[Path, int, int]:
    """The file, offset and length of a tensor's bytes."""
    stated = {entry.key: entry.value for entry in tensor.external_data}
    location = stated.get("location", "")
    file = path.parent / location
    if not file.is_file():
        raise SegError(f"{path} keeps weights in {location!r}, which is missing; put that file beside it")
    # A model must not read the user's other files. If it is a link into a cache, its weights may be in that cache too.
    allowed = os.path.commonpath([path.parent.resolve(), path.resolve().parent])
    if Path(location).is_absolute() or ".." in Path(location).parts or not file.resolve().is_relative_to(allowed):
        raise SegError(f"{path} keeps weights in {location!r}, which leads outside its folder; copy them beside it")
    numbers = [stated.get(key) or "0" for key in ("offset", "length")]
    size = file.stat().st_size
    if not all(number.isdecimal() and len(number) < 20 for number in numbers) or sum(map(int, numbers)) > size:
        raise SegError(f"{file} is shorter than {path.name} expects; download or copy it again")
    offset, length = map(int, numbers)
    return file, offset, length if "length" in stated else size - offset


def load_external_data(model: onnx.ModelProto, path: Path) -> None:
    tensors = [tensor for tensor in _tensors(model) if tensor.data_location == onnx.TensorProto.EXTERNAL]
    ranges = [_byte_range(path, tensor) for tensor in tensors]
    check_model_size(path, path.stat().st_size + sum(length for _, _, length in ranges))
    for tensor, (file, offset, length) in zip(tensors, ranges, strict=True):
        with file.open("rb") as data:
            data.seek(offset)
            tensor.raw_data = data.read(length)
        tensor.data_location = onnx.TensorProto.DEFAULT
        del tensor.external_data[:]

"""A size in a settings file, written as WxH."""

from __future__ import annotations

from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer

from seg_core.media.sizes import Size, parse_size
from seg_core.support.errors import as_value_error


def _as_size(value: object) -> Size:
    with as_value_error():
        return parse_size(str(value))


SizeField = Annotated[Size, BeforeValidator(_as_size), PlainSerializer(str)]

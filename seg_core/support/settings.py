"""Reading the YAML and JSON that users edit into checked objects."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from ruamel.yaml import YAML, YAMLError, events
from ruamel.yaml.constructor import SafeConstructor

from seg_core.support.errors import SegError, first_line

MAX_YAML_BYTES = 4 << 20
MAX_YAML_VALUES = 200_000
MAX_YAML_DEPTH = 50
# A long text counts as several values, since an alias repeats it whole.
CHARACTERS_PER_VALUE = 100

Byte = Annotated[int, Field(ge=0, le=255)]


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, str_strip_whitespace=True
    )


SettingsT = TypeVar("SettingsT", bound=Settings)


class _DatesAsText(SafeConstructor):
    """No setting is a date, but a class or a folder may be named like one."""


_DatesAsText.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def _check_yaml_limits(text: str | bytes, origin: object) -> None:
    """Runs before loading, since a few nested aliases can expand to billions of values."""
    if len(text) > MAX_YAML_BYTES:
        raise SegError(f"{origin} is over the limit of {MAX_YAML_BYTES >> 20} MiB for YAML")
    values = 0
    values_of_anchor: dict[str | None, int] = {}
    unclosed: list[tuple[str | None, int]] = []
    for event in YAML(typ="safe", pure=True).parse(text):
        if isinstance(event, events.AliasEvent):
            values += values_of_anchor.get(event.anchor, 0)
        elif isinstance(event, events.ScalarEvent):
            values_of_anchor[event.anchor] = 1 + len(event.value) // CHARACTERS_PER_VALUE
            values += values_of_anchor[event.anchor]
        elif isinstance(event, events.CollectionStartEvent):
            values_of_anchor[event.anchor] = MAX_YAML_VALUES  # An alias inside its own anchor never ends.
            unclosed.append((event.anchor, values))
            values += 1
        elif isinstance(event, events.CollectionEndEvent):
            anchor, values_before = unclosed.pop()
            values_of_anchor[anchor] = values - values_before
        if values > MAX_YAML_VALUES:
            raise SegError(f"{origin} is over the limit of {MAX_YAML_VALUES:,} values, with its aliases written out")
        if len(unclosed) > MAX_YAML_DEPTH:
            raise SegError(f"{origin} is nested deeper than the limit of {MAX_YAML_DEPTH} levels")


def parse_yaml(text: str | bytes, origin: object) -> Any:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _DatesAsText
    try:
        _check_yaml_limits(text, origin)
        return yaml.load(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        problem = " ".join(str(getattr(error, "problem", None) or error).split())
        raise SegError(f"{origin}{where}: not valid YAML: {problem}") from None
    except (AssertionError, LookupError, OverflowError, RecursionError, TypeError, ValueError) as error:
        # ruamel.yaml raises these for a malformed number, key or %YAML version.
        raise SegError(f"{origin}: not valid YAML: {first_line(error)}") from None


def read_yaml(path: Path) -> Any:
    if not path.is_file():
        raise SegError(f"{path}: no such file")
    with path.open("rb") as file:
        return parse_yaml(file.read(MAX_YAML_BYTES + 1), path)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise SegError(f"{path} is not valid JSON: {first_line(error)}") from None
    except RecursionError:
        raise SegError(f"{path} is nested too deeply to be read") from None


def validate(kind: type[SettingsT], values: Any, origin: object) -> SettingsT:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one; the misspelling is the cause.
        problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        key = ".".join(str(part) for part in problem["loc"])
        if problem["type"] == "extra_forbidden":
            raise SegError(f"{origin}: unknown key '{key}'") from None
        message = problem["msg"].removeprefix("Value error, ")
        raise SegError(f"{origin}: {key}: {message}" if key else f"{origin}: {message}") from None

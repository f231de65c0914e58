"""The small YAML file in which users list their own classes."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from PIL import ImageColor
from pydantic import BeforeValidator, Field, model_validator

from seg_core.model.class_tree import ClassTree
from seg_core.model.label_sets import BACKGROUND, LABEL_SETS, UNLABELLED, LabelSet, distinct_color
from seg_core.support.errors import SegError, error_prefix
from seg_core.support.settings import Byte, Settings, read_yaml, validate


def class_name(value: object) -> str:
    """Checks a name that a file gives. It raises ValueError, to which the caller adds the file's name."""
    name = str(value).strip()
    if value is None or not name:
        raise ValueError("a class has no name")
    if isinstance(value, (bool, list, dict)):
        raise ValueError(f"{name:.40} is not a class name; put it in quotes if it is meant as one")
    if re.search(r"[\x00-\x1f\x7f]", name):
        raise ValueError(f"the class name {name!r:.60} has a line break, a tab or another control character")
    return name


def _as_color(value: object) -> object:
    if value is None:
        raise ValueError('the colour is empty; a colour such as "#804080" needs its quotes in YAML')
    return ImageColor.getrgb(value) if isinstance(value, str) else value


ColorField = Annotated[tuple[Byte, Byte, Byte], BeforeValidator(_as_color)]
MaskId = Annotated[int, Field(ge=0, le=65535)]


class ClassEntry(Settings):
    name: Annotated[str, BeforeValidator(class_name)]
    id: MaskId | None = None
    color: ColorField | None = None
    parent: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_name(cls, value: Any) -> Any:
        if isinstance(value, dict) and "color" in value:
            _as_color(value["color"])  # An unquoted #804080 is a YAML comment, and the field would accept the None.
        return value if isinstance(value, dict) else {"name": value}


class ClassFile(Settings):
    classes: list[ClassEntry]
    ignore_ids: list[MaskId] = [UNLABELLED]
    ignore_colors: list[ColorField] = []

    @model_validator(mode="after")
    def _check_count(self) -> ClassFile:
        if not 2 <= len(self.classes) <= UNLABELLED:
            raise ValueError(f"it lists {len(self.classes)} class(es), and there must be 2 to {UNLABELLED}")
        return self


def load_label_set(name_or_file: str | Path, relative_to: Path = Path()) -> LabelSet:
    """One of the named sets, or a class file."""
    if str(name_or_file) in LABEL_SETS:
        return LABEL_SETS[str(name_or_file)]
    path = relative_to / name_or_file
    if not path.is_file():
        raise SegError(f"{path} is neither a class file nor one of the class sets {', '.join(LABEL_SETS)}")
    content = read_yaml(path)
    if not isinstance(content, (dict, list)):
        raise SegError(f"{path}: a class file is a YAML list; start each class's line with '- '")
    return label_set_of(content, path)


def label_set_of(content: list[Any] | dict[str, Any], origin: object) -> LabelSet:
    """From a class file's content. Other tools' class lists are converted to that form, to get the same checks."""
    listed = validate(ClassFile, {"classes": content} if isinstance(content, list) else content, origin)
    names = [entry.name for entry in listed.classes]
    ids = [index if entry.id is None else entry.id for index, entry in enumerate(listed.classes)]
    colored = {index: entry.color for index, entry in enumerate(listed.classes) if entry.color}
    for what, values in (("name", names), ("id", ids), ("colour", list(colored.values()))):
        for value, count in Counter(values).items():
            if count > 1:
                raise SegError(f"{origin}: two classes have the {what} {value}")
    parents = {entry.name: entry.parent for entry in listed.classes if entry.parent}
    with error_prefix(origin):
        ClassTree(tuple(names), parents)  # It checks the parents.
    class_of_id = dict.fromkeys(listed.ignore_ids, UNLABELLED)
    class_of_id.update({value: index for index, value in enumerate(ids)})
    class_of_color = dict.fromkeys(listed.ignore_colors, UNLABELLED)
    class_of_color.update({color: index for index, color in colored.items()})
    return LabelSet(
        names=tuple(names),
        colors=tuple(colored.get(index) or distinct_color(index) for index in range(len(names))),
        class_of_id=class_of_id,
        class_of_color=class_of_color,
        is_255_explicit=UNLABELLED in ids
        or ("ignore_ids" in listed.model_fields_set and UNLABELLED in listed.ignore_ids),
        parents=parents,
    )


def names_in_order(names: object, origin: object) -> list[str]:
    """From a list, or from a mapping of ids to names, as Ultralytics and Hugging Face write them."""
    table = dict(enumerate(names)) if isinstance(names, list) else names
    by_id = {str(key): name for key, name in table.items()} if isinstance(table, dict) else {}
    if not by_id or set(by_id) != set(map(str, range(len(by_id)))):
        raise SegError(f"{origin}: the class names must be a list, or be numbered from 0 without a gap")
    if unnamed := [key for key, name in by_id.items() if name is None]:
        raise SegError(f"{origin}: class {unnamed[0]} has no name")
    return [str(by_id[str(index)]).strip() for index in range(len(by_id))]


def label_set_of_names(names: object, origin: object) -> LabelSet:
    """From what `names_in_order` takes. A single class gets a background before it."""
    listed = names_in_order(names, origin)
    return label_set_of([BACKGROUND, *listed] if len(listed) == 1 else listed, origin)

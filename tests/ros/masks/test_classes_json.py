import json

import numpy as np
import pytest

from seg_core import SegError
from seg_ros.masks.classes_json import ClassesSince, read_history, write_history
from streets import CLASSES


def history_of(*classes):
    return json.dumps([{"from_ns": 0, "classes": classes}])


def test_what_is_written_is_read_back():
    ((from_ns, classes),) = read_history(write_history([ClassesSince(2**62 + 1, CLASSES)]))
    assert (from_ns, classes.tree, classes.ids) == (2**62 + 1, CLASSES.tree, CLASSES.ids)
    assert np.array_equal(classes.palette[list(CLASSES.ids)], CLASSES.palette[list(CLASSES.ids)])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("road", "not a JSON list"),
        pytest.param("[" * 100_000, "not a JSON list", id="deeply nested"),
        (history_of({"id": 255, "name": "road"}), "ids are 0 to 254"),
        (history_of({"id": 0, "name": "bus", "parent": "car"}, {"id": 0, "name": "car"}), "the same id"),
        (history_of({"id": 0, "name": "bus", "parent": "car"}), "the parent of 'bus'"),
    ],
)
def test_bad_classes_are_named(text, cause):
    with pytest.raises(SegError, match=cause):
        read_history(text)

"""docs/python.md is held to the code."""

import inspect
import re

import pytest

import seg_core
from helpers import ROOT, street
from seg_core import CameraSettings, Result, SegError, Segmenter, Stream, submit_together

PAGE = (ROOT / "docs/python.md").read_text()
CALLS = [Segmenter, Segmenter.__call__, Stream.__call__, Stream.submit, Stream.queue, CameraSettings, submit_together]


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.__qualname__)
def test_every_argument_is_documented(call):
    arguments = set(inspect.signature(call).parameters) - {"self"}
    assert {name for name in arguments if f"`{name}`" not in PAGE} == set()


def test_the_examples_run():
    names = {}
    for example in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(example, names)
    assert isinstance(names["front"], Stream)
    assert [type(result) for result in names["results"]] == [Result, Result]


def test_every_exported_name_exists():
    assert [getattr(seg_core, name).__name__ for name in seg_core.__all__] == seg_core.__all__


def test_a_reduced_frame_gives_labels_of_the_cameras_size_but_no_overlay():
    stream = Segmenter().stream()
    half = street(640, 360)[0]
    assert stream.submit(half, "labels", reduction=2).result().labels.shape == (720, 1280)
    with pytest.raises(SegError, match="allow a reduction of 1, not 2"):
        stream.submit(half, "overlay", reduction=2)

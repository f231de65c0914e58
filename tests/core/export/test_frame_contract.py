"""The graph of a whole frame, which `seg export --camera` writes, gives the CPU path's pixels."""

import shutil

import numpy as np
import onnxruntime
import pytest

from helpers import real_or_drawn_street, street
from mountings import MOUNTINGS, mounted
from seg_core import Segmenter
from seg_core.media.images import write_image
from seg_core.media.sizes import size_of
from seg_core.model.folder import BUNDLED_MODEL
from whole_frames import in_a_process_without_torch, run_whole_frame


@pytest.mark.parametrize("case", MOUNTINGS)
def test_the_graph_agrees_with_the_cpu(case, tmp_path):
    folder, settings, rgb = mounted(case, tmp_path)
    segmenter = Segmenter(folder, "openvino", "fp32")
    stream = segmenter.stream(**settings)
    expected, actual = stream(rgb), run_whole_frame(segmenter.model, "fp32", stream.view_of(size_of(rgb)), rgb)
    same = actual.labels == expected.labels
    assert same.mean() >= 0.99
    assert np.abs(actual.overlay.astype(int) - expected.overlay)[same].max() <= 1


@pytest.mark.parametrize(("precision", "agreement"), [("fp16", 0.995), ("int8", 0.95)])
def test_the_graphs_of_lower_precision_are_close(precision, agreement):
    rgb, segmenter = real_or_drawn_street(640, 360), Segmenter(backend="openvino", precision="fp32")
    view = segmenter.stream().view_of(size_of(rgb))
    assert (run_whole_frame(segmenter.model, precision, view, rgb).labels == segmenter(rgb).labels).mean() >= agreement


def test_the_graph_needs_no_torch(tiny_model, tmp_path):
    imported = shutil.copytree(tiny_model, tmp_path / "imported")
    from seg_core.cli import main

    assert main(["export", str(imported)]) == 0
    write_image(tmp_path / "frame.png", real_or_drawn_street(640, 360))
    in_a_process_without_torch(tmp_path / "frame.png", BUNDLED_MODEL, imported)


def test_the_exported_graph_takes_only_a_frame(seg, refused, tmp_path):
    seg("export", "--camera", "320x200", "--rotate", "180", "--out", tmp_path / "frame.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "frame.onnx")
    assert [(given.name, given.shape) for given in session.get_inputs()] == [("frame", [1, 200, 320, 3])]
    rgb = street(320, 200)[0][::-1, ::-1].copy()
    labels, overlay = session.run(["labels", "overlay"], {"frame": rgb[None]})
    expected = Segmenter(backend="openvino", precision="fp32").stream(rotate=180)(rgb)
    assert labels.dtype == overlay.dtype == np.uint8 and len(session.get_outputs()) == 2
    assert (labels[0] == expected.labels).mean() >= 0.995
    assert (np.abs(overlay[0].astype(int) - expected.overlay) <= 1).mean() >= 0.995
    assert "--camera" in refused("export", "--rotate", "90", "--out", tmp_path / "other.onnx")

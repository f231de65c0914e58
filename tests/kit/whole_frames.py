"""The graphs that TensorRT and other tools get, made and run with no torch."""

import importlib.util
import sys

import onnxruntime

from seg_core.export.whole_frame import whole_frame_onnx
from seg_core.media.images import read_rgb
from seg_core.media.sizes import size_of
from seg_core.runtime.backends.tensorrt_api import load_tensorrt
from seg_core.runtime.graph.onnx_edits import for_tensorrt, parse_onnx
from seg_core.runtime.request import Result


def graph_of(model, precision, view, batch=1):
    """What the TensorRT backend builds its plan from."""
    return for_tensorrt(parse_onnx(model.read_graph(precision), precision), view.input_size, batch).SerializeToString()


def run_whole_frame(model, precision, view, rgb):
    graph = whole_frame_onnx(model, parse_onnx(model.read_graph(precision), precision), view)
    labels, overlay = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"frame": rgb[None]})
    return Result({"labels": labels[0], "overlay": overlay[0]})


def check_without_torch(picture, folders):
    from seg_core import Segmenter

    rgb = read_rgb(picture)
    for folder in folders:
        segmenter = Segmenter(folder, "openvino", "fp32")
        view = segmenter.stream().view_of(size_of(rgb))
        same = run_whole_frame(segmenter.model, "fp32", view, rgb).labels == segmenter(rgb).labels
        assert same.mean() >= 0.995, (folder, same.mean())
        if importlib.util.find_spec("tensorrt_rtx"):
            assert load_tensorrt("tensorrt_rtx").build(graph_of(segmenter.model, "fp16", view))
    if importlib.util.find_spec("cuda"):
        importlib.import_module("seg_core.runtime.backends.tensorrt_engine")


def in_a_process_without_torch(picture, *folders):
    import subprocess
    from pathlib import Path

    script = (
        "import sys, pathlib; sys.modules['torch'] = None; import seg_core, whole_frames;"
        "whole_frames.check_without_torch(pathlib.Path(sys.argv[1]), sys.argv[2:])"
    )
    here = Path(__file__).parent
    command = [sys.executable, "-c", f"import sys; sys.path.append({str(here)!r}); {script}", picture, *folders]
    done = subprocess.run(list(map(str, command)), cwd=here.parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

"""Small models and frames that several tests share."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from seg_core.media.images import read_rgb, resize
from seg_core.media.sizes import Size
from seg_core.model.drawn_street import draw_street
from seg_core.model.folder import Model, ModelClass, ModelInfo
from seg_core.runtime.reference import compute_reference, write_reference

ROOT = Path(__file__).parents[2]
SHARED_DATA = ROOT.parent / "shared" / "data"
needs_shared_data = pytest.mark.skipif(
    not SHARED_DATA.is_dir(), reason="the real data sets are not beside the checkout"
)
TINY_CLASSES = {"red": (200, 10, 20), "green": (30, 200, 40), "blue": (50, 60, 200)}


def onnx_model(nodes, constants=(), shape=(1, 3, "height", "width"), takes=np.float32, gives=np.float32, rank=4):
    """From (operator, inputs, attributes) steps; "_" stands for the step before."""
    from onnx import helper, numpy_helper

    names = ["image", *(f"step{index}" for index in range(len(nodes)))]
    steps = [
        helper.make_node(
            operator, [names[index] if name == "_" else name for name in inputs], [names[index + 1]], **given
        )
        for index, (operator, inputs, given) in enumerate(nodes)
    ]
    image, result = (
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(kind)), dimensions)
        for name, kind, dimensions in (("image", takes, shape), (names[-1], gives, [None] * rank))
    )
    weights = [numpy_helper.from_array(np.asarray(value), name) for name, value in dict(constants).items()]
    graph = helper.make_graph(steps, "test", [image], [result], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def write_tiny_model(folder, more_nodes=(), constants=()):
    """A real model that calls each pixel by its strongest colour, and is unsure where it is grey."""
    pool = ("AveragePool", ["_"], {"kernel_shape": [4, 4], "strides": [4, 4]})
    graph = onnx_model([pool, ("Mul", ["_", "gain"], {}), *more_nodes], {"gain": np.float32(10), **dict(constants)})
    classes = [ModelClass(name=name, color=color) for name, color in TINY_CLASSES.items()]
    model = Model(folder, ModelInfo(network="onnx", classes=classes, mean=(0, 0, 0), std=(1, 1, 1), input_size="96x64"))
    folder.mkdir(exist_ok=True)
    model.onnx_path("fp32").write_bytes(graph.SerializeToString())
    write_reference(model, compute_reference(model))
    model.save_info()
    return folder


def write_hanging_model(folder):
    """The tiny model, until a frame has a patch where one colour is 0: then it loops for hours."""
    from onnx import TensorProto, helper

    def scalar(name, kind):
        return helper.make_tensor_value_info(name, kind, [])

    def scores(name):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 3, None, None])

    steps = [helper.make_node("Identity", ["go"], ["go_on"]), helper.make_node("Abs", ["x"], ["y"])]
    taken = [scalar("i", TensorProto.INT64), scalar("go", TensorProto.BOOL), scores("x")]
    body = helper.make_graph(steps, "loop", taken, [scalar("go_on", TensorProto.BOOL), scores("y")])
    nodes = [
        ("ReduceMin", ["_"], {"keepdims": 0}),
        ("Less", ["_", "dark"], {}),
        ("Where", ["_", "for_ever", "once"], {}),
        ("Loop", ["_", "yes", "step1"], {"body": body}),
    ]
    constants = {"dark": np.float32(0.01), "for_ever": np.int64(2**31 - 1), "once": np.int64(1), "yes": np.bool_(True)}
    return write_tiny_model(folder, nodes, constants)


def stripes(width=96, height=64):
    """Red, green and blue thirds, and the tiny model's labels for them."""
    labels = np.broadcast_to((np.arange(width) * 3 // width).astype(np.uint8), (height, width))
    return (np.eye(3, dtype=np.uint8) * 220 + 10)[labels], labels


def street(width=384, height=288, seconds=0.0):
    return draw_street(Size(width, height), seconds)


def real_or_drawn_street(width, height):
    real = sorted((SHARED_DATA / "bdd/val").glob("*.jpg"))
    return resize(read_rgb(real[1]), Size(width, height)) if real else street(width, height)[0]


def relative_error(actual, expected):
    return np.linalg.norm(np.asarray(actual) - np.asarray(expected)) / np.linalg.norm(expected)


def authors_tensors(size="s"):
    """Seeded stand-ins for everything in a checkpoint of the SANet authors."""
    import json

    import torch
    from reference.seeded import seeded_tensor

    shapes = json.loads((ROOT / f"tests/reference/sanet_{size}_tensors.json").read_text())
    return {name: torch.from_numpy(np.asarray(seeded_tensor(name, shape))) for name, shape in shapes.items()}


def waiting_inside(block, folder):
    """A process that has entered the block, and stays there until it is killed."""
    script = f"""
import pathlib, sys
from seg_core.support.atomic import atomic_path
from seg_core.support.folder_lock import exclusive_use
from seg_core.support.result_folder import ResultFolder
folder = pathlib.Path(sys.argv[1])
with {block} as path:
    path and path.write_text("half")
    print(flush=True)
    input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = subprocess.Popen([sys.executable, "-c", script, folder], cwd=ROOT, **pipes)
    assert process.stdout.readline()
    return process

"""Completing a model folder, so that every backend can run it without torch."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx

from seg_core.export.graphs import int8_error, make_graph
from seg_core.model.folder import FOREIGN_NETWORK, PRECISIONS, REFERENCE_FILE, Model
from seg_core.runtime.graph.onnx_edits import parse_onnx, with_fp32_means
from seg_core.runtime.model_files import ModelFiles
from seg_core.runtime.reference import (
    Reference,
    compute_reference,
    digest_of,
    stored_reference,
    write_reference,
)
from seg_core.support.atomic import write_atomically
from seg_core.support.errors import SegError


def _source_of(model: Model) -> Path:
    """The file that all others are made from."""
    return model.onnx_path("fp32") if model.info.network == FOREIGN_NETWORK else model.weights_path


def _recorded_reference(model: Model) -> Reference | None:
    try:
        return stored_reference(model) if (model.folder / REFERENCE_FILE).exists() else None
    except SegError:
        return None  # A corrupt reference is among the things that an export mends.


def _recorded_digests(model: Model) -> dict[str, str] | None:
    recorded = _recorded_reference(model)
    return recorded.digests if recorded else None


def _digests_that_still_hold(model: Model) -> dict[str, str]:
    """Once the weights have been replaced, the graphs are those of other weights."""
    recorded = _recorded_digests(model)
    source = _source_of(model)
    if recorded is None:
        return {path.name: digest_of(path) for path in (source, *map(model.onnx_path, PRECISIONS)) if path.is_file()}
    own = digest_of(source)
    return recorded if recorded.get(source.name) == own else {source.name: own}


def recorded_graphs(model: Model) -> list[str]:
    """The precisions whose files are known to be whole, and of the folder's weights."""
    if _recorded_digests(model) is None:
        return []
    digests = _digests_that_still_hold(model)
    paths = {precision: model.onnx_path(precision) for precision in PRECISIONS}
    return [name for name, path in paths.items() if path.is_file() and digests.get(path.name) == digest_of(path)]


def current_graph(model: Model, precision: str, calibration_frames: Iterable[np.ndarray] | None) -> onnx.ModelProto:
    """The folder's own, which needs no torch, where it is known to be of the folder's weights; otherwise a new one."""
    if calibration_frames is None and (precision == "int8" or precision in recorded_graphs(model)):
        path = model.onnx_path(precision)
        return with_fp32_means(parse_onnx(ModelFiles(model).read(path), path))
    return make_graph(model, precision, calibration_frames).onnx


def write_graphs(
    model: Model, precisions: Iterable[str], calibration_frames: Iterable[np.ndarray] | None = None
) -> None:
    """Makes them anew from the weights, and with them the self-check's reference."""
    reference = compute_reference(model)
    digests = _digests_that_still_hold(model)
    graphs = {
        model.onnx_path(precision): make_graph(model, precision, calibration_frames)
        for precision in precisions
        if model.onnx_path(precision) != _source_of(model)
    }
    for path, graph in graphs.items():
        write_atomically(path, graph.onnx.SerializeToString())
        digests[path.name] = digest_of(path)
    int8 = model.onnx_path("int8")
    if int8.is_file() and digests.get(int8.name) == digest_of(int8):
        if measured := graphs.get(int8) or _recorded_reference(model):
            reference = reference._replace(int8_iou=measured.int8_iou)
        with suppress(SegError):  # An earlier export's, which the engines will then refuse too.
            reference = reference._replace(int8_error=int8_error(model, int8.read_bytes(), reference))
    write_reference(model, reference._replace(digests=digests))


def finish_model_folder(model: Model, calibration_frames: Iterable[np.ndarray] | None = None) -> None:
    """Adds all else to the weights. model.json comes last, so that a folder which has it is whole."""
    write_graphs(model, ["fp32", "fp16"])
    if calibration_frames is not None:
        try:
            write_graphs(model, ["int8"], calibration_frames)
        except SegError as error:
            print(f"No int8.onnx: {error}", file=sys.stderr)
    model.save_info()

"""Ultralytics' YOLO26n-sem with random weights, as its own predictor runs it.

It is AGPL and no dependency of ours: install it yourself to compare, and run it without a network.
"""

from __future__ import annotations

import importlib
import os
import sys
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from seg_core.media.sizes import Size

NAME = "yolo26n-sem"


def _yolo(source: str) -> Any:
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
    from ultralytics import YOLO

    return YOLO(source, task="semantic")


def export(folder: Path, size: Size) -> tuple[Path, Path]:
    """Its OpenVINO export, and its ONNX."""
    import openvino
    import torch

    # Our process settings leave out OpenVINO's converter, which this export needs.
    del sys.modules["openvino.tools.ovc"]
    importlib.reload(openvino)
    torch.manual_seed(0)
    weights = folder / f"{NAME}.pt"
    _yolo(f"{NAME}.yaml").save(weights)
    shape = [size.height, size.width]
    converted = _yolo(str(weights)).export(format="openvino", imgsz=shape)
    onnx = _yolo(str(weights)).export(format="onnx", imgsz=shape, simplify=False)
    return Path(converted), Path(onnx)


def _hold_openvino_to_fp32() -> None:
    """Its predictor has no setting for that."""
    import openvino

    usual = openvino.Core.compile_model

    def in_fp32(core: Any, model: Any, device_name: str, config: dict[str, Any]) -> Any:
        return usual(core, model, device_name, {**config, "INFERENCE_PRECISION_HINT": "f32"})

    openvino.Core.compile_model = in_fp32


class Peer:
    def __init__(self, export: Path, precision: str) -> None:
        if precision == "fp32":
            _hold_openvino_to_fp32()
        self._model = _yolo(str(export))

    def __call__(self, rgb: np.ndarray, overlay: bool = True) -> dict[str, np.ndarray]:
        (result,) = self._model.predict(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), verbose=False)
        images = {"labels": np.asarray(result.semantic_mask.data, np.uint8)}
        if overlay:
            images["overlay"] = result.plot()
        return images

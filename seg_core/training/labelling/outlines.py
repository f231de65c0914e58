"""The outlines of the objects in boxes, by SAM 2.1."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from seg_core.media.images import encode_image, resize
from seg_core.media.sizes import Size, size_of
from seg_core.model.normalisation import Normalisation
from seg_core.support.atomic import write_atomically
from seg_core.support.errors import SegError, first_line
from seg_core.training.hardware import inference_device
from seg_core.training.labelling.coco_boxes import ImageBox
from seg_core.training.recipe import Machine

SAM = "facebook/sam2.1-hiera-tiny"
# Half of SAM's own side, at a quarter of the time.
SIDE = 512
# SAM's masks have a cell for every 4 of its pixels, so it cannot outline a box whose sides are under this share.
SMALLEST_OUTLINED = 10 / SIDE
BOXES_AT_ONCE = 16


class Outlines:
    def __init__(self, machine: Machine, cache: Path) -> None:
        """Results are kept in `cache`, so that a killed run outlines no frame twice."""
        self._device, self._dtype = inference_device(machine)
        self._cache = cache

    def of(self, rgb: np.ndarray, boxes: Sequence[ImageBox]) -> np.ndarray:
        """For each pixel, the number of the box whose object it shows, counted from 1; else 0."""
        digest = hashlib.sha256(repr((SAM, SIDE, rgb.shape, list(boxes))).encode() + rgb.tobytes())
        path = self._cache / f"{digest.hexdigest()[:32]}.png"
        if not path.exists():
            write_atomically(path, encode_image(self._paint(rgb, boxes), ".png"))
        return np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED))

    def _paint(self, rgb: np.ndarray, boxes: Sequence[ImageBox]) -> np.ndarray:
        large = [box for box in boxes if max(box.right - box.left, box.bottom - box.top) >= SMALLEST_OUTLINED]
        logits = dict(zip(large, self._mask_logits(rgb, large), strict=True))
        numbers = np.zeros(rgb.shape[:2], np.uint16)
        # Small objects mostly stand in front of large ones, so they are painted last.
        for number, box in sorted(enumerate(boxes, 1), key=lambda entry: -entry[1].area):
            window = box.window(numbers.shape)
            inside = cv2.resize(logits[box], size_of(rgb))[window] > 0 if box in logits else ...
            numbers[window][inside] = number
        return numbers

    @torch.inference_mode()
    def _mask_logits(self, rgb: np.ndarray, boxes: Sequence[ImageBox]) -> list[np.ndarray]:
        if not boxes:
            return []
        image = torch.from_numpy(Normalisation().batch(resize(rgb, Size(SIDE, SIDE))))
        embeddings = self._sam.get_image_embeddings(image.to(self._device, self._dtype))
        prompts = SIDE * torch.tensor([[box[1:] for box in boxes]], device=self._device)
        logits: list[np.ndarray] = []
        for some in prompts.split(BOXES_AT_ONCE, 1):
            masks = self._sam(image_embeddings=embeddings, input_boxes=some, multimask_output=False).pred_masks
            logits.extend(masks[0, :, 0].float().cpu().numpy())
        return logits

    @cached_property
    def _sam(self) -> Any:
        import transformers  # Slow to import, and only boxes need it.

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            config: Any = transformers.Sam2Config.from_pretrained(SAM)
            config.prompt_encoder_config.image_size = SIDE
            config.vision_config.backbone_feature_sizes = [[SIDE // stride] * 2 for stride in (4, 8, 16)]
            sam: Any = transformers.Sam2Model.from_pretrained(SAM, config=config, dtype=self._dtype)
        except Exception as error:  # The hub's clients raise many unrelated types.
            raise SegError(
                f"boxes need {SAM}, which cannot be got ({first_line(error)}); "
                "it downloads from huggingface.co, or copy ~/.cache/huggingface from a machine that has it"
            ) from None
        return sam.eval().to(self._device)

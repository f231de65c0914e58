"""Encoders from timm."""

from __future__ import annotations

import logging
from typing import Any

from seg_core.support.errors import SegError, first_line


def timm_encoder(name: str, pretrained: bool | str, **options: Any) -> Any:
    """Gives a list of maps."""
    return timm_model(name, pretrained, features_only=True, **options)


def timm_model(name: str, pretrained: bool | str, **options: Any) -> Any:
    """A `pretrained` that is text names the tag of the weights."""
    import timm  # Slow to import, and SANet does without it.

    # It would warn that the classifier's weights go unused.
    logging.getLogger("timm").setLevel(logging.ERROR)

    # A name with a source in front, which a model.json could hold, would make timm go and fetch it.
    if ":" in name or not timm.is_model(name):
        raise SegError(f"timm has no encoder '{name}'; timm.list_models() names them")
    if isinstance(pretrained, str):
        name = f"{name.partition('.')[0]}.{pretrained}"
    try:
        return timm.create_model(name, bool(pretrained), **options)
    except Exception as error:  # The hub's clients raise many unrelated types.
        if not pretrained:
            raise SegError(f"cannot make {name}: {first_line(error)}") from error
        raise SegError(
            f"cannot get the pretrained weights of {name} ({first_line(error)}); "
            "they download from huggingface.co, or copy ~/.cache/huggingface from a machine that has them"
        ) from error

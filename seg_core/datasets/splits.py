"""A data set's splits, whatever it calls them, and frames held out where it has none."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

from seg_core.datasets.pairing import Pair
from seg_core.support.errors import SegError

# Each is listed lazily, so that a split that was never downloaded does not stop the others.
Splits = Mapping[str, Callable[[], list[Pair]]]

HELD_OUT_SHARE = 0.2
UNSPLIT = "default"
STANDARD_SPLITS = ("train", "val", "test")
_SPELLINGS = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}


def standard_split_name(split: str) -> str:
    """'val' for Validation, valid and val2017."""
    name = re.sub(r"\d{4}$", "", split.lower())
    name = _SPELLINGS.get(name, name)
    return name if name in STANDARD_SPLITS else split


def is_standard_split(split: str) -> bool:
    return standard_split_name(split) in STANDARD_SPLITS


def ready_splits(pairs_by_split: Mapping[str, list[Pair]]) -> Splits:
    """For frames that have been listed already. Empty splits are dropped."""
    return {split: pairs.copy for split, pairs in pairs_by_split.items() if pairs}


def frames_of(splits: Splits, split: str) -> list[Pair]:
    if split == "all" and split not in splits:
        return _joined(splits, splits)
    wanted = standard_split_name(split)
    if is_held_out(splits, wanted):
        train, val = _hold_out(_training_frames(splits))
        return train if wanted == "train" else val
    if split in splits:
        return splits[split]()
    if wanted == "train" and _training_splits(splits):
        return _training_frames(splits)
    if names := _splits_called(splits, wanted):
        return _joined(splits, names)
    raise SegError(f"no split '{split}' here; choose from {', '.join(dict.fromkeys([*splits, 'all']))}")


def is_held_out(splits: Splits, split: str) -> bool:
    """Whether we make this split by dividing the training frames, because the data set has no val."""
    return (
        standard_split_name(split) in ("train", "val")
        and not _splits_called(splits, "val")
        and bool(_training_splits(splits))
    )


def every_usable_frame(splits: Splits) -> list[Pair]:
    pairs: list[Pair] = []
    for find in splits.values():
        with suppress(SegError):  # Reported if that split is asked for.
            pairs += find()
    return list(dict.fromkeys(pairs))


def _splits_called(splits: Splits, usual: str) -> list[str]:
    return [name for name in splits if standard_split_name(name) == usual]


def _training_splits(splits: Splits) -> list[str]:
    others = [name for name in splits if not is_standard_split(name)]
    return _splits_called(splits, "train") or _splits_called(splits, "all") or others


def _training_frames(splits: Splits) -> list[Pair]:
    pairs = _joined(splits, _training_splits(splits))
    if _splits_called(splits, "train"):
        return pairs
    reserved = set(_joined(splits, _splits_called(splits, "val") + _splits_called(splits, "test")))
    return [pair for pair in pairs if pair not in reserved]


def _joined(splits: Splits, names: Iterable[str]) -> list[Pair]:
    return list(dict.fromkeys(pair for name in names for pair in splits[name]()))


def _hold_out(pairs: list[Pair]) -> tuple[list[Pair], list[Pair]]:
    # The tail rather than a random draw, since neighbouring video frames are near copies.
    cut = len(pairs) - max(round(len(pairs) * HELD_OUT_SHARE), 1)
    # Roboflow's augmented copies of a frame differ only after ".rf.", and must stay on one side.
    originals = [str(image).partition(".rf.")[0] for image, _ in pairs]
    while cut > 0 and originals[cut - 1] == originals[cut]:
        cut -= 1
    return pairs[:cut], pairs[cut:]

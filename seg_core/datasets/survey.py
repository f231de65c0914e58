"""Deciding, once for a whole data set, how its masks are to be read."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from seg_core.datasets.masks import NO_COLOR, Stored, has_alpha, has_palette, load_mask
from seg_core.datasets.readings import (
    BLACK,
    WHITE,
    BlackAndWhite,
    Colors,
    Ids,
    IdsInRed,
    PaintOnTransparent,
    PaletteIndices,
    Reading,
)
from seg_core.model.label_sets import CITYSCAPES, CITYSCAPES_BY_TRAIN_ID, UNLABELLED, Color, LabelSet
from seg_core.support.errors import SegError
from seg_core.support.progress import progress

FEWEST_MASKS = 16
LABEL_IDS = "Cityscapes label ids"
TRAIN_IDS = "Cityscapes train ids"
# As label ids, the train ids of buildings, sky and sidewalks are oddities such as the bonnet, and no sky, tree or
# car is left. These are shares of all pixels.
LEAST_ODDITIES = 0.15
MOST_BEYOND_TRAIN_IDS = 0.01


def sampled(masks: Sequence[Path]) -> Iterator[tuple[Path, dict[Stored, int]]]:
    """Each mask's pixel counts, in a fixed order of which any start is spread over the data set."""
    for path in progress(random.Random(0).sample(list(masks), len(masks)), "Reading masks", unit="mask"):
        try:
            yield path, load_mask(path).pixel_counts
        except SegError:
            continue  # Reported if its frame is used.


def choose_reading(root: Path, masks: Sequence[Path], label_set: LabelSet) -> Reading:
    """Reads masks until one reading is left, or else all of them."""
    fitting = _candidates(label_set, masks)
    seen: Counter[Stored] = Counter()
    ruled_out: dict[str, SegError] = {}
    for number, (path, counts) in enumerate(sampled(masks), 1):
        seen.update(counts)
        for reading in fitting:
            unknown = [value for value in counts if reading.class_of(value) is None]
            if unknown:
                ruled_out[str(reading)] = reading.misfit(path, unknown[0])
        if all(str(reading) in ruled_out for reading in fitting):
            raise ruled_out[str(max(fitting, key=lambda reading: _known_values(reading, seen)))]
        fitting = [reading for reading in fitting if str(reading) not in ruled_out]
        if number >= FEWEST_MASKS and len(fitting) == 1 and not _is_black_and_white(seen):
            break
    chosen = fitting[0]
    if chosen.numbering == LABEL_IDS:
        chosen = _cityscapes_numbering(root, fitting, seen, ruled_out)
    _refuse_doubts(root, chosen, seen)
    return chosen


def _has_palette(path: Path) -> bool:
    with suppress(SegError):
        return has_palette(path)
    return False


def _paint_of(masks: Sequence[Path]) -> Color | None:
    """The colour on a transparent layer, going by the first mask that has an alpha and is not all one value."""
    for path in masks:
        with suppress(SegError):
            values = load_mask(path).pixel_counts if has_alpha(path) else {}
            painted = [value.color for value in values if not value.is_transparent]
            if painted and len(values) > 1:
                return painted[0] if len(painted) < len(values) else None
    return None


def _candidates(label_set: LabelSet, masks: Sequence[Path]) -> list[Reading]:
    """Where several fit every mask, the earlier is meant."""
    readings: list[Reading] = [Colors(label_set)] if label_set.class_of_color else []
    if len(label_set.names) == 2 and not label_set.states_255:
        paint = _paint_of(masks)
        # Grey that is a class's id keeps that meaning. Black, which is id 0, is paint too.
        if paint and (paint in (BLACK, WHITE) or Ids(label_set).class_of(Stored(paint)) is None):
            readings.append(PaintOnTransparent(label_set, paint=paint))
        readings.append(BlackAndWhite(label_set))
    # CARLA numbers Cityscapes' classes in a third way, so red ids are never taken for either of these two.
    is_cityscapes = label_set == CITYSCAPES
    kinds: list[type[Reading]] = [Ids] if is_cityscapes else [Ids, IdsInRed]
    for kind in [*kinds, PaletteIndices] if any(map(_has_palette, masks)) else kinds:
        if is_cityscapes:
            readings += [kind(label_set, LABEL_IDS), kind(CITYSCAPES_BY_TRAIN_ID, TRAIN_IDS)]
        else:
            readings.append(kind(label_set))
    return readings


def _known_values(reading: Reading, seen: Counter[Stored]) -> tuple[int, bool]:
    """To blame a mask in the terms of the reading that came closest."""
    return sum(reading.class_of(value) is not None for value in seen), not isinstance(reading, BlackAndWhite)


def _is_black_and_white(seen: Counter[Stored]) -> bool:
    return {value.color for value in seen} == {BLACK, WHITE}


def _cityscapes_numbering(
    root: Path, fitting: list[Reading], seen: Counter[Stored], ruled_out: dict[str, SegError]
) -> Reading:
    """Every train id is a label id too, so this goes by which of the two makes a street."""
    by_label_id = fitting[0]
    by_train_id = type(by_label_id)(CITYSCAPES_BY_TRAIN_ID, TRAIN_IDS)
    oddities = beyond = 0
    for value, count in seen.items():
        if by_train_id.class_of(value) is None:
            beyond += count
        elif by_label_id.class_of(value) == UNLABELLED and by_train_id.class_of(value) not in (0, UNLABELLED):
            oddities += count
    if oddities > LEAST_ODDITIES * seen.total() and beyond < MOST_BEYOND_TRAIN_IDS * seen.total():
        if beyond:
            raise ruled_out[str(by_train_id)]
        return by_train_id
    if beyond or not seen:
        return by_label_id
    raise SegError(
        f"the masks of {root} fit both Cityscapes' label ids (7 is road) and its train ids (0 is road); "
        "give the classes as cityscapes-label-ids or cityscapes-train-ids"
    )


def _refuse_doubts(root: Path, reading: Reading, seen: Counter[Stored]) -> None:
    label_set = reading.label_set
    ignores_white = type(reading) is Ids and label_set.class_of_id.get(255) == UNLABELLED
    # Of two classes, the second would never occur, whatever the class file says.
    if ignores_white and _is_black_and_white(seen) and (len(label_set.names) == 2 or not label_set.states_255):
        otherwise = "" if len(label_set.names) == 2 else ", or write 'ignore_ids: [255]'"
        raise SegError(
            f"the masks of {root} hold only 0 and 255, and white may be a class or unlabelled; "
            f"in a class file, give white's class 'id: 255'{otherwise}"
        )
    shown = {(value.palette_index, value.color) for value in seen if value.color != NO_COLOR}
    indices = Counter(index for index, _ in shown if index is not None)
    if isinstance(reading, PaletteIndices) and max(indices.values(), default=1) > 1:
        raise SegError(
            f"the masks of {root} show palette index {indices.most_common(1)[0][0]} in different colours, so either "
            "may be the class; give each class its color in a class file, or save the masks as grey ids"
        )

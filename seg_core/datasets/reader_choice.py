"""Deciding, once for a whole data set, how its masks are to be read."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from seg_core.datasets.mask_readers import (
    BLACK,
    WHITE,
    AlphaReader,
    BlackAndWhiteReader,
    ColorReader,
    IdReader,
    MaskReader,
    PaletteReader,
    RedChannelReader,
)
from seg_core.datasets.masks import NO_COLOR, PixelValue, has_alpha, has_palette, load_mask
from seg_core.model.label_sets import CITYSCAPES, CITYSCAPES_BY_TRAIN_ID, UNLABELLED, Color, LabelSet
from seg_core.support.errors import SegError
from seg_core.support.progress import progress

MIN_MASKS = 16
LABEL_IDS = "Cityscapes label ids"
TRAIN_IDS = "Cityscapes train ids"
# Misread as label ids, the train ids of sidewalks and buildings become rare, unscored classes such as the bonnet.
# Masks hold train ids if over this share of their pixels would be those, and almost none are beyond the train ids.
MIN_UNSCORED_SHARE = 0.15
MAX_SHARE_BEYOND_TRAIN_IDS = 0.01


def sample_masks(masks: Sequence[Path]) -> Iterator[tuple[Path, dict[PixelValue, int]]]:
    """Each mask's pixel counts, in a seeded random order, so that the first few are a fair sample."""
    for path in progress(random.Random(0).sample(list(masks), len(masks)), "Reading masks", unit="mask"):
        try:
            yield path, load_mask(path).pixel_counts
        except SegError:
            continue  # Reported if its frame is used.


def choose_reader(root: Path, masks: Sequence[Path], label_set: LabelSet) -> MaskReader:
    """Tries every reader on the masks, until one reader is left or the masks run out."""
    fitting = _candidates(label_set, masks)
    seen: Counter[PixelValue] = Counter()
    ruled_out: dict[str, SegError] = {}
    for number, (path, counts) in enumerate(sample_masks(masks), 1):
        seen.update(counts)
        for reader in fitting:
            unknown = [value for value in counts if reader.class_of(value) is None]
            if unknown:
                ruled_out[str(reader)] = reader.unknown_value_error(path, unknown[0])
        if all(str(reader) in ruled_out for reader in fitting):
            raise ruled_out[str(max(fitting, key=lambda reader: _fit(reader, seen)))]
        fitting = [reader for reader in fitting if str(reader) not in ruled_out]
        if number >= MIN_MASKS and len(fitting) == 1 and not _is_black_and_white(seen):
            break
    chosen = fitting[0]
    if chosen.numbering == LABEL_IDS:
        chosen = _cityscapes_numbering(root, fitting, seen, ruled_out)
    _refuse_ambiguous(root, chosen, seen)
    return chosen


def _has_palette(path: Path) -> bool:
    with suppress(SegError):
        return has_palette(path)
    return False


def _paint_color(masks: Sequence[Path]) -> Color | None:
    """The colour on a transparent layer, going by the first mask that has an alpha and is not all one value."""
    for path in masks:
        with suppress(SegError):
            values = load_mask(path).pixel_counts if has_alpha(path) else {}
            painted = [value.color for value in values if not value.is_transparent]
            if painted and len(values) > 1:
                return painted[0] if len(painted) < len(values) else None
    return None


def _candidates(label_set: LabelSet, masks: Sequence[Path]) -> list[MaskReader]:
    """In order of preference, for when several fit every mask."""
    readers: list[MaskReader] = [ColorReader(label_set)] if label_set.class_of_color else []
    if len(label_set.names) == 2 and not label_set.is_255_explicit:
        paint = _paint_color(masks)
        # Grey that is a class's id keeps that meaning. Black, which is id 0, is paint too.
        if paint and (paint in (BLACK, WHITE) or IdReader(label_set).class_of(PixelValue(paint)) is None):
            readers.append(AlphaReader(label_set, paint=paint))
        readers.append(BlackAndWhiteReader(label_set))
    # CARLA numbers Cityscapes' classes in a third way, so red ids are never taken for either of these two.
    is_cityscapes = label_set == CITYSCAPES
    kinds: list[type[MaskReader]] = [IdReader] if is_cityscapes else [IdReader, RedChannelReader]
    if any(map(_has_palette, masks)):
        kinds.append(PaletteReader)
    for kind in kinds:
        if is_cityscapes:
            readers += [kind(label_set, LABEL_IDS), kind(CITYSCAPES_BY_TRAIN_ID, TRAIN_IDS)]
        else:
            readers.append(kind(label_set))
    return readers


def _fit(reader: MaskReader, seen: Counter[PixelValue]) -> tuple[int, bool]:
    """Ranks readers that all failed, so that the error comes from the one that fitted best."""
    return sum(reader.class_of(value) is not None for value in seen), not isinstance(reader, BlackAndWhiteReader)


def _is_black_and_white(seen: Counter[PixelValue]) -> bool:
    return {value.color for value in seen} == {BLACK, WHITE}


def _cityscapes_numbering(
    root: Path, fitting: list[MaskReader], seen: Counter[PixelValue], ruled_out: dict[str, SegError]
) -> MaskReader:
    """Every train id is a label id too, so we take the numbering that gives a plausible street."""
    by_label_id = fitting[0]
    by_train_id = type(by_label_id)(CITYSCAPES_BY_TRAIN_ID, TRAIN_IDS)
    unscored = beyond = 0
    for value, count in seen.items():
        if by_train_id.class_of(value) is None:
            beyond += count
        elif by_label_id.class_of(value) == UNLABELLED and by_train_id.class_of(value) not in (0, UNLABELLED):
            unscored += count
    if unscored > MIN_UNSCORED_SHARE * seen.total() and beyond < MAX_SHARE_BEYOND_TRAIN_IDS * seen.total():
        if beyond:
            raise ruled_out[str(by_train_id)]
        return by_train_id
    if beyond or not seen:
        return by_label_id
    raise SegError(
        f"the masks of {root} fit both Cityscapes' label ids (7 is road) and its train ids (0 is road); "
        "give the classes as cityscapes-label-ids or cityscapes-train-ids"
    )


def _refuse_ambiguous(root: Path, reader: MaskReader, seen: Counter[PixelValue]) -> None:
    label_set = reader.label_set
    ignores_white = type(reader) is IdReader and label_set.class_of_id.get(255) == UNLABELLED
    # With two classes the second would never occur, so that is refused whatever the class file says.
    if ignores_white and _is_black_and_white(seen) and (len(label_set.names) == 2 or not label_set.is_255_explicit):
        otherwise = "" if len(label_set.names) == 2 else ", or write 'ignore_ids: [255]'"
        raise SegError(
            f"the masks of {root} hold only 0 and 255, and white may be a class or unlabelled; "
            f"in a class file, give white's class 'id: 255'{otherwise}"
        )
    shown = {(value.palette_index, value.color) for value in seen if value.color != NO_COLOR}
    indices = Counter(index for index, _ in shown if index is not None)
    if isinstance(reader, PaletteReader) and max(indices.values(), default=1) > 1:
        raise SegError(
            f"the masks of {root} show palette index {indices.most_common(1)[0][0]} in different colours, so either "
            "may be the class; give each class its color in a class file, or save the masks as grey ids"
        )

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from seg_core.cli import options
from seg_core.support.atomic import atomic_path
from seg_core.support.errors import SegError
from seg_core.support.files import refuse_overwrite

if TYPE_CHECKING:
    from seg_core.model.folder import Model
    from seg_core.model.label_sets import LabelSet
    from seg_core.model.normalisation import Normalisation

EPILOG = """\b
Examples:
  seg import yolo26n-sem.onnx --out models/yolo
  seg import net.onnx --classes cityscapes --normalise imagenet --size 1024x512 --out models/theirs
  seg import sanet_s.pt --out models/sanet
"""


def _normalisation(name: str | None, mean: Any, std: Any, assume: Callable[[str], None]) -> Normalisation | None:
    from seg_core.importing.preprocessing import (
        NAMED_NORMALISATIONS,
        has_reversed_imagenet_mean,
        scale_is_unknown,
        stated_normalisation,
    )

    if name and (mean or std):
        raise SegError("--normalise is short for --mean and --std; give either it or them")
    if bool(mean) != bool(std):
        raise SegError("--mean and --std go together; give both, or --normalise")
    if not mean:
        return NAMED_NORMALISATIONS[name] if name else None
    normalisation = stated_normalisation(mean, std)
    if scale_is_unknown(mean, std):
        assume("the network takes pixels in 0..1; if it takes 0..255, give --normalise none")
    if has_reversed_imagenet_mean(normalisation):
        assume("--mean and --std are in RGB order; this mean looks like BGR, for which reverse both and give --bgr")
    return normalisation


def _load_classes(name_or_file: str) -> LabelSet:
    """A network's classes go by their order. Ids that put them in another order would be ignored."""
    from seg_core.model.class_file import load_label_set

    label_set = load_label_set(name_or_file)
    in_order = list(range(len(label_set.names)))
    by_id = [label_set.class_of_id.get(index, -1) for index in in_order]
    if by_id != in_order and sorted(by_id) == in_order:
        raise SegError(
            f"{name_or_file} lists its classes in another order than their ids; "
            "list them in the order of the network's outputs, without ids"
        )
    return label_set


def _describe(model: Model, out: Path) -> None:
    info = model.info
    fitting = "in the camera's shape"
    if info.fixed_size:
        fitting = "letterboxed" if info.letterbox else "stretched to fit"
    mean, std = (" ".join(f"{value:.4g}" for value in values) for values in (info.mean, info.std))
    click.echo(f"Wrote {out}: {info.network} at {info.input_size}, {fitting}; mean {mean}, deviation {std}")
    click.echo(f"Classes: {', '.join(model.class_names)}")
    if "licence" in info.provenance:
        click.echo(f"Licence: {info.provenance['licence']}")


@click.command("import", epilog=EPILOG)
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--out", required=True, type=options.PATH, help="The model folder to make; it must be new or empty.")
@options.classes
@click.option("--size", metavar="WxH", help="The input size that the model was trained for.")
@click.option(
    "--normalise",
    type=click.Choice(["imagenet", "unit", "none"]),
    help="ONNX: the input is ImageNet-normalised, in 0..1 (unit) or in 0..255 (none).",
)
@click.option(
    "--mean", nargs=3, type=float, metavar="R G B", help="ONNX: the input's mean, on a scale of 0..1 or 0..255."
)
@click.option("--std", nargs=3, type=float, metavar="R G B", help="ONNX: its standard deviation, on the same scale.")
@click.option("--bgr", is_flag=True, help="ONNX: the network takes its channels as BGR.")
@click.option("--output", metavar="NAME", help="ONNX: the output that holds the mask, if there are several.")
@click.option(
    "--scores",
    type=click.Choice(["logits", "probabilities", "0-255"]),
    help="ONNX: what an output of one channel holds, if it does not end in a sigmoid or a threshold.",
)
@click.option("--align-corners", is_flag=True, help="ONNX: upsample the logits with align_corners=True.")
@click.option(
    "--letterbox/--no-letterbox",
    default=None,
    help="ONNX: run at one size, and pad frames rather than stretch them.  [default: for fixed-size Ultralytics]",
)
def command(file: Path, out: Path, classes: str | None, size: str | None, **onnx: Any) -> None:
    """Make a model folder from an ONNX file, or from a checkpoint of the SANet authors."""
    from seg_core.media.sizes import parse_size

    is_onnx = file.suffix.lower() == ".onnx"
    input_size = parse_size(size) if size else None
    if not is_onnx and (given := [name for name, value in onnx.items() if value]):
        raise SegError(f"--{given[0].replace('_', '-')} is for ONNX; a checkpoint keeps its authors' own settings")
    refuse_overwrite([out], None)
    label_set = _load_classes(classes) if classes else None
    assumptions: list[str] = []
    model: Model | None
    with atomic_path(out.resolve()) as folder:
        if is_onnx:
            from seg_core.importing.foreign_onnx import ImportOptions, import_onnx

            normalisation = _normalisation(onnx.pop("normalise"), onnx.pop("mean"), onnx.pop("std"), assumptions.append)
            import_options = ImportOptions(label_set, input_size, normalisation, **onnx)
            model = import_onnx(file, folder, import_options, assumptions.append)
        else:
            from seg_core.importing.sanet_checkpoint import import_checkpoint

            model = import_checkpoint(file, folder, label_set, input_size, assumptions.append)
    if model is None:
        click.echo(f"{file} holds ImageNet weights, not a segmentation model; train with start_from={out}")
        return
    _describe(model, out)
    for assumption in assumptions:
        click.echo(f"Assumed: {assumption}")

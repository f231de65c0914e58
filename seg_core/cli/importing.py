from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from seg_core.cli import options
from seg_core.support.atomic import atomic_path
from seg_core.support.errors import SegError
from seg_core.support.files import refuse_overwrite

if TYPE_CHECKING:
    from seg_core.media.sizes import Size
    from seg_core.model.folder import Model
    from seg_core.model.normalisation import Normalisation

EPILOG = """\b
Examples:
  seg import yolo26n-sem.onnx --out models/yolo
  seg import net.onnx --classes cityscapes --normalise imagenet --size 1024x512 --out models/theirs
  seg import sanet_s.pt --out models/sanet
"""


def _normalisation(name: str | None, mean: Any, std: Any) -> Normalisation | None:
    from seg_core.importing.preprocessing import NAMED_NORMALISATIONS, stated_normalisation

    if name and (mean or std):
        raise SegError("--normalise is short for --mean and --std; give either it or them")
    if bool(mean) != bool(std):
        raise SegError("--mean and --std go together; give both, or --normalise")
    if mean:
        return stated_normalisation(mean, std)
    return NAMED_NORMALISATIONS[name] if name else None


def _import_onnx(file: Path, folder: Path, classes: str | None, size: Size | None, onnx: dict[str, Any]) -> Model:
    from seg_core.importing.foreign_onnx import Choices, import_onnx
    from seg_core.model.class_file import load_label_set

    normalisation = _normalisation(onnx.pop("normalise"), onnx.pop("mean"), onnx.pop("std"))
    label_set = load_label_set(classes) if classes else None
    return import_onnx(file, folder, Choices(label_set, size, normalisation, **onnx))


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
    help="ONNX: it takes RGB with ImageNet's mean and deviation, in 0..1, or in 0..255.",
)
@click.option("--mean", nargs=3, type=float, metavar="R G B", help="ONNX: subtracted from RGB in 0..1, or in 0..255.")
@click.option("--std", nargs=3, type=float, metavar="R G B", help="ONNX: divides the result.")
@click.option("--bgr", is_flag=True, help="ONNX: the network takes its channels as BGR.")
@click.option("--output", metavar="NAME", help="ONNX: the output that holds the mask, where several could.")
@click.option("--align-corners", is_flag=True, help="ONNX: enlarge the logits with corners aligned.")
@click.option(
    "--letterbox/--no-letterbox",
    default=None,
    help="ONNX: run at one size, and pad frames to it.  [default: for Ultralytics' models of fixed size]",
)
def command(file: Path, out: Path, classes: str | None, size: str | None, **onnx: Any) -> None:
    """Make a model folder of anyone's ONNX, or of a SANet authors' checkpoint."""
    from seg_core.media.sizes import parse_size

    is_onnx = file.suffix.lower() == ".onnx"
    input_size = parse_size(size) if size else None
    if not is_onnx and (given := [name for name, value in onnx.items() if value]):
        raise SegError(f"--{given[0].replace('_', '-')} is for ONNX; a checkpoint keeps its authors' own settings")
    refuse_overwrite([out], None)
    model: Model | None
    with atomic_path(out.resolve()) as folder:
        if is_onnx:
            model = _import_onnx(file, folder, classes, input_size, onnx)
        else:
            from seg_core.importing.sanet_checkpoint import import_checkpoint

            model = import_checkpoint(file, folder, classes, input_size)
    if model is None:
        click.echo(f"{file} holds ImageNet weights, which label nothing yet; train with start_from={out}")
    else:
        _describe(model, out)

"""Makes a model folder from a third party's ONNX segmentation model."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from seg_core.export.folder import write_graphs
from seg_core.importing.cross_check import compare_with_onnx_runtime, trial_batches
from seg_core.importing.graph_editor import GraphEditor
from seg_core.importing.image_input import ImageInput, adapt_input, find_image_input
from seg_core.importing.logits import LogitsConverter
from seg_core.importing.metadata import OnnxMetadata
from seg_core.importing.outputs import choose_output, mask_layout
from seg_core.importing.preprocessing import NAMED_NORMALISATIONS, has_reversed_imagenet_mean
from seg_core.media.sizes import Size
from seg_core.model.folder import DEFAULT_SIZE_MULTIPLE, FOREIGN_NETWORK, Model, ModelInfo, classes_of
from seg_core.model.label_sets import LabelSet
from seg_core.model.normalisation import Normalisation
from seg_core.runtime.graph.onnx_edits import with_fixed_size
from seg_core.support.atomic import write_atomically
from seg_core.support.errors import SegError
from seg_core.support.settings import validate

# A convolutional network is most accurate at multiples of its stride. 14 is a vision transformer's patch size.
SIZE_MULTIPLES = (32, 64, 128, 14)


class ImportOptions(NamedTuple):
    """The command's options, which override the file's metadata."""

    label_set: LabelSet | None = None
    size: Size | None = None
    normalisation: Normalisation | None = None
    output: str | None = None
    scores: str | None = None
    bgr: bool = False
    align_corners: bool = False
    letterbox: bool | None = None


def _label_set(metadata: OnnxMetadata, options: ImportOptions) -> LabelSet:
    label_set = options.label_set or metadata.label_set()
    if label_set is None:
        raise SegError(f"{metadata.path} does not name its classes; give --classes")
    return label_set


def _size(metadata: OnnxMetadata, options: ImportOptions, image: ImageInput) -> Size:
    if image.fixed_size and options.size not in (None, image.fixed_size):
        raise SegError(f"{metadata.path} runs only at {image.fixed_size}")
    size = image.fixed_size or options.size or metadata.size()
    if size is None:
        raise SegError(f"{metadata.path} takes any size; give the one it was trained for with --size")
    return size


def _normalisation(metadata: OnnxMetadata, options: ImportOptions, image: ImageInput, bgr: bool) -> Normalisation:
    normalisation = options.normalisation
    if normalisation is None and image.takes_bytes:
        normalisation = NAMED_NORMALISATIONS["none"]
    if normalisation is None:
        normalisation = metadata.normalisation(bgr)
        if normalisation and not bgr and has_reversed_imagenet_mean(normalisation):
            raise SegError(
                f"{metadata.path} has ImageNet's mean in BGR order; give --bgr, or --mean and --std if it takes RGB"
            )
    if normalisation is None:
        raise SegError(
            f"{metadata.path} does not say how its input is normalised; give --normalise imagenet, "
            "unit (0..1) or none (0..255), or --mean and --std, as it was trained"
        )
    if not image.can_hold(normalisation):
        raise SegError(
            f"{metadata.path} takes integers, which cannot hold pixels that are normalised in this way; "
            "give --normalise none, or for int8 --mean 128 128 128 --std 1 1 1"
        )
    return normalisation


def _changed(model: Model, **changes: Any) -> Model:
    return Model(model.folder, model.info.model_copy(update=changes))


def _probe_size(size: Size, multiple: int) -> Size:
    """Another aspect ratio, in odd multiples, so that a network that needs a larger multiple fails on it."""
    across = (round(1.2 * size.width / multiple) + 1) | 1
    down = round(0.8 * size.height / multiple) | 1
    return Size(across * multiple, max(down, 3) * multiple)


def _size_multiple(editor: GraphEditor, model: Model) -> int | None:
    """None if the input is declared dynamic but the graph runs at one size only, as traced graphs often do."""
    output = editor.graph.output[0].name
    trained = model.info.input_size
    # Multiples that divide the trained size are tried first, since they leave that size unchanged.
    dividing = [multiple for multiple in SIZE_MULTIPLES if not (trained.width % multiple or trained.height % multiple)]
    for multiple in dict.fromkeys([*dividing, DEFAULT_SIZE_MULTIPLE, *SIZE_MULTIPLES]):
        size = _probe_size(trained, multiple)
        with suppress(SegError):
            (run,) = editor.run(trial_batches(model, size)[:1], [output])
            if mask_layout(run[output], size, len(model.info.classes)):
                return multiple
    return None


def _write(editor: GraphEditor, model: Model) -> None:
    if model.info.fixed_size:
        with_fixed_size(editor.model, model.info.input_size)
    write_atomically(model.onnx_path("fp32"), editor.model.SerializeToString())
    write_graphs(model, ["fp16"])
    model.save_info()


def _describe_model(metadata: OnnxMetadata, options: ImportOptions, image: ImageInput, bgr: bool) -> ModelInfo:
    """What is known before the graph has been run."""
    classes = classes_of(_label_set(metadata, options))
    size = _size(metadata, options, image)
    normalisation = _normalisation(metadata, options, image, bgr)
    provenance = {"imported_from": metadata.path.name}
    if "license" in metadata.properties:
        provenance["licence"] = metadata.properties["license"]
    values = {"network": FOREIGN_NETWORK, "classes": classes, "input_size": size, "provenance": provenance}
    return validate(ModelInfo, values | normalisation._asdict(), metadata.path)


def import_onnx(path: Path, folder: Path, options: ImportOptions, assume: Callable[[str], None]) -> Model:
    """`assume` is told of each choice that neither the file nor the options settle."""
    editor = GraphEditor(path)
    metadata = OnnxMetadata(path, {entry.key: entry.value for entry in editor.model.metadata_props})
    metadata.check_task()
    image = find_image_input(editor)
    bgr = options.bgr or metadata.is_bgr()
    model = Model(folder, _describe_model(metadata, options, image, bgr))
    size = model.info.input_size
    if not (bgr or metadata.is_ultralytics):
        assume("the network takes RGB; if it takes BGR, give --bgr")

    adapt_input(editor, image, bgr)
    batches = trial_batches(model, size)
    (outputs,) = editor.run(batches[:1], [output.name for output in editor.graph.output])
    output = choose_output(path, outputs, options.output, size, len(model.class_names))
    if len(outputs) > 1 and not options.output:
        assume(f"the output {output.masks} holds the mask; if another does, give --output")
    converter = LogitsConverter(editor, model.class_names, batches, assume)
    logits = converter.end_graph(output, image.channels_last, options.scores)
    align_corners = options.align_corners or bool(logits.align_corners)
    if logits.is_coarse and logits.align_corners is None and not align_corners:
        assume("its logits were enlarged without align_corners in training; otherwise give --align-corners")
    model = _changed(model, align_corners=align_corners, scores_unclaimed=logits.has_unclaimed)

    multiple = None if image.fixed_size or options.letterbox else _size_multiple(editor, model)
    if multiple:
        model = _changed(model, size_multiple=multiple)
    else:
        letterbox = metadata.is_ultralytics if options.letterbox is None else options.letterbox
        model = _changed(model, fixed_size=True, letterbox=letterbox)
        if options.letterbox is None and not letterbox:
            assume("frames are stretched to its size; if it was trained on padded ones, give --letterbox")
    _write(editor, model)
    compare_with_onnx_runtime(editor, model, size)
    if multiple:
        compare_with_onnx_runtime(editor, model, _probe_size(size, multiple))
    return model

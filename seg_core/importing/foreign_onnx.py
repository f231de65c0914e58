"""Anyone's ONNX segmentation model, as a model folder."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from seg_core.export.folder import write_graphs
from seg_core.importing.comparison import compare_with_onnx_runtime, trial_batches
from seg_core.importing.description import Description
from seg_core.importing.graph_editor import GraphEditor
from seg_core.importing.image_input import ImageInput, adapt_input, find_image_input
from seg_core.importing.logits import end_in_logits
from seg_core.importing.outputs import choose_output, mask_layout
from seg_core.importing.preprocessing import NAMED_NORMALISATIONS
from seg_core.media.sizes import Size
from seg_core.model.folder import FOREIGN_NETWORK, USUAL_MULTIPLE, Model, ModelInfo, classes_of
from seg_core.model.label_sets import LabelSet
from seg_core.model.normalisation import Normalisation
from seg_core.runtime.graph.onnx_edits import with_fixed_size
from seg_core.support.atomic import write_atomically
from seg_core.support.errors import SegError
from seg_core.support.settings import validate

# Convolutional networks need their stride, and are worse off it even where they run. 14 is a transformer's patch.
SIZE_MULTIPLES = (32, 64, 128, 14)


class Choices(NamedTuple):
    """What the user has said. For the rest, the file must speak for itself."""

    label_set: LabelSet | None = None
    size: Size | None = None
    normalisation: Normalisation | None = None
    output: str | None = None
    bgr: bool = False
    align_corners: bool = False
    letterbox: bool | None = None


def _label_set(description: Description, choices: Choices) -> LabelSet:
    label_set = choices.label_set or description.label_set()
    if label_set is None:
        raise SegError(f"{description.path} does not name its classes; give --classes")
    return label_set


def _size(description: Description, choices: Choices, image: ImageInput) -> Size:
    if image.fixed_size and choices.size not in (None, image.fixed_size):
        raise SegError(f"{description.path} runs only at {image.fixed_size}")
    size = image.fixed_size or choices.size or description.size()
    if size is None:
        raise SegError(f"{description.path} takes any size; say with --size which one it was trained for")
    return size


def _normalisation(description: Description, choices: Choices, image: ImageInput) -> Normalisation:
    if image.takes_bytes:
        if choices.normalisation not in (None, NAMED_NORMALISATIONS["none"]):
            raise SegError(f"{description.path} takes bytes, which cannot hold normalised values; use --normalise none")
        return NAMED_NORMALISATIONS["none"]
    normalisation = choices.normalisation or description.normalisation()
    if normalisation is None:
        raise SegError(
            f"{description.path} does not say how its input is normalised; give --normalise imagenet, "
            "unit (0..1) or none (0..255), or --mean and --std, as it was trained"
        )
    return normalisation


def _changed(model: Model, **changes: Any) -> Model:
    return Model(model.folder, model.info.model_copy(update=changes))


def _other_shape(size: Size, multiple: int) -> Size:
    """Wider and lower, in odd multiples, so that a network which needs larger ones fails."""
    across = (round(1.2 * size.width / multiple) + 1) | 1
    down = round(0.8 * size.height / multiple) | 1
    return Size(across * multiple, max(down, 3) * multiple)


def _size_multiple(editor: GraphEditor, model: Model) -> int | None:
    """None for a graph that calls its sizes free but has one of them built in, as traced ones often do."""
    output = editor.graph.output[0].name
    trained = model.info.input_size
    # A multiple that the trained size has comes first, since it leaves that size as it is.
    dividing = [multiple for multiple in SIZE_MULTIPLES if not (trained.width % multiple or trained.height % multiple)]
    for multiple in dict.fromkeys([*dividing, USUAL_MULTIPLE, *SIZE_MULTIPLES]):
        size = _other_shape(trained, multiple)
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


def import_onnx(path: Path, folder: Path, choices: Choices) -> Model:
    editor = GraphEditor(path)
    description = Description(path, {entry.key: entry.value for entry in editor.model.metadata_props})
    description.check_task()
    image = find_image_input(editor)
    label_set = _label_set(description, choices)
    size = _size(description, choices, image)
    normalisation = _normalisation(description, choices, image)
    provenance = {"imported_from": path.name}
    if "license" in description.metadata:
        provenance["licence"] = description.metadata["license"]
    values = {
        "network": FOREIGN_NETWORK,
        "classes": classes_of(label_set),
        "mean": normalisation.mean,
        "std": normalisation.std,
        "input_size": size,
        "provenance": provenance,
    }
    model = Model(folder, validate(ModelInfo, values, path))

    adapt_input(editor, image, choices.bgr or description.is_bgr())
    batches = trial_batches(model, size)
    (outputs,) = editor.run(batches[:1], [output.name for output in editor.graph.output])
    chosen = choose_output(path, outputs, choices.output, size, len(label_set.names))
    ending = end_in_logits(editor, chosen, label_set.names, batches)
    model = _changed(model, align_corners=choices.align_corners or bool(ending.align_corners))
    model = _changed(model, scores_unclaimed=ending.has_unclaimed)

    multiple = None if image.fixed_size or choices.letterbox else _size_multiple(editor, model)
    if multiple:
        model = _changed(model, size_multiple=multiple)
    else:
        letterbox = description.is_ultralytics if choices.letterbox is None else choices.letterbox
        model = _changed(model, fixed_size=True, letterbox=letterbox)
    _write(editor, model)
    compare_with_onnx_runtime(editor, model, size)
    if multiple:
        compare_with_onnx_runtime(editor, model, _other_shape(size, multiple))
    return model

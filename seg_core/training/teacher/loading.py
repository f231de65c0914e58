"""Loading the teacher that a name, a folder or a file stands for."""

from __future__ import annotations

from pathlib import Path

from seg_core.media.sizes import Size
from seg_core.model.class_tree import ClassTree
from seg_core.model.folder import BUNDLED_MODEL, FOREIGN_NETWORK, INFO_FILE, LARGE, TEACHER_FILE, ModelInfo, load_model
from seg_core.networks.weights import load_network, read_weights
from seg_core.support.errors import SegError
from seg_core.support.settings import parse_yaml, validate
from seg_core.training.recipe import Machine, TeacherChoice
from seg_core.training.teacher.packing import metadata_of, packed_info, unpack
from seg_core.training.teacher.stored_head import StoredHead
from seg_core.training.teacher.teacher import NetworkTeacher, OnnxTeacher, Teacher

LARGE_DECODER = BUNDLED_MODEL / TEACHER_FILE
STORED_HEAD_KEY = "teacher"


def teacher_path(name_or_path: str) -> Path:
    """`large` teaches straight from its bundled decoder, so that it needs no `seg get`."""
    if name_or_path == LARGE and not (Path(LARGE) / INFO_FILE).is_file():
        return LARGE_DECODER
    if name_or_path.endswith(TEACHER_FILE):
        return Path(name_or_path).expanduser()
    return load_model(name_or_path).folder


def teacher_info(path: Path) -> ModelInfo | None:
    """None for the teacher of a format 2 folder, which has only its weights."""
    if path.is_dir():
        return load_model(path).info
    return None if STORED_HEAD_KEY in metadata_of(path) else packed_info(path)


def load_teacher(path: Path, classes: ClassTree, machine: Machine, input_size: Size | None = None) -> Teacher:
    """From a model folder or a teacher's file. `classes` are those of the model that keeps the file."""
    if path.is_dir():
        model = load_model(path)
        if model.info.network == FOREIGN_NETWORK:
            return OnnxTeacher(path)
        return NetworkTeacher(load_network(model), model.info, machine, input_size)
    metadata = metadata_of(path)
    if STORED_HEAD_KEY not in metadata:
        return NetworkTeacher(*unpack(path), machine, input_size)
    choice = validate(TeacherChoice, parse_yaml(metadata[STORED_HEAD_KEY], path), path)
    head = StoredHead(choice.backbone, choice.patches, classes, machine)
    try:
        head.load_state_dict(read_weights(path))
    except RuntimeError:
        raise SegError(f"{path} does not fit the model's classes; remove it to do without") from None
    return head

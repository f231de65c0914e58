"""The teacher of one run: the one that its recipe names, or one that the run trains first."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from seg_core.model.folder import TEACHER_FILE, Model
from seg_core.training.labelling.footage import labels_digest
from seg_core.training.labelling.store import LABELLED_FOLDER
from seg_core.training.recipe import Recipe
from seg_core.training.teacher.loading import load_teacher, teacher_path
from seg_core.training.teacher.own_recipe import own_teacher_recipe
from seg_core.training.teacher.teacher import Teacher

# Trains a teacher from its recipe and the data's folder, into a file.
TeacherTraining = Callable[[Recipe, Path, Path], None]


class RunTeacher:
    def __init__(self, recipe: Recipe, data: Path, model: Model, train_teacher: TeacherTraining) -> None:
        self._recipe = recipe
        self._data = data
        self._model = model
        self._train_teacher = train_teacher

    def _path(self) -> Path | None:
        choice = self._recipe.teacher
        if choice is None or not self._recipe.unlabelled:
            return None
        if choice.model:
            return teacher_path(choice.model)
        digest = labels_digest(self._recipe, self._data, self._model)
        return self._model.folder / LABELLED_FOLDER / f"teacher-{digest}.safetensors"

    def teacher(self) -> Teacher | None:
        """The one that the recipe names, or else one that is trained now."""
        choice = self._recipe.teacher
        path = self._path()
        if choice is None or path is None:
            return None
        classes = self._model.class_tree
        if not path.exists():
            self._train_teacher(own_teacher_recipe(self._recipe, choice, classes), self._data, path)
        return load_teacher(path, classes, self._recipe.machine, choice.input_size)

    def file_to_keep(self) -> Path | None:
        """For `seg adapt`: this run's teacher, or else that of the model which it started from, if the classes stay."""
        if path := self._path():
            packed = path / TEACHER_FILE if path.is_dir() else path
            if packed.is_file():
                return packed
        start = self._recipe.starting_model()
        if start and start.class_names == self._model.class_names and (start.folder / TEACHER_FILE).exists():
            return start.folder / TEACHER_FILE
        return None

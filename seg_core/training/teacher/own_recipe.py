"""The recipe of the teacher that a run trains for itself, on its own classes."""

from __future__ import annotations

from seg_core.media.sizes import Size, fit_pixel_count
from seg_core.model.class_tree import ClassTree
from seg_core.networks.sanet_large import PATCH_SIDE
from seg_core.training.augmenting.transforms import Augmentation
from seg_core.training.recipe import Loss, NetworkChoice, Optimiser, Recipe, TeacherChoice

# Two such crops cost the transformer as much as one frame.
CROPS_PER_EXAMPLE = 2
STARTING_MODEL_CONFIDENCE = 0.9


def size_of_patches(shape: Size, patches: int) -> Size:
    return fit_pixel_count(shape, Size(patches * PATCH_SIDE, PATCH_SIDE), PATCH_SIDE)


def own_teacher_recipe(student: Recipe, choice: TeacherChoice, classes: ClassTree) -> Recipe:
    """It learns from the data sets, or without any from what the starting model is sure of in the footage."""
    patches = choice.patches
    augment = Augmentation(
        crop=size_of_patches(Size(3, 2), max(patches // CROPS_PER_EXAMPLE, 1)),
        scale=(0.8, 1.25),
        color=0.2,
        rare_crops=student.augment.rare_crops,
        obstacles=student.augment.obstacles,
        covers=student.augment.covers,
        night=0.3 if "sky" in classes.names else 0,
        distinct_crops=CROPS_PER_EXAMPLE * choice.examples,
    )
    data = [source.model_copy(update={"val": None}) for source in student.data if source.train]
    if data:
        teacher = None
        footage = [
            source.model_copy(update={"frames": min(choice.second_round, source.frames)})
            for source in student.unlabelled
            if choice.second_round and source.is_annotated
        ]
    else:
        teacher = TeacherChoice(model=student.start_from, confidence=STARTING_MODEL_CONFIDENCE)
        footage = student.unlabelled
    return Recipe(
        network=NetworkChoice(name="sanet-large", options={"encoder": choice.backbone}, pretrained=True),
        classes=student.classes,
        data=data,
        unlabelled=footage,
        teacher=teacher,
        input_size=size_of_patches(Size(16, 9), patches),
        augment=augment,
        loss=Loss(overlap=0.7, stride=2),
        optimiser=Optimiser(learning_rate=3e-3, encoder_learning_rate=1e-3, warmup_steps=choice.steps // 20),
        steps=choice.steps,
        machine=student.machine.model_copy(update={"devices": 1, "nodes": 1}),
    )

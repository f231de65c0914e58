"""What a model folder says about its making: the recipe, without the maker's paths, and the terms that it inherits."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from torch import nn

from seg_core.model.folder import ModelInfo, load_model
from seg_core.support.settings import validate
from seg_core.training.recipe import Recipe, Terms
from seg_core.training.teacher.loading import teacher_info, teacher_path

NON_COMMERCIAL_LAYOUTS = {"camvid": "CamVid", "cityscapes": "Cityscapes"}
IMAGENET_TAGS = ("in1k", "in12k", "in21k", "in22k")


def _forbids_commerce(licence: str) -> bool:
    return any(mark in licence.lower() for mark in ("non-commercial", "noncommercial", "-nc", " nc"))


def _terms_of_model(info: ModelInfo, role: str) -> list[Terms]:
    """Imported models state a licence, and those of format 1 and 2 at most a description."""
    if "terms" in info.provenance:
        return [validate(Terms, terms, role) for terms in info.provenance["terms"]]
    stated = str(info.provenance.get("licence", ""))
    if not stated and _forbids_commerce(info.description):
        stated = "non-commercial, as its data is"
    return [Terms(of=role, terms=stated, non_commercial=_forbids_commerce(stated))] if stated else []


def _terms_of_encoders(network: nn.Module) -> list[Terms]:
    terms = []
    for module in network.modules():
        if weights := getattr(module, "pretrained_cfg", None):
            tag = weights.get("tag") or ""
            licence = weights.get("license") or "no stated licence"
            terms.append(
                Terms(of=f"{weights['architecture']}.{tag}", terms=licence, non_commercial=_forbids_commerce(licence))
            )
            if any(mark in tag for mark in IMAGENET_TAGS):
                terms.append(Terms(of="ImageNet", terms="non-commercial research", non_commercial=True))
    return terms


def inherited_terms(recipe: Recipe, network: nn.Module) -> list[Terms]:
    """Of the data, the pretrained encoders, the starting model and the teacher, as far as they are known."""
    terms = list(recipe.terms)
    for source in recipe.data:
        if source.train and (name := NON_COMMERCIAL_LAYOUTS.get(source.layout.partition("-")[0])):
            terms.append(Terms(of=name, terms="non-commercial", non_commercial=True))
    if recipe.network.pretrained:
        terms += _terms_of_encoders(network)
    if start := recipe.starting_model():
        terms += _terms_of_model(start.info, "the starting model")
    if recipe.guide:
        terms += _terms_of_model(load_model(recipe.guide.model).info, "the guide")
    if recipe.unlabelled and recipe.teacher and recipe.teacher.model:
        teacher = teacher_info(teacher_path(recipe.teacher.model))
        terms += _terms_of_model(teacher, "the teacher") if teacher else []
    return list(dict.fromkeys(terms))


def provenance_of(recipe: Recipe, terms: list[Terms]) -> dict[str, Any]:
    """Paths are cut to their last part, and footage is not named at all."""
    footage = {"__all__": {"source", "topic", "mask", "boxes", "hints"}}
    left_out: Any = {"machine": True, "description": True, "terms": True, "unlabelled": footage}
    values = recipe.model_dump(mode="json", exclude=left_out)
    for settings in (values, values["teacher"] or {}, values["guide"] or {}, *values["data"]):
        for key in ("start_from", "classes", "model", "root"):
            if isinstance(settings.get(key), str):
                settings[key] = Path(settings[key]).name or "."
    return {"recipe": values, "terms": [one.model_dump() for one in terms]}

"""The bias that `export.class_bias` left in a starting model's logits."""

from __future__ import annotations

from pydantic import AliasPath, ConfigDict, Field, FiniteFloat

from seg_core.model.class_mapping import nearest_equivalent
from seg_core.model.class_tree import ClassTree
from seg_core.model.folder import INFO_FILE, Model
from seg_core.support.settings import Settings, validate


class _Provenance(Settings):
    model_config = ConfigDict(extra="ignore")

    class_bias: dict[str, FiniteFloat] = Field({}, validation_alias=AliasPath("recipe", "export", "class_bias"))


def inherited_class_bias(start: Model, classes: ClassTree) -> dict[str, float]:
    """For each of `classes`, that of the class which it starts as. Empty if the model has no bias."""
    recorded = validate(_Provenance, start.info.provenance, str(start.folder / INFO_FILE)).class_bias
    bias = {}
    for name in classes.names if recorded else ():
        twin = nearest_equivalent(name, classes, start.class_tree)
        bias[name] = start.class_tree.inherited(twin, recorded, 0.0) if twin else 0.0
    return bias

"""Classes, of which some are kinds of others: a truck is a kind of car."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from seg_core.support.errors import SegError


@dataclass(frozen=True)
class ClassTree:
    """A class's id is its index in `names`. `parents` maps a child's name to its parent's."""

    names: tuple[str, ...]
    parents: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for child, parent in self.parents.items():
            if parent not in self.names:
                raise SegError(
                    f"the parent of '{child}' is '{parent}', which is no class; "
                    f"remove it, or choose from {', '.join(self.names)}"
                )
        for child in self.parents:
            self.lineage(child)  # It raises for a cycle.

    def inherited(self, name: str, values: dict[str, float], default: float) -> float:
        """A class without a value of its own has its parent's."""
        return next((values[ancestor] for ancestor in self.lineage(name) if ancestor in values), default)

    def lineage(self, name: str) -> list[str]:
        """The class, its parent, that one's parent, and so on."""
        lineage = [name]
        while lineage[-1] in self.parents:
            parent = self.parents[lineage[-1]]
            if parent in lineage:
                raise SegError(f"the class '{parent}' is its own ancestor; remove one of the parents")
            lineage.append(parent)
        return lineage

    def ids(self, names: Iterable[str]) -> list[int]:
        """The ids of these classes and of all their descendants."""
        wanted = list(names)
        for name in wanted:
            if name not in self.names:
                raise SegError(f"'{name}' is not one of the model's classes, {', '.join(self.names)}")
        return [index for index, name in enumerate(self.names) if set(self.lineage(name)).intersection(wanted)]

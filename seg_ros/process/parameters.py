"""Declaring parameters from a table, and refusing bad values with the reason."""

from __future__ import annotations

import difflib
from array import array
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from seg_core.support.errors import SegError, describe

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", list: "a list of names"}


class Setting(NamedTuple):
    default: Any
    description: str
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()
    changes: Literal["never", "unconfigured", "live"] = "never"
    numbers: bool = False  # Text that may also be given as a list of whole numbers.

    def complaint(self, value: Any) -> str | None:
        if self.numbers and isinstance(value, (list, array)) and all(type(item) is int for item in value):
            return None
        kind = type(self.default)
        accepted = (int, float) if kind is float else (kind,)
        if type(value) not in accepted or (kind is list and not all(isinstance(item, str) for item in value)):
            return f"must be {_KINDS[kind]}, not {value!r}"
        if self.limits and not self.limits[0] <= value <= self.limits[1]:
            return f"must be from {self.limits[0]:g} to {self.limits[1]:g}, not {value:g}"
        if self.choices and value not in self.choices:
            return f"must be one of {', '.join(self.choices)}, not {value!r}"
        return None

    def descriptor(self) -> ParameterDescriptor:
        # Dynamic typing, or rclpy would refuse `1` where it wants `1.0`.
        descriptor = ParameterDescriptor(
            description=self.description,
            additional_constraints=" | ".join(self.choices),
            read_only=self.changes == "never",
            dynamic_typing=True,
        )
        if self.limits and isinstance(self.default, float):
            low, high = map(float, self.limits)
            descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
        elif self.limits:
            descriptor.integer_range = [IntegerRange(from_value=self.limits[0], to_value=self.limits[1])]
        return descriptor


def _part_name(part: str, name: str) -> str:
    return f"{part.replace('/', '.')}.{name}"


class Parameters:
    def __init__(
        self,
        node: Node,
        table: Mapping[str, Setting],
        is_configured: Callable[[], bool] = lambda: True,
        for_parts: Mapping[str, Setting] | None = None,
    ) -> None:
        """Those `for_parts` may also be given to one part of the node, as PART.NAME."""
        self._node = node
        self._table = dict(table)
        self._is_configured = is_configured
        self._for_parts = for_parts or {}
        self._before_change: dict[str, Callable[[Any], None]] = {}
        for name, given in node._parameter_overrides.items():
            self._check_override(name, given.value)
        for name, setting in table.items():
            node.declare_parameter(name, setting.default, setting.descriptor())
        node.add_on_set_parameters_callback(self._on_set)

    def __getitem__(self, name: str) -> Any:
        value = self._node.get_parameter(name).value
        default = self._table[name].default
        if isinstance(default, list):
            return [item for item in value or () if item]
        if isinstance(value, (list, array)):
            return ",".join(map(str, value))
        return type(default)(value)

    def declare_parts(self, parts: Sequence[str]) -> None:
        """Each is unset, and so takes the node's value, unless it was given one."""
        names = {_part_name(part, name): setting for part in parts if part for name, setting in self._for_parts.items()}
        for name in self._node._parameter_overrides:
            if self._setting_of_a_part(name) and name not in names:
                raise SegError(f"parameter {name} is for '{name.rpartition('.')[0]}', which is not one of the cameras")
        for name, setting in names.items():
            if name not in self._table:
                self._node.declare_parameter(name, None, setting.descriptor())
                self._table[name] = setting

    def of_part(self, part: str, name: str) -> Any:
        own = _part_name(part, name)
        return self[own if own in self._table and self._node.get_parameter(own).value is not None else name]

    def before_change(self, name: str, act: Callable[[Any], None]) -> None:
        """`act` gets the new value, and raises to refuse it."""
        self._before_change[name] = act

    def put_back(self, name: str, value: Any) -> None:
        """Undoes a change that turned out badly, without acting on that."""
        act = self._before_change.pop(name)
        self._node.set_parameters([Parameter(name, value=value)])
        self._before_change[name] = act

    def _setting_of_a_part(self, name: str) -> Setting | None:
        part, _, own = name.rpartition(".")
        return self._for_parts.get(own) if part else None

    def set_read_only(self, name: str, value: Any, description: str) -> None:
        """A parameter that only the node sets."""
        # rclpy has no way to replace a read-only parameter, which loading another model calls for.
        self._node._parameters.pop(name, None)
        self._node._descriptors.pop(name, None)
        descriptor = ParameterDescriptor(description=description, read_only=True)
        self._node.declare_parameter(name, value, descriptor, ignore_override=True)

    def _check_override(self, name: str, value: Any) -> None:
        if setting := self._table.get(name) or self._setting_of_a_part(name):
            if complaint := setting.complaint(value):
                raise SegError(f"parameter {name} {complaint}")
        elif not name.startswith(("qos_overrides.", "use_sim_time", "start_type_description", "class_")):
            part, dot, own = name.rpartition(".")
            if meant := difflib.get_close_matches(own, self._for_parts if part else self._table, 1, 0.8):
                raise SegError(f"unknown parameter {name}; did you mean {part}{dot}{meant[0]}?")
            # It may be another node's, from a file shared through a wildcard.
            self._node.get_logger().warning(f"ignoring the unknown parameter {name}")

    def _on_set(self, changed: list[Parameter]) -> SetParametersResult:
        for parameter in changed:
            if setting := self._table.get(parameter.name):
                complaint = setting.complaint(parameter.value)
                if setting.changes == "unconfigured" and self._is_configured():
                    complaint = complaint or "changes only while the node is unconfigured; deactivate and clean it up"
                if complaint:
                    return SetParametersResult(successful=False, reason=f"{parameter.name} {complaint}")
        for parameter in changed:
            if act := self._before_change.get(parameter.name):
                try:
                    act(parameter.value)
                except (SegError, OSError, ImportError) as error:
                    return SetParametersResult(successful=False, reason=f"{parameter.name}: {describe(error)}")
        return SetParametersResult(successful=True)

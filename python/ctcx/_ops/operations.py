"""The operations that native/ops/operations.cpp describes. description.h explains the fields."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ctcx import _core
from ctcx._ops.options import USERS, Options

Inputs = tuple[Any, ...]  # an operation's arrays in order, with None for one that is left out
Axis = tuple[tuple[str, int], ...]  # the least of some named sizes, each plus a constant

VERSION = "v1"  # part of every op name that a stored program can hold


@dataclass(frozen=True, eq=False)
class Operand:
    name: str
    element: Literal["logits", "real", "int32", "bool", "target"]
    axes: tuple[Axis, ...]
    optional: bool
    follows_time_major: bool
    contiguous: bool
    revision: int

    def laid_out(self, options: Options) -> tuple[Axis, ...]:
        """Its axes in the order that these options give them."""
        if self.follows_time_major and options.time_major:
            return (self.axes[1], self.axes[0], *self.axes[2:])
        return self.axes

    def axis_of(self, size: str, options: Options) -> int | None:
        """The place of the axis that is just this size, if it has one."""
        axes, axis = self.laid_out(options), ((size, 0),)
        return axes.index(axis) if axis in axes else None

    def batch_axis(self, options: Options) -> int:
        axis = self.axis_of("B", options)
        if axis is None:
            raise NotImplementedError(f"{self.name} has no batch axis to map or shard")
        return axis

    def is_flat(self, rank: int) -> bool:
        """Whether a target of this rank has its sequences end to end, and so no batch axis."""
        return self.element == "target" and rank < len(self.axes)


@dataclass(frozen=True, eq=False, repr=False)
class Operation:
    name: str
    inputs: tuple[Operand, ...]
    results: tuple[Operand, ...]
    differentiable: tuple[str, ...]
    stored: bool
    cpu_only: bool  # a GPU's arrays are copied there and back, which no CUDA graph can hold
    options: tuple[str, ...]  # those that its stored programs may hold, in the order of Options

    def __repr__(self) -> str:
        return self.name

    def named(self, inputs: Sequence[Any]) -> dict[str, Any]:
        return {operand.name: x for operand, x in zip(self.inputs, inputs, strict=True)}

    def ordered(self, named: Mapping[str, Any]) -> Inputs:
        return tuple([named.get(operand.name) for operand in self.inputs])


Run = Callable[[Operation, Inputs, Options], Sequence[Any]]


class Arguments(NamedTuple):
    """A user's arguments, as an operation takes them."""

    inputs: Inputs
    options: Options
    single: bool  # they came with no batch axis, so the results drop it


_operand = functools.cache(Operand)  # one object for each, so that operations share them


def _described(fields: dict[str, Any]) -> Operation:
    operands = {key: tuple(_operand(**x) for x in fields[key]) for key in ("inputs", "results")}
    options = [name for name, users in USERS.items() if not users or fields["name"] in users]
    return Operation(**{**fields, **operands}, options=tuple(options))


OPERATIONS = {fields["name"]: _described(fields) for fields in _core.operations}
STORED_OPERATIONS = tuple(operation for operation in OPERATIONS.values() if operation.stored)

LOSS = OPERATIONS["loss"]
FORWARD = OPERATIONS["forward"]
GRADIENT = OPERATIONS["gradient"]
# GRADIENT's own derivative. For each sequence, `product` is weight * Hessian @ direction, and `jvp`
# is the unweighted gradient's inner product with the direction.
HESSIAN_PRODUCT = OPERATIONS["curvature"]
POSTERIORS = OPERATIONS["posteriors"]
PRIORS = OPERATIONS["priors"]
FEASIBILITY = OPERATIONS["measure"]
HEAD_COLUMNS = OPERATIONS["head_columns"]
HEAD_CORRECTIONS = OPERATIONS["head_corrections"]
HEAD_GRADIENT = OPERATIONS["head_gradient"]
ALIGN = OPERATIONS["align"]
GREEDY = OPERATIONS["greedy"]
BEST_PATH = OPERATIONS["best_path"]
BEAM_DECODE = OPERATIONS["beam_decode"]
REDUCED_LOSS = OPERATIONS["reduced_loss"]
REDUCED_FORWARD = OPERATIONS["reduced_forward"]
REDUCED_GRADIENT = OPERATIONS["reduced_gradient"]
FORWARD_AND_GRADIENT = OPERATIONS["forward_and_gradient"]
REDUCED_FORWARD_AND_GRADIENT = OPERATIONS["reduced_forward_and_gradient"]
LOSSES_AND_GRADIENT = OPERATIONS["losses_and_gradient"]
REDUCED_LOSS_AND_GRADIENT = OPERATIONS["reduced_loss_and_gradient"]


def given_bits(inputs: Sequence[Any]) -> int:
    """How a compiled graph says which inputs it has: bit i is set unless input i is None."""
    return sum(1 << i for i, x in enumerate(inputs) if x is not None)


def check_derivatives(with_rules: Collection[Operation]) -> None:
    """An operation that has a derivative must never pass for a constant."""
    for operation in STORED_OPERATIONS:
        if bool(operation.differentiable) != (operation in with_rules):
            raise NotImplementedError(
                f"the rules and the description of {operation} disagree on whether it has a "
                "derivative"
            )

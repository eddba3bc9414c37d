"""MLX, tested with releases 0.31.0 and 0.32.5 on Linux.

A call evaluates its arguments at once, and runs on the CPU. MLX's memory is unified, so arrays from
its GPU need no move.

| Transform | Result |
|---|---|
| `grad`, `value_and_grad`, `vjp`, `jvp`, and any two of them | exact |
| `checkpoint` | exact, but MLX has no `jvp` of a checkpointed gradient |
| `compile` or `vmap` of the model, with the loss after it | exact |
| `compile` or `vmap` around the loss | `TypeError`, since MLX's graphs cannot call into Python |
| a third derivative | `NotImplementedError` |

`out` is assigned to, as by `out[:] = gradient`, and so saves no memory. That is because other
arrays may share its memory, or have yet to read it.

If a later release drops a private name that ctcx uses, the eager loss and its derivatives still
work, and the feature that needs the name says so.
"""

import copy
from collections.abc import Sequence
from typing import Any

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

from ctcx import _core
from ctcx._ops import REDUCED_LOSS, Arguments, Inputs, Operation, Options, Result
from ctcx.frontends._shared.arithmetic import Arithmetic
from ctcx.frontends._shared.capsules import capsule_of
from ctcx.frontends._shared.derivatives import Partial, run_and_attach
from ctcx.frontends._shared.forms import (
    dtype_name,
    foreign_targets,
    host_array,
    leaves,
    longest_on_host,
)
from ctcx.frontends._shared.frontend import Frontend
from ctcx.frontends._shared.memory import Memory, laid_out_like
from ctcx.frontends.mlx._private import evaluate, in_a_transform

__all__: list[str] = []


def _blank_array(shape: Sequence[int], dtype: mx.Dtype) -> mx.array:
    """Memory to write into. `mx.empty` would be a recipe, which a compiler may run again."""
    if dtype == mx.bfloat16:
        return _blank_array(shape, mx.uint16).view(dtype)
    return mx.array(np.zeros(shape, dtype_name(dtype)), dtype)


def _view_of(array: mx.array) -> NDArray[Any]:
    """The array's own memory, on any device, since MLX's is unified. bfloat16 comes as uint16."""
    if array.dtype == mx.bfloat16:
        array = array.view(mx.uint16)
        evaluate([array])
    return np.asarray(memoryview(array))  # type: ignore[arg-type]


class _Memory(Memory):
    def empty(self, result: Result, first_input: Any) -> mx.array:
        if result.element != "logits":
            name = result.type_name(dtype_name(first_input.dtype))
            return _blank_array(result.shape, getattr(mx, "bool_" if name == "bool" else name))
        view, dtype = _view_of(first_input), first_input.dtype
        return laid_out_like(view.shape, view.strides, lambda shape: _blank_array(shape, dtype))

    def as_operand(self, array: Any) -> Any:
        if not isinstance(array, mx.array):
            return capsule_of(array)
        buffer = _core.Buffer(capsule_of(_view_of(array)))
        return buffer.reinterpreted("bfloat16") if array.dtype == mx.bfloat16 else buffer

    def as_destination(self, name: str, destination: Any) -> _core.Buffer:
        if not isinstance(destination, mx.array):
            return super().as_destination(name, destination)
        evaluate([destination])
        return self.as_operand(destination)


class _Arithmetic(Arithmetic):
    xp = mx

    def constant(self, array: Any) -> Any:
        return mx.stop_gradient(array)

    def where(self, condition: Any, number: float, array: Any) -> Any:
        return mx.where(condition, number, array)

    def at_least_one(self, array: Any) -> Any:
        return mx.maximum(array, 1)

    def sum(self, array: Any, axes: tuple[int, ...] | None = None, dtype: Any = None) -> Any:
        return (array if dtype is None else array.astype(dtype)).sum(axes)


class _Frontend(Frontend):
    """Labels and lengths from elsewhere stay NumPy arrays."""

    math = _Arithmetic()

    def convert(self, name: str, value: Any, classes: int | None) -> Any:
        if isinstance(value, mx.array):
            return value
        evaluate(leaves(value))
        return foreign_targets(name, value, classes)

    def to_host(self, array: Any, classes: int | None) -> NDArray[Any]:
        evaluate([array])
        return host_array("labels", array, classes)

    def longest(self, label_lengths: Any) -> int | None:
        return longest_on_host(self.to_host(label_lengths, None))

    def in_memory(self, operation: Operation, inputs: Inputs) -> tuple[Memory, Inputs]:
        evaluate(inputs)
        return _Memory(), inputs

    def runs_eagerly(self, operation: Operation, inputs: Inputs) -> bool:
        return operation is not REDUCED_LOSS or not in_a_transform()

    def differentiable(
        self, operation: Operation, inputs: Inputs, options: Options
    ) -> Sequence[Any]:
        if operation is REDUCED_LOSS or not in_a_transform():
            return self.run(operation, inputs, options)
        # A copy shares the memory, and is spared when the user assigns to the logits later.
        named = operation.named((copy.copy(inputs[0]), *inputs[1:]))
        # MLX passes on tangents and cotangents in whichever type they were given.
        for name, like in ("weights", "saved"), ("direction", "logits"):
            if name in named:
                named[name] = named[name].astype(named[like].dtype)
        return run_and_attach(self, _with_rules, operation, operation.ordered(named), options)

    def loss_and_grad_into(
        self, operation: Operation, arguments: Arguments, out: Any, workspace: Any
    ) -> tuple[Any, Any]:
        if not isinstance(out, mx.array):
            return super().loss_and_grad_into(operation, arguments, out, workspace)
        # Other arrays may share the memory of `out`, or have yet to read it, so it is assigned to.
        gradient = _blank_array(out.shape, out.dtype)
        loss, out[:] = super().loss_and_grad_into(operation, arguments, gradient, workspace)
        return loss, out


def _with_rules(value: mx.array, partials: list[tuple[mx.array, Partial]]) -> mx.array:
    """Without the rules of both modes, MLX would give zeros for the other."""
    arrays, rules = zip(*partials, strict=True)

    def jvp(primals: Any, tangents: Sequence[mx.array | None]) -> mx.array:
        first, *rest = [x.jvp(t) for x, t in zip(rules, tangents, strict=True) if t is not None]
        return sum(rest, first)

    function = mx.custom_function(lambda _: value)
    function.vjp(lambda primals, cotangent, output: [rule.vjp(cotangent) for rule in rules])
    function.jvp(jvp)
    return function(list(arrays))  # type: ignore[return-value]


def _frontend_for(array: mx.array) -> Frontend:
    return _Frontend()

"""Paddle's static graphs, in which the core's operations are ops that call back into Python."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import paddle
from numpy.typing import NDArray

from ctcx._ops import (
    FORWARD,
    GRADIENT,
    Inputs,
    Operation,
    Options,
    derivative_options,
    results_of,
)
from ctcx.frontends._shared.forms import dtype_name, host_array, leaves
from ctcx.frontends._shared.frontend import Frontend
from ctcx.frontends._shared.label_lists import stacked
from ctcx.frontends.paddle._eager import EagerFrontend, PaddleArithmetic, empty_losses
from ctcx.frontends.paddle._private import PYTHON_OPS, STATIC_RULES, Value

_serial_numbers = itertools.count()  # Paddle tells these ops apart by name


class StaticFrontend(Frontend):
    """Labels and lengths from elsewhere stay NumPy arrays, which the op keeps."""

    math = PaddleArithmetic()

    def accept_logits(self, logits: Any) -> Value:
        return _in_graph(super().accept_logits(logits))

    def convert(self, name: str, value: Any, classes: int | None) -> Any:
        if isinstance(value, (paddle.Tensor, Value)):
            return _in_graph(value)
        classes = None if classes == -1 else classes
        if not any(isinstance(x, (paddle.Tensor, Value)) for x in leaves(value)):
            return host_array(name, value, classes)
        rows = [_in_graph(self.convert(name, item, classes)) for item in value]
        return stacked(self.math, name, rows, classes)

    def to_host(self, array: Any, classes: int | None) -> NDArray[Any]:
        if isinstance(array, Value):
            raise TypeError("validate reads values on the host, so call it outside a static graph")
        return array

    def run(self, operation: Operation, inputs: Inputs, options: Options) -> Sequence[Value]:
        return _appended(operation, inputs, options)

    def runs_eagerly(self, operation: Operation, inputs: Inputs) -> bool:
        return False

    def differentiable(
        self, operation: Operation, inputs: Inputs, options: Options
    ) -> Sequence[Value]:
        """Even under no_grad, since a graph that was traced there may be run again outside it."""
        if inputs[0].stop_gradient:
            return self.run(operation, inputs, options)
        if 0 in inputs[0].shape:
            return empty_losses(self, inputs, options)
        return _losses_with_gradient(inputs, options)

    def loss_and_grad_into(self, *_: Any) -> tuple[Any, Any]:
        raise TypeError("out= and workspace= need eager tensors; a static graph's are immutable")


def _in_graph(array: Any) -> Value:
    """A tensor that the function has captured is read anew on each run."""
    if isinstance(array, np.ndarray):
        floats = array.dtype.kind == "f" and array.size
        return paddle.to_tensor(array if floats else array.astype(np.int64))
    return array if isinstance(array, Value) else paddle.assign(array)


def _appended(operation: Operation, inputs: Inputs, options: Options) -> Sequence[Value]:
    """Adds the operation to the graph, with constant results."""
    register_op, meta_tensor = PYTHON_OPS.require("ctcx in a static graph")
    places = [i for i, x in enumerate(inputs) if isinstance(x, Value)]
    constants = [np.array(x) if isinstance(x, np.ndarray) else None for x in inputs]
    shapes = [x if x is None else [math.nan if n < 0 else n for n in x.shape] for x in inputs]
    leading_type = dtype_name(inputs[0].dtype)
    described = [
        meta_tensor(
            shape=[-1 if math.isnan(size) else int(size) for size in result.shape],
            dtype=getattr(paddle, result.type_name(leading_type)),
        )
        for result in results_of(operation, shapes, options, np.minimum)  # it keeps NaN unknown
    ]

    # Paddle wants a named parameter for each tensor, and a lone result by itself.
    def kernel(
        a: Any, b: Any = None, c: Any = None, d: Any = None, e: Any = None, f: Any = None
    ) -> Any:
        given = dict(zip(places, (a, b, c, d, e, f), strict=False))
        operands = tuple(given.get(i, constant) for i, constant in enumerate(constants))
        results = [x.contiguous() for x in EagerFrontend().run(operation, operands, options)]
        return tuple(results) if len(results) > 1 else results[0]

    def infer_meta(
        a: Any, b: Any = None, c: Any = None, d: Any = None, e: Any = None, f: Any = None
    ) -> Any:
        return tuple(described) if len(described) > 1 else described[0]

    results = register_op(
        kernel,
        name=f"ctcx_{next(_serial_numbers)}",  # with "_grad" in its name, an op is not found
        infer_meta=infer_meta,
        input_names=[operation.inputs[i].name for i in places],
        output_names=[result.name for result in operation.results],
    )(*[inputs[i] for i in places])
    return [_constant(result) for result in (results if len(described) > 1 else [results])]


def _constant(result: Value) -> Value:
    if 0 in result.shape:  # such an op cannot give an empty tensor
        return paddle.zeros([max(size, 0) for size in result.shape], result.dtype)
    result.stop_gradient = True
    return result


def _losses_with_gradient(inputs: Inputs, options: Options) -> Sequence[Value]:
    """Paddle differentiates a static graph only once."""
    logits, labels, *_ = inputs
    losses, label_lengths, saved = _appended(FORWARD, inputs, options)
    options = derivative_options(tuple(labels.shape), options)
    context = STATIC_RULES.require("a gradient in a static graph")[0]()

    def forward(logits: Value, saved: Value, losses: Value) -> Value:
        context.save_for_backward(logits, saved)
        return paddle.assign(losses)

    def backward(weights: Value) -> Any:
        return *_appended(GRADIENT, (*context.saved_tensor(), weights), options), None, None

    losses = paddle.static.nn.static_pylayer(forward, [logits, saved, losses], backward)
    losses.stop_gradient = False
    # Multiplying by ones that depend on the losses makes the backward pass depend on the forward
    # one. In a graph that holds both, it could otherwise run before its inputs are saved.
    ones = paddle.logical_or(paddle.isnan(losses), paddle.logical_not(paddle.isnan(losses)))
    return losses * ones.astype(losses.dtype), label_lengths

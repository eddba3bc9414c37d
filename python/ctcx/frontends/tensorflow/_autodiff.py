"""Gives TensorFlow the rules of _shared/derivatives.py, for the first and second derivatives."""

from functools import partial

import tensorflow as tf

from ctcx._ops import (
    FORWARD,
    GRADIENT,
    LOSS,
    REDUCED_FORWARD,
    Inputs,
    Operation,
    Options,
    Run,
    derivative_options,
)
from ctcx.frontends._shared.derivatives import cotangents, no_third_derivative
from ctcx.frontends.tensorflow._arithmetic import MATH, refilled, tensors_in
from ctcx.frontends.tensorflow._private import gradient_is_likely
from ctcx.frontends.tensorflow._rules import Tensors, with_derivative


def differentiable_loss(
    run: Run, operation: Operation, inputs: Inputs, options: Options
) -> Tensors:
    """LOSS, or eagerly REDUCED_LOSS. With no tape open, the saved tensor is made only if needed."""
    (logits, *targets), saving = inputs, FORWARD if operation is LOSS else REDUCED_FORWARD
    planned = derivative_options(targets[0].shape.as_list(), options._replace(reduction=0))
    likely = gradient_is_likely()
    loss, *others = run(saving if likely else operation, inputs, options)

    def rule(logits: tf.Tensor, *rest: tf.Tensor) -> Tensors:
        *kept, upstream = rest
        if not likely:
            kept = list(run(saving, (logits, *refilled(targets, kept)), options)[1:])
        weights = upstream if operation is LOSS else upstream / kept[0]  # by the divisors
        return _derivative(run, GRADIENT, (logits, kept[-1], weights), planned)

    kept = (others[1:] if operation is LOSS else others) if likely else tensors_in(targets)
    (loss,) = with_derivative([loss], [logits], kept, rule)
    return [loss, others[0]] if operation is LOSS else [loss]


def _derivative(run: Run, operation: Operation, inputs: Inputs, options: Options) -> Tensors:
    """GRADIENT or HESSIAN_PRODUCT, each with its own derivative."""
    logits, saved, weights, *direction = inputs
    results = run(operation, inputs, options)

    def rule(logits: tf.Tensor, weights: tf.Tensor, *rest: tf.Tensor) -> Tensors:
        saved, *upstream = rest[len(direction) :]
        point = logits, saved, weights
        made = cotangents(MATH, partial(_derivative, run), operation, point, options, *upstream)
        # The logits and weights stand in for their own cotangents. The values do not matter, since
        # a tape that follows them reaches `no_third_derivative` below.
        return [logits, weights, *made] if direction else made

    if direction:
        # Forward mode transposes this map, which is linear in the direction. A tape that also
        # follows the logits or the weights is after a third derivative.
        logits, weights = (
            with_derivative([x], [x], [], no_third_derivative)[0] for x in (logits, weights)
        )
    return with_derivative(results, [logits, weights, *direction], [saved], rule)

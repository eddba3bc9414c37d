"""The fused head in TensorFlow: one loop over chunks, with a rule for its gradients around it."""

import functools
from typing import Any

import tensorflow as tf

from ctcx._ops import Options, Run
from ctcx.frontends._shared.head import Head, made_with_the_loss, no_second_derivative, scaled
from ctcx.frontends._shared.head_sweeps import (
    Frames,
    Sums,
    chunk_frames,
    even_size,
    packed_chunks,
    traced_sweep,
    zero_sums,
)
from ctcx.frontends._shared.layer import Columns, Layer, Wanted
from ctcx.frontends.tensorflow import _routes as routes
from ctcx.frontends.tensorflow._arithmetic import MATH, refilled, tensors_in
from ctcx.frontends.tensorflow._private import is_watched
from ctcx.frontends.tensorflow._rules import Tensors, with_derivative


def _constants(structure: Any) -> Any:
    return refilled(structure, [tf.stop_gradient(x) for x in tensors_in(structure)])


def _sweep(on_gpu: bool, weight: Any, bias: Any, frames: Frames, wanted: Wanted) -> Sums:
    if tf.executing_eagerly():  # only a graph reuses a sum's memory for the next one
        fixed = [tf.TensorSpec.from_tensor(x) for x in tensors_in((weight, bias))]
        free = [tf.TensorSpec([None] * x.shape.rank, x.dtype) for x in frames]
        with tf.device(frames.hidden.device):
            return _graph_of_sweep(on_gpu, wanted, *fixed, *free)(
                *tensors_in((weight, bias, frames))
            )
    if frames.weights.shape.num_elements():
        return _constants(_loop(on_gpu, weight, bias, frames, wanted))

    # XLA compiles even a loop that never runs, and cannot gather from nothing.
    batch, length = tf.unstack(tf.shape(frames.weights))
    added = [[0, tf.maximum(1 - size, 0)] for size in (batch, length)]
    padded = Frames(*[tf.pad(x, added + [[0, 0]] * (x.shape.rank - 2)) for x in frames])
    corrections, gradients = _loop(on_gpu, weight, bias, padded, wanted)
    if wanted.hidden:
        by_hidden = gradients.hidden[:batch, :length]
        gradients = gradients._replace(hidden=tf.ensure_shape(by_hidden, frames.hidden.shape))
    return _constants(Sums(corrections[:batch, :length], gradients))


def _loop(on_gpu: bool, weight: Any, bias: Any, frames: Frames, wanted: Wanted) -> Sums:
    total, sums = tf.size(frames.weights), zero_sums(MATH, weight, bias, frames, wanted)
    size = even_size(total, chunk_frames(weight, on_gpu))
    chunks = packed_chunks(MATH, frames.weights, total, size)
    return traced_sweep(MATH, routes.run, chunks, weight, bias, frames, sums)


@functools.lru_cache
def _graph_of_sweep(on_gpu: bool, wanted: Wanted, *specs: tf.TensorSpec) -> Any:
    """One trace serves every batch."""

    def sweep(weight: tf.Tensor, *rest: tf.Tensor) -> Sums:
        bias = rest[0] if len(rest) > len(Frames._fields) else None
        return _sweep(on_gpu, weight, bias, Frames(*rest[-len(Frames._fields) :]), wanted)

    return tf.function(sweep, specs, autograph=False)


def _off_the_tapes(name: str, tensor: tf.Tensor) -> tf.Tensor:
    """An identity that no tape records, so that only the graph's own gradients pass through."""
    graph = tf.compat.v1.get_default_graph()
    return graph.create_op("Identity", [tensor], [tensor.dtype], name=name).outputs[0]


def head_loss(run: Run, layer: Layer, columns: Columns, options: Options) -> tf.Tensor:
    eager, device = tf.executing_eagerly(), layer.hidden.device
    on_gpu = not routes.is_cpu(device) if eager else bool(tf.config.get_visible_devices("GPU"))
    head = Head(MATH, run, functools.partial(_sweep, on_gpu), options)
    if layer.bias is not None:  # one of unknown size could be broadcast
        layer = layer._replace(bias=tf.ensure_shape(layer.bias, layer.weight.shape[:1]))
    watched = Wanted(*[x is not None and is_watched(x) for x in layer])
    unwatched = Wanted(*[x is not None and not w for x, w in zip(layer, watched, strict=True)])
    loss, made = head.loss(_constants(layer), columns, made_with_the_loss(watched, layer, options))

    def differentiable(value: tf.Tensor, layer: Layer, wanted: Wanted, made: Layer) -> tf.Tensor:
        """The value, with the loss's derivative in the wanted operands."""
        arguments = Layer(*[x if w else None for x, w in zip(layer, wanted, strict=True)])
        others = Layer(*[None if w else x for x, w in zip(layer, wanted, strict=True)])
        held = arguments, others, columns, made

        def rule(*operands: tf.Tensor) -> Tensors:
            own, rest, own_columns, own_made = refilled(held, operands[:-1])
            whole = Layer(*[y if x is None else x for x, y in zip(own, rest, strict=True)])
            values, upstream = _constants(whole), tf.stop_gradient(operands[-1])
            if tensors_in(own_made):
                gradients = scaled(MATH, _constants(own_made), upstream, like=values.hidden)
            else:
                gradients = head.gradients(values, own_columns, wanted, upstream)
            sources = tensors_in((whole, operands[-1]))
            return with_derivative(tensors_in(gradients), sources, [], no_second_derivative)

        return with_derivative([value], tensors_in(arguments), tensors_in(held[1:]), rule)[0]

    if not any(watched):
        return differentiable(loss, layer, unwatched, Layer())
    loss = differentiable(loss, layer, watched, made)
    if eager or not any(unwatched):
        return loss
    # A graph may later be asked for the gradient of an operand that no tape was watching. A zero is
    # added to the loss to carry that gradient. It is hidden from the open tapes, which would call
    # its rule, and TensorFlow runs every loop that a rule has built, even if its result is unused.
    zero = tf.zeros_like(tf.stop_gradient(loss))
    return loss + differentiable(zero, layer.mapped(_off_the_tapes), unwatched, Layer())

"""The fused head in JAX: one loop over chunks, with a reverse-mode rule around it."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ctcx._ops import Options, Run
from ctcx.frontends._shared.head import Head, made_with_the_loss, no_second_derivative, scaled
from ctcx.frontends._shared.head_sweeps import (
    Chunks,
    Frames,
    Sums,
    ceiling,
    chunk_frames,
    even_size,
    packed_chunks,
    traced_sweep,
    zero_sums,
)
from ctcx.frontends._shared.layer import Columns, Layer, Wanted
from ctcx.frontends.jax import _private
from ctcx.frontends.jax._arithmetic import MATH, is_traced
from ctcx.frontends.jax._primitives import varying_with


@dataclasses.dataclass(frozen=True)
class _Sweep:
    """A class and not a closure, so that equal ones share a compiled program."""

    run: Run
    on_gpu: bool
    packs: bool  # whether to gather the frames that count, which would undo a batch's sharding
    most_frames: int | None  # a bound on the number of frames that count, if the host has one

    def __call__(self, weight: Any, bias: Any, frames: Frames, wanted: Wanted) -> Sums:
        sums, (batch, length) = zero_sums(MATH, weight, bias, frames, wanted), frames.weights.shape
        if batch == 0 or length == 0:
            return sums
        total, size = batch * length, chunk_frames(weight, self.on_gpu)
        if not self.packs:
            total, size = length, jax.core.max_dim(size // batch, 1)
        if isinstance(total, int) and isinstance(size, int):
            size = even_size(total, size)
        chunks = Chunks(total, size, ceiling(total, size))
        if self.packs:
            chunks = packed_chunks(MATH, frames.weights, total, size)
        if self.most_frames is not None:
            chunks = chunks._replace(count=ceiling(min(self.most_frames, total), size))
        sums = jax.tree.map(lambda x: varying_with(x, frames), sums)
        return traced_sweep(MATH, self.run, chunks, weight, bias, frames, sums)


_loss = jax.jit(Head.loss, static_argnums=(0, 3))
_gradients = jax.jit(Head.gradients, static_argnums=(0, 3))
_scaled = jax.jit(lambda gradients, like, upstream: scaled(MATH, gradients, upstream, like))


@jax.custom_jvp
def _final(operands: Any) -> Any:
    """An identity that raises if it is differentiated, which guards against a second derivative."""
    return operands


_final.defjvp(no_second_derivative)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _differentiable(head: Head, layer: Layer, columns: Columns) -> Any:
    return _loss(head, layer, columns, Wanted())[0]


def _forward(head: Head, layer: Layer, columns: Columns) -> Any:
    wanted = Wanted(*[x is not None and x.perturbed for x in layer])
    layer, columns = jax.custom_derivatives.custom_vjp_primal_tree_values((layer, columns))
    layer = _final(layer)
    early = made_with_the_loss(wanted, layer, head.options)
    loss, gradients = _loss(head, layer, columns, early)
    if any(early):
        return loss, jax.tree_util.Partial(_scaled, gradients, jnp.zeros((), layer.hidden.dtype))
    return loss, jax.tree_util.Partial(_ProjectAgain(head, wanted), layer, columns)


@dataclasses.dataclass(frozen=True)
class _ProjectAgain:
    head: Head
    wanted: Wanted

    def __call__(self, layer: Layer, columns: Columns, upstream: Any) -> Layer:
        return _gradients(self.head, layer, columns, self.wanted, _final(upstream))


def _backward(head: Head, gradients_for: Any, upstream: Any) -> Any:
    if isinstance(upstream, jax.custom_derivatives.SymbolicZero):
        return None, None
    return gradients_for(upstream), None


_differentiable.defvjp(_forward, _backward, symbolic_zeros=True)


def _bounded(columns: Columns, lengths: Any) -> tuple[Columns, int]:
    """The columns with no frame past its length, and a bound on the frames that count.

    The bound is a whole number of eighths of the batch, since each value compiles its own program.
    """
    frames, lengths = columns.counted.shape[1], lengths.astype(np.float64).reshape(-1, 1)
    # A sequence with a bad length counts in every frame, so that its whole gradient is NaN.
    within = np.arange(frames) < np.where(lengths >= 0, lengths, frames)
    # A sequence with a bad label counts in every frame too. The host may not see its labels, so its
    # extra frames are masked, or they would take the places of other sequences' frames.
    counted = jnp.where(within, columns.counted, 0)
    eighth = max(ceiling(within.size, 8), 1)
    return columns._replace(counted=counted), ceiling(int(within.sum()), eighth) * eighth


def head_loss(run: Run, layer: Layer, columns: Columns, host_lengths: Any, options: Options) -> Any:
    """`host_lengths` are the input lengths as a NumPy array, or None if the host lacks them."""
    devices = jax.devices() if is_traced(layer.hidden) else list(layer.hidden.devices())
    on_gpu, alone = devices[0].platform != "cpu", len(devices) == 1
    sweep = _Sweep(run, on_gpu, packs=alone and not on_gpu, most_frames=None)
    # If a GPU counted the chunks, the host would wait for it before each one.
    if on_gpu and alone and host_lengths is not None and isinstance(columns.counted.size, int):
        columns, most_frames = _bounded(columns, host_lengths)
        sweep = _Sweep(run, on_gpu, packs=True, most_frames=most_frames)
    head = Head(MATH, run, sweep, options)

    def loss(layer: Layer, columns: Columns) -> Any:
        # Within shard_map, this makes JAX add up the gradient of a weight that devices share.
        operands = jax.tree.leaves((layer, columns))
        layer, columns = jax.tree.map(lambda x: varying_with(x, operands), (layer, columns))
        return _differentiable(head, layer, columns)

    sharding = jax.typeof(layer.hidden).sharding
    if not sharding.mesh.explicit_axes:
        return loss(layer, columns)
    # Explicit sharding would ask each gather and product how to lay out its result.
    spec = jax.sharding.PartitionSpec(*([] if options.reduction else sharding.spec[:1]))
    return _private.auto_axes()(loss, out_sharding=spec)(layer, columns)

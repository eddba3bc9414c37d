"""The core's operations as JAX primitives, with all their rules but the derivatives."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

from ctcx._ops import HESSIAN_PRODUCT, STORED_OPERATIONS, Inputs, Operation, Options
from ctcx.frontends.jax import _private
from ctcx.frontends.jax._lowering import Parameters, lower, result_types


class Op:
    """A primitive that runs an operation, and returns the results named in `kept`."""

    def __init__(self, name: str, operation: Operation, kept: Sequence[str]) -> None:
        self.operation = operation
        self.kept = [i for i, result in enumerate(operation.results) if result.name in kept]
        self.primitive = primitive = Primitive(f"ctcx_{name}")
        primitive.multiple_results = True
        primitive.def_impl(functools.partial(_private.run_eagerly, primitive))
        primitive.def_abstract_eval(self._describe)
        batching.primitive_batchers[primitive] = self._map
        for platform in ("cpu", "cuda"):
            mlir.register_lowering(primitive, self._lower, platform)

    def __call__(self, inputs: Inputs, options: Options, mapped: int = 0) -> list[Any]:
        pairs = zip(self.operation.inputs, inputs, strict=True)
        named = {operand: x for operand, x in pairs if x is not None}
        flat = any(operand.is_flat(x.ndim - mapped) for operand, x in named.items())
        first, *others = named.values()
        parameters = Parameters(self.operation, options, tuple(named), flat, mapped)
        return self._bind([varying_with(first, others), *others], parameters)

    def _bind(self, operands: Sequence[Any], parameters: Parameters) -> list[Any]:
        return list(self.primitive.bind(*operands, parameters=parameters))

    def _describe(self, *operands: Any, parameters: Parameters) -> list[Any]:
        results = result_types(parameters, operands)
        return [results[i] for i in self.kept]

    def _lower(self, context: Any, *operands: Any, parameters: Parameters) -> list[Any]:
        results = lower(context, operands, parameters)
        return [results[i] for i in self.kept]

    def _map(
        self, operands: Sequence[Any], axes: Sequence[int | None], *, parameters: Parameters
    ) -> tuple[list[Any], list[int]]:
        """The vmap rule: the mapped axis becomes one more batch axis."""
        stacks = {
            i: jnp.moveaxis(operands[i], axis, 0) for i, axis in enumerate(axes) if axis is not None
        }

        def on_slices(slices: dict[int, Any]) -> list[Any]:
            return self._bind([slices.get(i, x) for i, x in enumerate(operands)], parameters)

        # Flat labels cannot join a batch, and unmapped logits could only by being copied.
        if parameters.flat or (parameters.given[0].element == "logits" and 0 not in stacks):
            results = jax.lax.map(on_slices, stacks)
        else:
            size = next(iter(stacks.values())).shape[0]
            stacked = [
                stacks[i] if i in stacks else jax.lax.broadcast(x, (size,))
                for i, x in enumerate(operands)
            ]
            results = self._bind(stacked, parameters._replace(mapped=parameters.mapped + 1))
        return results, [0] * len(results)


def varying_with(first: Any, others: Sequence[Any]) -> Any:
    """The first operand, marked as varying over every mesh axis that one of the others varies over.

    Within shard_map, a primitive's results take their type from its first operand.
    """
    own, *theirs = [_private.varying_axes(jax.typeof(x)) for x in (first, *others)]
    missing = tuple(frozenset().union(*theirs) - own)
    if not missing:
        return first
    if hasattr(jax.lax, "pcast"):  # from JAX 0.8.2
        return jax.lax.pcast(first, missing, to="varying")
    return jax.lax.pvary(first, missing)  # type: ignore[attr-defined]


OPS = {
    x: Op(x.name, x, [result.name for result in x.results])
    for x in STORED_OPERATIONS
    if x is not HESSIAN_PRODUCT
}
# HESSIAN_PRODUCT's two results are separate primitives, because only the jvp has a derivative in
# the logits.
PRODUCT = Op("product", HESSIAN_PRODUCT, ["product"])
JVP = Op("jvp", HESSIAN_PRODUCT, ["jvp"])

"""An operation as XLA's custom call, which native/bindings/xla/handlers.h describes."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.export
import numpy as np
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo

from ctcx import _core
from ctcx._ops import Operand, Operation, Options, given_bits, results_of, stored_options
from ctcx.frontends.jax import _private

_GPU_PLATFORM = "cuda"


class Parameters(NamedTuple):
    """All that is static about one use of an operation."""

    operation: Operation
    options: Options
    given: tuple[Operand, ...]  # the inputs that are not left out
    flat: bool  # the labels are flat, so the batch cannot be divided or joined
    mapped: int = 0  # how many axes vmap has put in front of every operand

    def batch_axis(self, operand: Operand) -> int:
        return self.mapped + operand.batch_axis(self.options)

    def with_gaps(self, operands: Sequence[Any]) -> list[Any]:
        """A value for each given input, as one for every input, with None for the others."""
        given = dict(zip(self.given, operands, strict=True))
        return [given.get(operand) for operand in self.operation.inputs]


def register_handlers() -> None:
    # A handler that XLA refuses while JAX's backends start would take all of them down with it.
    jax.devices()
    try:
        jax.ffi.register_ffi_target(_core.xla_target, _core.xla_cpu_handler, "cpu")
        jax.ffi.register_ffi_target(_core.xla_target, _core.xla_cuda_handler, "CUDA")
        jax.ffi.register_ffi_target(_core.xla_planned_target, _core.xla_planned_handler, "CUDA")
    except jax.errors.JaxRuntimeError as error:
        raise RuntimeError(
            f"JAX {jax.__version__} does not accept the XLA handlers of ctcx {_core.version}. "
            f"Upgrade the older of the two, or build ctcx with this jaxlib's headers. {error}"
        ) from error
    for target in (_core.xla_target, _core.xla_planned_target):
        jax.ffi.register_ffi_target_as_batch_partitionable(target)


def result_types(parameters: Parameters, operands: Sequence[Any]) -> list[Any]:
    """The abstract results. They are sharded over the batch as the first operand is."""
    first = operands[0]
    shapes = parameters.with_gaps([x.shape[parameters.mapped :] for x in operands])
    spec = first.sharding.spec
    batch_spec = (
        *spec[: parameters.mapped],
        None if parameters.flat else spec[parameters.batch_axis(parameters.given[0])],
    )

    types = []
    for result in results_of(parameters.operation, shapes, parameters.options, jax.core.min_dim):
        shape = (*first.shape[: parameters.mapped], *result.shape)
        sharding = first.sharding
        if shape != first.shape:
            sharding = jax.NamedSharding(sharding.mesh, jax.sharding.PartitionSpec(*batch_spec))
        dtype = np.dtype(result.type_name(first.dtype.name))
        types.append(first.update(shape=shape, dtype=dtype, weak_type=False, sharding=sharding))
    return types


def lower(context: Any, operands: Sequence[Any], parameters: Parameters) -> list[Any]:
    """The custom call, and all its results."""
    multi_device, partitioned, manual = _private.placement(context)
    divisible = partitioned and not parameters.flat

    def arranged(described: Sequence[Operand], types: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        """XLA divides only leading axes among devices, so for that the batch must come first."""
        orders = [list(range(x.ndim)) for x in types]
        for operand, order in zip(described, orders, strict=True):
            if divisible:
                order.insert(parameters.mapped, order.pop(parameters.batch_axis(operand)))
        return orders, list(map(_transposed_type, types, orders))

    orders_in, types_in = arranged(parameters.given, context.avals_in)
    orders_out, types_out = arranged(
        parameters.operation.results, result_types(parameters, context.avals_in)
    )
    options = parameters.options._replace(time_major=False) if divisible else parameters.options
    target = _core.xla_target
    if _plans_workspace(context) and not parameters.operation.cpu_only:
        target = _core.xla_planned_target
        types_out.append(_workspace_type(parameters, context.avals_in))
    partitioning = _partitioning(parameters.mapped + 1, types_in, types_out) if divisible else None
    if manual and multi_device and not _private.uses_shardy():
        partitioning = _manual_sharding(len(types_out))
    results = jax.ffi.ffi_lowering(target, extra_attributes=partitioning)(
        context.replace(avals_in=types_in, avals_out=types_out),
        *map(_transposed, operands, orders_in),
        operation=parameters.operation.name,
        given=given_bits(parameters.with_gaps(operands)),
        mapped_axes=parameters.mapped,
        multi_device=multi_device,
        **stored_options(options, parameters.operation.options),
    )
    return list(map(_transposed, results, orders_out))  # each order is its own inverse


def _plans_workspace(context: Any) -> bool:
    """A stored program must not fix the workspace's size, which a later release may change."""
    return _private.runs_at_once_on(_GPU_PLATFORM, context)


def _workspace_type(parameters: Parameters, operands: Sequence[Any]) -> Any:
    """A row for each sequence, so that it can be divided among devices as the batch is."""

    def of_one_row(operand: Operand, array: Any) -> Any:
        shape = list(array.shape)
        if not flat:  # flat labels cannot be divided, so one row serves their whole batch
            shape[parameters.batch_axis(operand)] = 1
        return _core.Buffer.described(shape[mapped:], array.dtype.name)

    operation, options, given, flat, mapped = parameters
    inputs = parameters.with_gaps(list(map(of_one_row, given, operands)))
    size = _core.workspace_bytes(operation.name, inputs, options, True)
    rows = 1 if flat else operands[0].shape[parameters.batch_axis(given[0])]
    return jax.core.ShapedArray((*operands[0].shape[:mapped], rows, size), np.dtype("uint8"))


def _transposed(value: Any, order: list[int]) -> Any:
    return value if order == sorted(order) else stablehlo.transpose(value, order)


def _transposed_type(array: Any, order: list[int]) -> Any:
    return jax.core.ShapedArray(tuple(array.shape[axis] for axis in order), array.dtype)


def _manual_sharding(results: int) -> dict[str, Any]:
    """GSPMD may fail to infer that a call within shard_map is manual, and then ends the process."""
    each = ", ".join(["{manual}"] * results)
    return {"mhlo.sharding": ir.StringAttr.get(each if results == 1 else f"{{{each}}}")}


def _partitioning(batch_axes: int, inputs: list[Any], results: list[Any]) -> dict[str, Any]:
    """The attributes that let each device run the call on its own part of the batch."""
    shapes = [x.shape for x in (*inputs, *results)]
    if any(map(jax.export.is_symbolic_dim, itertools.chain(*shapes))):
        return {}
    count = ir.StringAttr.get(str(batch_axes))
    attributes = {"mhlo.frontend_attributes": ir.DictAttr.get({"num_batch_dims": count})}
    sdy = _private.shardy_dialect()
    if sdy is None:
        return attributes

    # Shardy passes shardings between axes with the same factor. Only batch axes share theirs.
    sizes, mappings = list(shapes[0][:batch_axes]), []
    for shape in shapes:
        factors = [*range(batch_axes), *range(len(sizes), len(sizes) + len(shape) - batch_axes)]
        sizes += shape[batch_axes:]
        mappings.append(sdy.TensorMappingAttr.get([sdy.DimMappingAttr.get([x]) for x in factors]))
    rule = sdy.OpShardingRuleAttr.get(
        sizes, mappings[: len(inputs)], mappings[len(inputs) :], is_custom=True
    )
    return {**attributes, "sdy.sharding_rule": rule}

"""Every name of JAX that ctcx uses beyond its manual's way to define a primitive.

Any of them may be gone in a later release. The loss and its derivatives on one device need none.
Each name has a public stand-in, or else serves a feature that says what it lacks.
"""

import functools
import warnings
from typing import Any, NamedTuple

import jax

from ctcx.frontends._shared.private_names import find, lacks


def _lacks(feature: str, name: str) -> str:
    return lacks(feature, name, "JAX", jax.__version__)


_apply_primitive = find("jax.interpreters.xla:apply_primitive")


def run_eagerly(primitive: Any, *operands: Any, parameters: Any) -> Any:
    if _apply_primitive is not None:
        return _apply_primitive(primitive, *operands, parameters=parameters)
    with jax.disable_jit(False):
        return _jitted(primitive, parameters)(*operands)


@functools.lru_cache
def _jitted(primitive: Any, parameters: Any) -> Any:
    return jax.jit(functools.partial(primitive.bind, parameters=parameters))


def varying_axes(array_type: Any) -> Any:
    """The mesh axes of a shard_map over which an array's value differs."""
    axes = getattr(getattr(array_type, "manual_axis_type", None), "varying", None)
    if axes is None:
        axes = getattr(array_type, "vma", None)  # its older name
    if axes is None and array_type.sharding.mesh.manual_axes:
        raise NotImplementedError(_lacks("ctcx under shard_map", "manual_axis_type or vma"))
    return axes or frozenset()


def auto_axes() -> Any:
    return find("jax.sharding:auto_axes") or find("jax.experimental.shard:auto_axes")  # in 0.6


class Placement(NamedTuple):
    multi_device: bool  # the program may run on several devices
    partitioned: bool  # XLA may divide an operand among them
    manual: bool = False  # a shard_map has divided them over its whole mesh


def placement(lowering_context: Any) -> Placement:
    place: Any = getattr(lowering_context.module_context, "axis_context", None)
    if hasattr(place, "manual_axes") and hasattr(place, "mesh"):  # within shard_map
        manual = place.manual_axes == set(place.mesh.axis_names)
        return Placement(place.mesh.size > 1, not manual, manual)
    if hasattr(place, "num_devices"):
        return Placement(place.num_devices != 1, place.num_devices != 1)
    if type(place).__name__ == "ReplicaAxisContext":  # an older JAX's pmap
        return Placement(True, True)
    if jax.device_count() == 1:
        return Placement(False, False)
    warnings.warn(
        "ctcx will gather a sharded batch, and give NaN for a bad traced label in place of an "
        "error: " + _lacks("counting a program's devices", "axis_context as ctcx knows it"),
        RuntimeWarning,
        stacklevel=1,
    )
    return Placement(True, False)


def runs_at_once_on(platform: str, lowering_context: Any) -> bool:
    """Whether the program is known to be for this platform alone, and not for export."""
    module = lowering_context.module_context
    for_export = getattr(getattr(module, "lowering_parameters", None), "for_export", True)
    return tuple(getattr(module, "platforms", ())) == (platform,) and not for_export


def uses_shardy() -> bool:
    """Whether XLA's partitioner is Shardy, and not the older GSPMD."""
    return getattr(jax.config, "jax_use_shardy_partitioner", True)


def shardy_dialect() -> Any:
    """What writes a rule for XLA's partitioner, or None if that is GSPMD."""
    if not uses_shardy():
        return None
    name = "jax.extend.mlir.dialects.sdy"
    dialect = find(f"{name}:")
    if dialect is None:
        raise NotImplementedError(_lacks("ctcx in a program for several devices", name))
    return dialect

"""JAX, from release 0.6.2. Import this module before calling an exported program that holds ctcx.

The import starts JAX's backends, so it must come after `jax.distributed.initialize`. `import ctcx`
and `import ctcx.compat.optax` start nothing. The core runs as an XLA custom call, on XLA's thread
pool or CUDA stream. TPUs are not supported, and float64 needs `jax_enable_x64`.

## Transforms

Each of these, and any two together, give exact derivatives or raise. JAX itself refuses a mesh
within a mesh, and `vmap`, `jacrev` or forward mode around a loaded program.

- `jit`, `grad`, `vjp`, `jacrev`, `hessian`, `checkpoint`, `scan` and `cond` work. A third
  derivative raises `NotImplementedError`.
- `jvp`, `jacfwd` and `linearize` cost about as much as a Hessian product.
- `vmap` may be nested, over any axes, and with any arguments unmapped. It loops over the mapped
  axis where the logits are unmapped or the labels are flat.
- Sharded `jit`, explicit meshes, `shard_map` and `pmap` keep a batch sharded. Frames and classes
  cannot be divided, so XLA gathers those axes.
- `jax.export` keeps symbolic sizes and the gradient, but a program with symbolic sizes is not
  divided among devices. `vjp_order` may be at most 2, less the order of any derivative within.

## Bad values

A wrong shape or type raises while tracing. What a bad label or length does depends on where it is:

| Labels and lengths | Result |
|---|---|
| all concrete and in host memory | `ValueError`, at once |
| traced, on one CPU device | `jax.errors.JaxRuntimeError`, when the result is used |
| on a GPU, or traced in a program for several devices | NaN for that sequence |

An error on one of several devices would leave the others waiting for it, hence the NaN. `validate`
finds the cause. On traced values it is a host callback, so leave it out of a program that should be
fast or that runs on several devices.

NumPy's 64-bit labels and lengths are safe without `jax_enable_x64` where they reach ctcx as they
are. As arguments of a jitted function, JAX has already cut them to 32 bits.

## Copies

In a compiled program the core reads the logits where they lie, and writes the gradient once. XLA
makes a copy in these cases:

| Case | Way round it |
|---|---|
| `vmap` over an axis of the logits other than the first | Put the mapped axis first. |
| time-major logits in a `jit` over several devices | Use batch-major logits, or `shard_map`. |
| [T, V] logits outside `jit` | Use `jit`, or pass [1, T, V]. |
| donated logits, whose buffer must take the gradient | Do not donate them. |

Flat labels are padded first. If they and their lengths are concrete and on the host, they are
padded there to the longest, and only a new longest compiles again. With traced lengths, the padding
takes B times as many integers as there are labels.

## Newer releases

The loss and its derivatives on one device need only JAX's documented way to define a primitive. If
a release drops a name that several devices need, ctcx raises or warns with that name.
"""

from typing import Any

import jax.export

from ctcx._ops.results import STORED_NAMES
from ctcx.frontends.jax._derivatives import register_derivatives
from ctcx.frontends.jax._frontend import JaxFrontend
from ctcx.frontends.jax._lowering import register_handlers

__all__: list[str] = []

register_handlers()
register_derivatives()
for _named_tuple, _name in STORED_NAMES.items():
    jax.export.register_namedtuple_serialization(_named_tuple, serialized_name=_name)

_FRONTEND = JaxFrontend()  # only one, since it is part of the keys of jit's caches


def _frontend_for(array: Any) -> JaxFrontend:
    return _FRONTEND

"""TensorFlow, from release 2.19. Import this module before loading a model that holds ctcx.

Logits may be a tensor or a `Variable`. Labels may also be sparse or ragged, outside `jit_compile`,
and a sparse row must have no gaps. TPUs are not supported.

## Transforms

- In a `tf.function`, sizes may be unknown, but ranks must be known. On the CPU, one trace serves
  every shape with no compiling.
- `jit_compile=True` compiles once for each shape. It refuses sizes that depend on values, as after
  `tf.boolean_mask`, so pass lengths instead.
- `GradientTape`, `jacobian`, `batch_jacobian`, `tf.gradients` and `recompute_grad` work. A loss
  that is traced with no tape open keeps nothing, so its gradient repeats the forward pass.
- Nested tapes work, around a Jacobian too. A third derivative raises `NotImplementedError`.
- `ForwardAccumulator` works eagerly, or opened around a `tf.function`. It raises if it is opened
  within one, or around a tape over one.
- `map_fn`, `scan`, `cond`, `Dataset.map` and `vectorized_map` work. The last one loops.
- `MirroredStrategy` works, and a SavedModel keeps unknown sizes and the gradient.

Through each of these, and any two together, the first and second derivatives are exact or raise.
These are the ones that raise:

| Derivative | Through | Instead |
|---|---|---|
| any | `map_fn`, `scan` or `cond` in `jit_compile`, from a tape outside | Open the tape inside. |
| any | `map_fn`, `scan` or `cond` in a loaded function | Save a function that holds the tape. |
| any | `recompute_grad` in a function that is saved | Leave it out. |
| any | `vectorized_map` of a loaded function | Use `map_fn`. |
| second | a loaded function | Save a function that returns the gradient, and differentiate that. |
| second | `vectorized_map`, with both tapes inside `jit_compile` | Use `map_fn`. |
| second | `recompute_grad` in a trace, or `cond` within `vectorized_map` | |

One case can hang in TensorFlow's optimised graph: the gradient of a `scan` that calls a loaded
function and ignores its accumulator. Use `map_fn` for that.

## Routes to the core

| Where the call runs | Route |
|---|---|
| eagerly, on the CPU | DLPack |
| in a `tf.function`, on the CPU | ctcx's own op, `CtcxV1` |
| under `jit_compile`, or on a GPU | the XLA custom call `ctcx_v1`, compiled once for each shape |

A SavedModel holds the last two, which this module registers. Their suffix is the version of their
arguments and results. A loaded model can be saved again.

Those two routes, and the gradient through `vectorized_map`, need names from outside TensorFlow's
public Python API. If a release lacks one, the route that needs it raises a `RuntimeError` that says
what is missing, and the others still work. The Windows build lacks what the XLA route needs.

On a GPU even eager code goes through XLA, because only XLA lends TensorFlow's stream. Outside
`jit_compile`, ctcx rounds the width of padded, ragged or sparse labels up to 31, 63, 95 and so on,
so that nearby widths share a program. Flat labels compile for each total.

## Bad values

Logits of a wrong type or rank, and any unknown rank, raise at once or while tracing. On the CPU,
labels or lengths with a bad value, type or shape raise `ValueError` eagerly, and
`tf.errors.InvalidArgumentError` when a `tf.function` runs. On a GPU a bad value gives NaN for that
sequence. Call `validate` outside `jit_compile` there, since it cannot be compiled.

## Threads

On the CPU, the core follows `tf.config.threading.set_intra_op_parallelism_threads`, or else
`TF_NUM_INTRAOP_THREADS`. With neither, it may use every core. Under `jit_compile` it runs on XLA's
thread pool. A process that only loads a SavedModel must make the setting before it imports this
module.
"""

from ctcx.frontends.tensorflow._frontend import TensorFlowFrontend
from ctcx.frontends.tensorflow._keras import CTCLoss
from ctcx.frontends.tensorflow._routes import register

__all__ = ["CTCLoss"]

register()
_frontend_for = TensorFlowFrontend

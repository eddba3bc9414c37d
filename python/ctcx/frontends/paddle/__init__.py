"""Paddle, tested with releases 3.3.0 and 3.3.1 on Linux.

| Transform | First derivative | Second derivative |
|---|---|---|
| `backward`, `paddle.grad`, `jacobian`, `hessian`, `incubate.autograd.jvp` | exact | exact |
| `recompute(use_reentrant=False)` | exact | exact |
| `recompute` | exact | none |
| `jit.to_static`, in either mode, with fixed or dynamic sizes | exact | none |

Where the table says none, Paddle takes the gradient of that part of a model for a constant, with or
without ctcx. A second derivative then raises, or lacks those terms with no error. A third
derivative raises.

Logits on a CUDA device are worked on there, on Paddle's current stream. For any other accelerator,
pass `logits.cpu()`, which gradients go through. Half-precision logits give a float32 loss, and a
loss scale is applied before the gradient is rounded. A loss keeps its logits for as long as it
lives, and changing them in place before `backward` raises.

By default, `to_static` breaks its graph at the loss, and compiles the code around it. Import this
module or the drop-in first, or it runs all of that function eagerly. With `full_graph=True`, the
loss is an op that calls back into Python, which has these effects:

- A bad label or length prints its cause, and Paddle then raises a `SystemError`.
- `validate`, `out` and `workspace` are refused.
- `jit.save` fails with "Unknown Attr", so save the model without its loss.
- Paddle logs warnings about `TuplePop` while it builds the graph, which do no harm.

If a later release drops a private name that ctcx uses, the eager loss and its derivatives still
work, and the feature that needs the name says so.
"""

from typing import Any

import paddle

import ctcx
from ctcx.frontends._shared.frontend import Frontend
from ctcx.frontends.paddle._eager import EagerFrontend
from ctcx.frontends.paddle._private import hide_from_translator
from ctcx.frontends.paddle._static import StaticFrontend

__all__: list[str] = []

# With `full_graph`, ctcx adds its ops to the graph as it is written. Without, the graph breaks at
# each call, and ctcx runs eagerly. Either way, there is nothing in it for Paddle to translate.
paddle.jit.ignore_module([ctcx])
hide_from_translator(ctcx)


def _frontend_for(array: Any) -> Frontend:
    return EagerFrontend() if paddle.in_dynamic_mode() else StaticFrontend()

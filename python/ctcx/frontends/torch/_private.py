"""Every private name of torch that ctcx uses. Any of them may be gone in a later release.

The eager loss and its gradient need none. Each name has a public stand-in that is slower, or else
serves a feature that says what it lacks.
"""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ctcx._system import openmp_entry
from ctcx.frontends._shared.private_names import PrivateNames, find

_names = functools.partial(PrivateNames, "torch", torch.__version__)

# These names let an eager call skip torch's dispatcher, which on a small batch takes longer than
# the loss does.

SHORTCUT = _names(
    # True of subclasses, of batched and meta tensors, and of any tensor under a dispatch mode.
    "torch._C:_dispatch_isTensorSubclassLike",
    # Autograd passes a gradient that it knows to be zero as a tensor with no memory.
    "torch:Tensor._is_zerotensor",
    "torch._C:_are_functorch_transforms_active",
    "torch.autograd.forward_ad:_current_level",
)
_is_wrapped, _has_no_memory, _transforms_active, _ = SHORTCUT.values
_has_shortcut = not SHORTCUT.missing
_is_tracing = find("torch._C:_is_tracing") or torch.jit.is_tracing
inside_torch_func: Callable[[], bool] = _transforms_active or (lambda: False)


def untraced(tensors: Sequence[Tensor | None]) -> bool:
    """Whether the tensors are known to be plain memory that nothing records or transforms."""
    # `is_compiling` would not do: it is true in every thread while any one of them compiles.
    if (
        torch.compiler.is_dynamo_compiling()
        or not _has_shortcut
        or _transforms_active()
        or _is_tracing()
        or forward_ad._current_level >= 0
    ):
        return False
    for x in tensors:
        if x is not None and (_is_wrapped(x) or x.is_neg() or _has_no_memory(x)):
            return False
    return True


# These names let ctcx attach derivatives within an op's autograd kernel, as torch's own ops do.

TORCH_FUNC = _names(
    # An ordinary Function hands itself to torch.func. Within an op, torch.func has already had its
    # turn, so this base class, which skips that step, is needed there.
    "torch.autograd.function:_SingleLevelFunction",
    "torch._functorch.utils:enable_single_level_autograd_function",
    "torch.autograd:Function._compiled_autograd_key",
)
Function: Any = torch.autograd.Function
functions_allowed: Callable[[], Any] = contextlib.nullcontext
if not TORCH_FUNC.missing:
    _base, functions_allowed, _key = TORCH_FUNC.values
    Function = type("Function", (_base,), {"_compiled_autograd_key": staticmethod(_key)})

REDISPATCH = _names(
    "torch._C:_AutoDispatchBelowAutograd",
    "torch._C:_after_autograd_keyset",
    "torch._ops:OpOverload.redispatch",
)


def below_autograd(op: Any, keys: Any, arguments: Sequence[Any]) -> Any:
    """Calls an op from its own autograd kernel."""
    if inside_torch_func():
        TORCH_FUNC.require("ctcx under torch.func")
    if not REDISPATCH.missing:
        without_autograd, later_keys, redispatch = REDISPATCH.values
        with without_autograd():
            return redispatch(op, keys & later_keys, *arguments)
    if inside_torch_func() or (torch.compiler.is_compiling() and not untraced(arguments[:1])):
        REDISPATCH.require("ctcx under torch.compile, torch.export or torch.func")
    # Inference mode skips autograd too. Its tensors cannot be saved for a backward pass, so the
    # results are copied.
    with torch.inference_mode():
        results = op(*arguments)
    return (
        results.clone()
        if isinstance(results, Tensor)
        else type(results)(x.clone() for x in results)
    )


# Each of the remaining names serves one purpose of its own.

_TUPLE_NAMES = _names("torch.utils._pytree:_register_namedtuple")


def register_for_export(named_tuple: type, stored_name: str) -> None:
    if not _TUPLE_NAMES.missing:
        _TUPLE_NAMES.values[0](named_tuple, serialized_type_name=stored_name)


def check_exportable(feature: str) -> None:
    if _TUPLE_NAMES.missing and torch.compiler.is_exporting():
        _TUPLE_NAMES.require(f"exporting {feature}")


# Without this name, a nested vmap over shared logits makes a larger gradient than it needs to.
is_mapped: Callable[[Tensor], bool] = find("torch._C._functorch:is_batchedtensor") or (
    lambda tensor: False
)

_top_hooks = find("torch._C._autograd:_top_saved_tensors_default_hooks")


def has_saved_tensor_hooks() -> bool:
    """Without the private name, there may always be some."""
    return _top_hooks is None or _top_hooks(True) is not None


# The public function imports the whole compiler at once. The private one waits for its first call.
hidden_from_compiler = find("torch:_disable_dynamo") or torch.compiler.disable

current_stream: Callable[[int], int] = find("torch._C:_cuda_getCurrentRawStream") or (
    lambda index: torch.cuda.current_stream(index).cuda_stream
)

# torch's OpenMP workers spin between its ops, so ours should be the same threads. With 0 the core
# starts its own.
GOMP_PARALLEL = openmp_entry(find("torch._C:__file__"))

"""Gives torch the rules of _shared/derivatives.py, for the first and second derivatives.

They are the ops' own autograd kernels, as for torch's built-in ops, so eager code, torch.func,
torch.compile and exported programs all reach the same rules. `torch.library.register_autograd`
would not do: torch.func refuses it, and in forward mode it gives zeros without a word.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ctcx._ops import (
    FORWARD,
    FORWARD_AND_GRADIENT,
    GRADIENT,
    LOSS,
    REDUCED_FORWARD,
    REDUCED_FORWARD_AND_GRADIENT,
    REDUCED_GRADIENT,
    STORED_OPERATIONS,
    Inputs,
    Operation,
    Options,
    Shape,
    derivative_options,
)
from ctcx.frontends._shared.derivatives import cotangents, no_third_derivative
from ctcx.frontends.torch import _private
from ctcx.frontends.torch._arithmetic import MATH
from ctcx.frontends.torch._early_gradient import FORECAST, EarlyGradient
from ctcx.frontends.torch._memory import TorchMemory, empty_like, loss_dtype, run_now
from ctcx.frontends.torch._ops import LIBRARY, OPS, dispatched, kernel_of
from ctcx.frontends.torch._private import untraced
from ctcx.frontends.torch._schemas import split

# The losses, the saved tensor, the divisors, the labels' shape, the options and an early gradient.
_LossCall = tuple[Tensor, Tensor | None, Tensor | None, Shape, Options, EarlyGradient | None]


class ReverseModeFunction(_private.Function):
    """Attaches a derivative to results already computed, which come in its last argument."""

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        raise NotImplementedError(
            "ctcx has no forward-mode derivative; use reverse mode, such as jacrev(jacrev(f)) "
            "or torch.autograd.functional.hvp"
        )


class _CTCLoss(ReverseModeFunction):
    """The losses, or with `divisors`, the core's reduction of them."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, call: _LossCall) -> Tensor:
        losses, saved, ctx.divisors, ctx.labels_shape, ctx.options, ctx.early = call
        ctx.save_for_backward(logits, saved)
        # `ctx` becomes the loss's `grad_fn`, and `type(ctx)` is the only public way to that class.
        if not callable(ctx):
            type(ctx).__call__ = _gradient_of_node
        return losses

    @staticmethod
    def backward(ctx: Any, *upstream: Any) -> Any:
        inputs, options = (*ctx.saved_tensors, upstream[0]), ctx.options
        # Autograd may add to a gradient in place, so a second backward pass must make its own.
        early, ctx.early = ctx.early, None
        recorded = torch.is_grad_enabled() or not untraced(inputs)
        if recorded:
            refuse_traced_backward()
        elif inputs[0].is_cpu and (gradient := FORECAST.settle(early, upstream[0])) is not None:
            return gradient, None
        # A first derivative on the CPU needs no bound on the labels, so it is spared this step.
        if recorded or inputs[0].is_cuda:
            options = derivative_options(ctx.labels_shape, options)
        operation = GRADIENT
        if ctx.divisors is not None and recorded:
            inputs, options = (*inputs[:2], inputs[2] / ctx.divisors), options._replace(reduction=0)
        elif ctx.divisors is not None:
            operation, inputs = REDUCED_GRADIENT, (*inputs[:2], ctx.divisors, inputs[2])
        if recorded:
            return dispatched(GRADIENT, inputs, options)[0], None
        gradient = empty_like(inputs[0])
        TorchMemory(gradient.device).run_into(operation, inputs, (gradient,), options)
        return gradient, None


def refuse_traced_backward() -> None:
    if _traced_above_autograd():
        raise NotImplementedError(
            "torch.jit.trace and torch.export cannot record the loss's backward pass, since "
            "they would keep one batch's posteriors; trace ctcx.ctc_loss_and_grad instead"
        )


def _traced_above_autograd() -> bool:
    """Whether a tracer recorded the loss's op, but not the tensor that autograd saved within it."""
    if torch.compiler.is_exporting():
        from torch.fx.experimental.proxy_tensor import get_proxy_mode  # slow to import

        return getattr(get_proxy_mode(), "pre_dispatch", False)
    return torch.jit.is_tracing()


def _gradient_of_node(node: Any, upstream: Tensor) -> Tensor:
    """`loss.grad_fn(upstream)`, which torch's own nodes allow."""
    return _CTCLoss.backward(node, upstream)[0]


class _CTCDerivative(ReverseModeFunction):
    """GRADIENT as a function of the logits and weights, or HESSIAN_PRODUCT of its direction."""

    @staticmethod
    def forward(ctx: Any, first: Tensor, second: Tensor, call: tuple[Any, ...]) -> Any:
        ctx.operation, inputs, ctx.options, results = call
        ctx.save_for_backward(*inputs[:3])
        return results

    @staticmethod
    def backward(ctx: Any, *upstream: Any) -> Any:
        point = ctx.saved_tensors
        made = cotangents(MATH, dispatched, ctx.operation, point, ctx.options, *upstream)
        return (*made, None) if ctx.operation is GRADIENT else (*made, None, None)


class _CTCThirdDerivative(ReverseModeFunction):
    """A node of its own, since autograd runs it only if these derivatives are really asked for."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, weights: Tensor) -> Tensor:
        return logits.new_empty(0)

    backward = staticmethod(no_third_derivative)


def _with_derivatives(operation: Operation, inputs: Inputs, results: Any, options: Options) -> Any:
    if operation in (LOSS, FORWARD):  # LOSS saves nothing, so for it this only refuses forward mode
        losses, label_lengths, *saved = results
        call = losses, saved[0] if saved else None, None, inputs[1].shape, options, None
        return _CTCLoss.apply(inputs[0], call), label_lengths, *saved
    logits, _, weights, *direction = inputs
    sources = (*direction, _CTCThirdDerivative.apply(logits, weights)) if direction else inputs[::2]
    return _CTCDerivative.apply(*sources, (operation, inputs, options, results))


def _autograd_kernel(operation: Operation, keys: Any, *arguments: Any) -> Any:
    inputs, options = split(operation, arguments)
    if operation is LOSS and inputs[0].requires_grad and torch.is_grad_enabled():
        return _autograd_kernel(FORWARD, keys, *arguments)[:2]
    results = _private.below_autograd(OPS[operation.name], keys, arguments)
    with _private.functions_allowed():  # torch.func calls this once for each level
        return _with_derivatives(operation, inputs, results, options)


for _operation in STORED_OPERATIONS:
    if _operation.differentiable:
        _kernel = kernel_of(_autograd_kernel, _operation)
        LIBRARY.impl(OPS[_operation.name], _kernel, "Autograd", with_keyset=True)
    else:  # its results are constants
        LIBRARY.impl(OPS[_operation.name], torch.library.fallthrough_kernel, "Autograd")


def eager_loss(operation: Operation, inputs: Inputs, options: Options) -> Sequence[Tensor]:
    """LOSS or REDUCED_LOSS with its derivatives, where the dispatcher can be spared."""
    if not (inputs[0].requires_grad and torch.is_grad_enabled()):
        return run_now(operation, inputs, options)
    logits, reduced, early = inputs[0], operation is not LOSS, None
    # Hooks such as checkpointing's are meant to save memory, which an early gradient would undo.
    foresees = logits.is_cpu and not _private.has_saved_tensor_hooks()
    weight = FORECAST.take() if foresees else None
    if weight is None:
        results = run_now(REDUCED_FORWARD if reduced else FORWARD, inputs, options)
    else:
        upstream = torch.tensor(weight, dtype=loss_dtype(logits), device=logits.device)
        operation = REDUCED_FORWARD_AND_GRADIENT if reduced else FORWARD_AND_GRADIENT
        *results, gradient = run_now(operation, (*inputs, upstream), options)
        early = EarlyGradient(weight, gradient)

    if reduced:
        loss, divisors, saved = results
        return (_CTCLoss.apply(logits, (loss, saved, divisors, inputs[1].shape, options, early)),)
    losses, label_lengths, saved = results
    call = losses, saved, None, inputs[1].shape, options, early
    return _CTCLoss.apply(logits, call), label_lengths

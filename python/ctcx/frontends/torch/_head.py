"""The fused head as one op, so that a compiler neither unrolls its chunks nor keeps their logits.

The op returns the loss and then the wanted gradients of its sum. With upstream weights, it returns
the wanted gradients under those.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ctcx._ops import FORWARD, Options
from ctcx.frontends._shared.head import Head, made_with_the_loss, no_second_derivative, scaled
from ctcx.frontends._shared.head_sweeps import Frames, Sums, eager_sweep
from ctcx.frontends._shared.layer import Columns, Layer, Wanted, given
from ctcx.frontends.torch import _private
from ctcx.frontends.torch._arithmetic import MATH
from ctcx.frontends.torch._autograd import ReverseModeFunction, refuse_traced_backward
from ctcx.frontends.torch._memory import TorchMemory, run_now
from ctcx.frontends.torch._ops import LIBRARY, define_op, kernel_of
from ctcx.frontends.torch._schemas import options_schema
from ctcx.frontends.torch._vmap import unstacked

_SCHEMA = (
    "(Tensor hidden, Tensor weight, Tensor? bias, Tensor column_classes, Tensor column_labels, "
    "Tensor counted, Tensor label_lengths, Tensor? input_lengths, Tensor? upstream, bool[] wanted, "
    f"{options_schema(FORWARD.options)}) -> Tensor[]"
)
_TENSORS = 9


class _Call(NamedTuple):
    layer: Layer
    columns: Columns
    input_lengths: Tensor | None
    upstream: Tensor | None
    wanted: Wanted
    options: Options

    def tensors(self) -> tuple[Any, ...]:
        return *self.layer, *self.columns, self.input_lengths, self.upstream

    def arguments(self) -> tuple[Any, ...]:
        options = [getattr(self.options, name) for name in FORWARD.options]
        return *self.tensors(), list(self.wanted), *options


def _call_from(arguments: Sequence[Any]) -> _Call:
    input_lengths, upstream, wanted, *values = arguments[7:]
    layer, columns = Layer(*arguments[:3]), Columns(*arguments[3:7])
    options = Options(**dict(zip(FORWARD.options, values, strict=False)))
    return _Call(layer, columns, input_lengths, upstream, Wanted(*wanted), options)


def _spread(gradients: Sequence[Tensor], wanted: Wanted) -> Layer:
    """Puts the wanted gradients in their places in a layer, with None for the others."""
    remaining = iter(gradients)
    return Layer(*[next(remaining) if flag else None for flag in wanted])


def head_loss(layer: Layer, columns: Columns, input_lengths: Any, options: Options) -> Tensor:
    return _dispatched(_Call(layer, columns, input_lengths, None, Wanted(), options))[0]


def _dispatched(call: _Call) -> list[Tensor]:
    reads_host = call.input_lengths is not None and call.input_lengths.is_cpu
    return (_OP if reads_host or call.layer.hidden.is_cpu else _CAPTURABLE_OP)(*call.arguments())


def _visited(weights: Tensor, input_lengths: Tensor | None) -> Any:
    """The sequence and the time of each frame that the host cannot rule out without waiting."""
    if weights.is_cpu:
        return weights.nonzero(as_tuple=True)
    (batch, frames), device = weights.shape, weights.device
    if input_lengths is None or not input_lengths.is_cpu:
        places = torch.arange(batch * frames, device=device)
        return places // max(frames, 1), places % max(frames, 1)
    within = torch.arange(frames, device="cpu") < input_lengths.reshape(-1, 1).long()
    return within.nonzero().T.contiguous().pin_memory().to(device, non_blocking=True).unbind()


def _compute(*arguments: Any) -> list[Tensor]:
    layer, columns, input_lengths, upstream, wanted, options = _call_from(arguments)
    memory = TorchMemory(layer.hidden.device)

    def sweep(weight: Tensor, bias: Any, frames: Frames, wanted: Wanted) -> Sums:
        visited = _visited(frames.weights, input_lengths)
        return eager_sweep(MATH, memory, memory.cuda, visited, weight, bias, frames, wanted)

    head = Head(MATH, run_now, sweep, options)
    with torch.no_grad(), torch.autocast(memory.device.type, enabled=False):
        if upstream is not None:
            return given(head.gradients(layer, columns, wanted, upstream))
        loss, gradients = head.loss(layer, columns, wanted)
        return [loss, *given(gradients)]


def _describe(*arguments: Any) -> list[Tensor]:
    layer, columns, _, upstream, wanted, options = _call_from(arguments)
    real = columns.counted
    types = [layer.hidden] * 3 if upstream is not None else [layer.hidden, real, real]
    gradients = [
        like.new_empty(x.shape) for x, like, w in zip(layer, types, wanted, strict=True) if w
    ]
    loss = real.new_empty(() if options.reduction else real.shape[:1])
    return gradients if upstream is not None else [loss, *gradients]


def _map(info: Any, mapped_axes: Sequence[Any], *arguments: Any) -> Any:
    """The vmap rule. Each member has its own reduction and its own gradient for the weight."""
    tensors, rest = arguments[:_TENSORS], arguments[_TENSORS:]
    if info.batch_size == 0:
        raise ValueError("linear_ctc_loss cannot be mapped over an empty axis")
    each = unstacked(tensors, mapped_axes[:_TENSORS], info.batch_size)
    members = [_dispatched(_call_from((*one, *rest))) for one in each]
    return [torch.stack(parts) for parts in zip(*members, strict=True)], [0] * len(members[0])


class _LinearCTCLoss(ReverseModeFunction):
    """Makes a loss that is already computed a function of the layer's operands."""

    @staticmethod
    def forward(
        ctx: Any, hidden: Tensor, weight: Tensor, bias: Any, made: tuple[Tensor, Layer, _Call]
    ) -> Tensor:
        loss, gradients, call = made
        ctx.wanted, ctx.options = call.wanted, call.options
        ctx.made_early = bool(given(gradients))
        ctx.save_for_backward(
            *((hidden.new_empty(0), *gradients) if ctx.made_early else call.tensors())
        )
        return loss

    @staticmethod
    def backward(ctx: Any, *upstream: Any) -> Any:
        refuse_traced_backward()
        saved = ctx.saved_tensors
        if ctx.made_early:
            return *scaled(MATH, Layer(*saved[1:]), upstream[0], like=saved[0]), None
        tensors = Layer(*saved[:3]), Columns(*saved[3:7]), saved[7], upstream[0]
        gradients = _dispatched(_Call(*tensors, ctx.wanted, ctx.options))
        return *_spread(gradients, ctx.wanted), None


class _LinearCTCGradients(ReverseModeFunction):
    """Passes the gradients through, and raises if autograd tries to differentiate them."""

    @staticmethod
    def forward(ctx: Any, *sources_then_gradients: Any) -> Any:
        return tuple(sources_then_gradients[-1])

    backward = staticmethod(no_second_derivative)


def _autograd_kernel(op: Any, keys: Any, *arguments: Any) -> list[Tensor]:
    """Runs the op, with the gradients that a backward pass will need if they can be made now."""
    call = _call_from(arguments)
    layer, asked = call.layer, call.wanted
    tracked = Wanted(
        *[x is not None and x.requires_grad and torch.is_grad_enabled() for x in layer]
    )
    has_loss = call.upstream is None
    early = made_with_the_loss(tracked, layer, call.options) if has_loss else Wanted()
    made = Wanted(*[x or y for x, y in zip(asked, early, strict=True)])

    results = _private.below_autograd(op, keys, call._replace(wanted=made).arguments())
    losses, gradients = results[: int(has_loss)], results[int(has_loss) :]
    with _private.functions_allowed():  # torch.func calls this once for each level
        if gradients:
            gradients = _LinearCTCGradients.apply(*layer, call.upstream, gradients)

        def those(flags: Wanted) -> Layer:
            pairs = zip(_spread(gradients, made), flags, strict=True)
            return Layer(*[x if flag else None for x, flag in pairs])

        if has_loss:
            state = losses[0], those(early), call._replace(wanted=tracked)
            losses = [_LinearCTCLoss.apply(*layer, state)]
    return [*losses, *given(those(asked))]


# With lengths on the host, the op uploads the places of the frames that count, and a CUDA graph's
# replay would reuse stale ones. A tag holds for a whole op, so the other case has a second name.
_OP = define_op("linear_loss", _SCHEMA, (_compute, _describe, _map), capturable=False)
_CAPTURABLE_OP = define_op("capturable_linear_loss", _SCHEMA, (_compute, _describe, _map), True)
for _op in (_OP, _CAPTURABLE_OP):
    LIBRARY.impl(_op, kernel_of(_autograd_kernel, _op), "Autograd", with_keyset=True)

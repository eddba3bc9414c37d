"""Drop-ins for `paddle.nn.functional.ctc_loss` and `paddle.nn.CTCLoss`."""

from typing import Any

import paddle
from paddle import Tensor

import ctcx
import ctcx.frontends.paddle  # tells `to_static` to leave this code as it is
from ctcx.extend import OnInvalid, check_keywords

__all__ = ["CTCLoss", "ctc_loss"]

_REDUCTIONS = ("mean", "sum", "none")


class _ReductionError(ValueError, AssertionError):
    """Paddle's own check is an assertion."""


@paddle.jit.marker.force_dynamic
def ctc_loss(
    log_probs: Tensor,
    labels: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    reduction: str = "mean",
    norm_by_times: bool = False,
    zero_infinity: bool = False,
    *,
    on_invalid: OnInvalid = "raise",
) -> Tensor:
    """`paddle.nn.functional.ctc_loss`.

    As in Paddle, a sequence with too few frames for its labels costs 0, even without
    `zero_infinity`. One that needs a class that is -inf throughout costs inf and has no gradient,
    where Paddle gives a large finite loss. Scores in half precision, which Paddle refuses, give a
    float32 loss.

    Args:
        log_probs: [T, B, V]. Despite their name, they go through a softmax.
        labels: [B, L].
        input_lengths: Each sequence's number of frames.
        label_lengths: Each sequence's number of labels.
        blank: The blank's class.
        reduction: "none", "sum" or "mean", which first divides each loss by its label length. A
            length of 0 counts as 1 there, where Paddle gives inf.
        norm_by_times: Whether to divide each sequence's gradient, but not its loss, by its frames.
        zero_infinity: Whether a sequence that cannot be aligned gets the loss 0, and not inf.
        on_invalid: As in [`ctcx.ctc_loss`][ctcx.ctc_loss].
    """
    if reduction not in _REDUCTIONS:
        raise _ReductionError(f"reduction must be one of {_REDUCTIONS}; got {reduction!r}")
    if input_lengths is None or label_lengths is None:
        raise ValueError("input_lengths and label_lengths must be given")
    targets = labels, input_lengths, label_lengths
    losses = ctcx.ctc_loss(
        log_probs,
        *targets,
        blank=blank,
        time_major=True,
        zero_infinity=zero_infinity,
        on_invalid=on_invalid,
    )
    if not zero_infinity:
        classes = log_probs.shape[-1] if log_probs.shape[-1] > 0 else None  # -1 is unknown
        feasible = ctcx.feasible(*targets, blank=blank, on_invalid=on_invalid, classes=classes)
        losses = _zero_where(_like(losses, feasible) == 0, losses)
    if norm_by_times:
        scaled = _zero_where(losses.isinf(), losses) / _like(losses, input_lengths).clip(min=1)
        losses = losses.detach() + (scaled - scaled.detach())
    if reduction == "mean":
        return (losses / _like(losses, label_lengths).clip(min=1)).mean()
    return losses.sum() if reduction == "sum" else losses


def _like(losses: Tensor, values: Tensor) -> Tensor:
    """One value for each sequence, with the shape, type and device of the losses."""
    if not paddle.is_tensor(values):
        values = paddle.to_tensor(values)
    if paddle.in_dynamic_mode():
        return values.to(losses.place, losses.dtype).reshape(losses.shape)
    return values.astype(losses.dtype).reshape(paddle.shape(losses))


def _zero_where(condition: Tensor, losses: Tensor) -> Tensor:
    return paddle.where(condition, paddle.zeros([], losses.dtype), losses)


class CTCLoss(paddle.nn.CTCLoss):
    """`paddle.nn.CTCLoss`. [`ctc_loss`][ctcx.compat.paddle.ctc_loss] explains its arguments."""

    def __init__(self, *arguments: Any, on_invalid: OnInvalid = "raise", **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        check_keywords(on_invalid=on_invalid)
        self.on_invalid = on_invalid

    def forward(
        self,
        log_probs: Tensor,
        labels: Tensor,
        input_lengths: Tensor,
        label_lengths: Tensor,
        norm_by_times: bool = False,
    ) -> Tensor:
        """The loss of scores [T, B, V]."""
        options = self.blank, self.reduction, norm_by_times, self.zero_infinity
        return ctc_loss(
            log_probs, labels, input_lengths, label_lengths, *options, on_invalid=self.on_invalid
        )

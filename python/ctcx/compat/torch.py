"""Drop-ins for `torch.nn.functional.ctc_loss` and `torch.nn.CTCLoss`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

import ctcx
from ctcx.compat._torch_portable import portable_loss
from ctcx.compat._torch_shared import LossModule, reduction_for
from ctcx.extend import as_runtime_error, check_keywords

__all__ = ["CTCLoss", "ctc_loss"]

if TYPE_CHECKING:
    _Lengths = Tensor | Sequence[int]
else:
    # TorchScript compiles the annotations, and needs those of torch's own loss.
    _Lengths = Tensor


def _flat(lengths: Any) -> Any:
    """torch takes a tensor of lengths in any shape."""
    return lengths.reshape(-1) if isinstance(lengths, Tensor) and lengths.ndim != 1 else lengths


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: _Lengths,
    target_lengths: _Lengths,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
    on_invalid: str = "raise",
) -> Tensor:
    """`torch.nn.functional.ctc_loss`, with these differences:

    - The gradient is the true one: minus the posteriors. torch adds `exp(log_probs)` to it. That
      term cancels only where the scores come straight from a `log_softmax`.
    - A sequence that cannot be aligned has the gradient 0, and not NaN. To find such sequences,
      test the unreduced losses, and not what `loss.grad_fn(ones)` gives.
    - There is a second derivative.
    - `torch.export`, `torch.compile`, `torch.jit.trace` and `torch.jit.script` can take it, but
      `torch.fx.symbolic_trace` cannot.
    - Scripted, it holds only torch's own ops, so a saved model loads in C++ with no ctcx, as
      WeNet's runtime needs. It then gives ctcx's loss and gradient, but with torch's accuracy, at
      less than torch's speed, and with no second derivative. To run ctcx in a scripted model, use
      [`ctcx.frontends.torch.CTCLoss`][ctcx.frontends.torch.CTCLoss].

    Args:
        log_probs: [T, B, V] or [T, V]. They are used as given, with no softmax.
        targets: The labels, padded to [B, L] or end to end.
        input_lengths: Each sequence's number of frames.
        target_lengths: Each sequence's number of labels.
        blank: The blank's class. A negative one counts from the end.
        reduction: "none", "sum" or "mean", which first divides each loss by its target length.
        zero_infinity: Whether a sequence that cannot be aligned gets the loss 0, and not inf.
        on_invalid: As in [`ctcx.ctc_loss`][ctcx.ctc_loss].

    Raises:
        RuntimeError: For bad input, as in torch. It is also a `ValueError` or a `TypeError`.
    """
    arguments = log_probs, targets, input_lengths, target_lengths, blank, reduction, zero_infinity
    if torch.jit.is_scripting():
        return portable_loss(*arguments, on_invalid)  # type: ignore[arg-type]
    else:  # TorchScript leaves this branch uncompiled, but would compile code after a return
        return _loss(*arguments, on_invalid)


def _loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: _Lengths,
    target_lengths: _Lengths,
    blank: int,
    reduction: str,
    zero_infinity: bool,
    on_invalid: Any,
) -> Tensor:
    try:
        return ctcx.ctc_loss(
            log_probs,
            targets,
            _flat(input_lengths),
            _flat(target_lengths),
            blank=blank,
            time_major=True,
            normalize=False,
            reduction=reduction_for(reduction),
            zero_infinity=zero_infinity,
            on_invalid=on_invalid,
        )
    except (ValueError, TypeError) as error:
        raise as_runtime_error(error) from None


class CTCLoss(LossModule, torch.nn.CTCLoss):
    """`torch.nn.CTCLoss`. [`ctc_loss`][ctcx.compat.torch.ctc_loss] explains its arguments."""

    def __init__(
        self,
        blank: int = 0,
        reduction: str = "mean",
        zero_infinity: bool = False,
        *,
        on_invalid: str = "raise",
    ) -> None:
        super().__init__(blank, reduction, zero_infinity)
        check_keywords(on_invalid=on_invalid)
        self.on_invalid = on_invalid

    def forward(
        self,
        log_probs: Tensor,
        targets: Tensor,
        input_lengths: _Lengths,
        target_lengths: _Lengths,
    ) -> Tensor:
        """The loss of log-probabilities [T, B, V] or [T, V]."""
        options = self.blank, self.reduction, self.zero_infinity, self.on_invalid
        return ctc_loss(log_probs, targets, input_lengths, target_lengths, *options)

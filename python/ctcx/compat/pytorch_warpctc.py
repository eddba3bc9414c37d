"""A drop-in for the `pytorch_warpctc` binding of warp-ctc."""

from torch import Tensor

from ctcx.compat._torch_shared import LossModule, loss_of_activations
from ctcx.extend import OnInvalid, Reduction, check_keywords

__all__ = ["CTCLoss"]


class CTCLoss(LossModule):
    """The loss of logits. Each sequence's gradient is scaled by its own upstream gradient.

    It can be scripted. The process that loads it must then import `ctcx.frontends.torch`.

    Args:
        blank: The blank's class.
        reduction: "none", "sum" or "mean", which is the plain mean over the batch.
        zero_infinity: Whether a sequence that cannot be aligned gets the loss 0, and not inf.
        on_invalid: As in [`ctcx.ctc_loss`][ctcx.ctc_loss].
    """

    def __init__(
        self,
        blank: int = 0,
        reduction: Reduction = "mean",
        zero_infinity: bool = False,
        *,
        on_invalid: OnInvalid = "raise",
    ) -> None:
        super().__init__()
        check_keywords(reduction=reduction, on_invalid=on_invalid)
        self.blank = blank
        self.reduction = reduction
        self.zero_infinity = zero_infinity
        self.on_invalid = on_invalid

    def forward(self, out: Tensor, y: Tensor, x_lengths: Tensor, y_lengths: Tensor) -> Tensor:
        """The loss of logits `out` [T, B, V] and labels `y`, flat or padded, with their lengths."""
        options = self.blank, self.reduction, self.zero_infinity, self.on_invalid
        return loss_of_activations(out, y, x_lengths, y_lengths, *options)

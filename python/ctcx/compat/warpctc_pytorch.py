"""A drop-in for the `warpctc_pytorch` binding of warp-ctc."""

from typing import Any

import torch
from torch import Tensor

import ctcx
from ctcx.compat._torch_shared import LossModule, loss_of_activations
from ctcx.extend import OnInvalid, as_array, check_keywords

__all__ = ["CTCLoss", "cpu_ctc", "gpu_ctc"]


class CTCLoss(LossModule):
    """The summed loss of logits, with shape [1].

    It can be scripted. The process that loads it must then import `ctcx.frontends.torch`.

    Args:
        blank: The blank's class.
        size_average: Whether to divide by the size of the batch.
        length_average: Whether to divide by the total of frames instead.
        reduce: False gives each sequence's loss, [B, 1], with no division. Each sequence's gradient
            is then scaled by its own upstream gradient.
        zero_infinity: Whether a sequence that cannot be aligned gets the loss 0, and not inf.
        on_invalid: As in [`ctcx.ctc_loss`][ctcx.ctc_loss].
    """

    def __init__(
        self,
        blank: int = 0,
        size_average: bool = False,
        length_average: bool = False,
        reduce: bool = True,
        zero_infinity: bool = False,
        *,
        on_invalid: OnInvalid = "raise",
    ) -> None:
        super().__init__()
        check_keywords(on_invalid=on_invalid)
        self.blank = blank
        self.size_average = size_average
        self.length_average = length_average
        self.reduce = reduce
        self.zero_infinity = zero_infinity
        self.on_invalid = on_invalid

    def forward(self, acts: Tensor, labels: Tensor, act_lens: Tensor, label_lens: Tensor) -> Tensor:
        """The loss of logits `acts` [T, B, V] and flat `labels`, with their lengths."""
        options = self.blank, "none", self.zero_infinity, self.on_invalid
        losses = loss_of_activations(acts, labels, act_lens, label_lens, *options)
        if not self.reduce:
            return losses.reshape(-1, 1)
        total = losses.sum().reshape(1)
        if self.length_average:
            if not torch.jit.is_scripting():
                act_lens = as_array("act_lens", act_lens, acts)
            return total / act_lens.sum().clamp(min=1)
        return total / max(losses.numel(), 1) if self.size_average else total


def cpu_ctc(
    probs: Tensor,
    grads: Tensor,
    labels: Tensor,
    label_sizes: Tensor,
    sizes: Tensor,
    minibatch_size: int,
    costs: Tensor,
    blank_label: int = 0,
    zero_infinity: bool = False,
    *,
    on_invalid: OnInvalid = "raise",
) -> int:
    """Writes each sequence's cost, and the gradient of their sum. Like the original, it returns 1.

    `gpu_ctc` is the same function, since `probs` chooses the device.

    Args:
        probs: Logits [T, B, V], despite their name.
        grads: Receives the gradient, unless it is empty.
        labels: The labels of all sequences, end to end.
        label_sizes: Each sequence's number of labels.
        sizes: Each sequence's number of frames.
        minibatch_size: B.
        costs: Receives the costs [B].
        blank_label: The blank's class.
        zero_infinity: Whether a sequence that cannot be aligned gets the loss 0, and not inf.
        on_invalid: As in [`ctcx.ctc_loss`][ctcx.ctc_loss].
    """
    if probs.ndim != 3 or probs.shape[1] != minibatch_size:
        raise ValueError(f"probs must have shape [T, {minibatch_size}, V]; got {list(probs.shape)}")
    if costs.ndim != 1 or len(costs) < minibatch_size:
        raise ValueError(f"costs must have shape [{minibatch_size}]; got {list(costs.shape)}")
    if not costs.is_floating_point():
        raise TypeError(f"costs must be floats; got {costs.dtype}")
    arguments = probs.detach(), labels, sizes, label_sizes
    options: Any = {
        "blank": blank_label,
        "time_major": True,
        "zero_infinity": zero_infinity,
        "on_invalid": on_invalid,
    }
    if grads.numel() == 0:
        losses = ctcx.ctc_loss(*arguments, **options)
    else:
        losses, _ = ctcx.ctc_loss_and_grad(*arguments, **options, out=grads)
    costs[:minibatch_size] = losses
    return 1


gpu_ctc = cpu_ctc

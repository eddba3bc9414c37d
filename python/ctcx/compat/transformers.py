"""A drop-in for the loss that the CTC models of Hugging Face's transformers share."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor

import ctcx
from ctcx.compat._torch_shared import reduction_for
from ctcx.compat._transformers_head import DeferredLogits, set_fused_loss
from ctcx.extend import OnInvalid, as_array, as_runtime_error, check_keywords, first_doubtful_label

__all__ = ["ctc_loss", "use"]

_Model = TypeVar("_Model", bound=torch.nn.Module)


def ctc_loss(
    logits: Tensor,
    labels: Tensor,
    logit_lengths: Tensor,
    blank_token_id: int,
    reduction: str = "mean",
    zero_infinity: bool = False,
    ignore_index: int = -100,
    *,
    on_invalid: OnInvalid = "raise",
    frame_mask: Any = None,
    delay_penalty: float = 0.0,
    **kwargs: Any,
) -> Tensor:
    """`transformers.loss.loss_ctc.ForCTCLoss`.

    Args:
        logits: [B, T, V]. float64 gives a float64 loss, where the original narrows it to float32.
        labels: [B, L]. Blanks and `ignore_index` are dropped wherever they stand.
        logit_lengths: Each sequence's number of frames.
        blank_token_id: The blank's class. Most models take `config.pad_token_id` for it.
        reduction: "none", "sum" or "mean", which first divides each loss by its label length.
        zero_infinity: Whether a sequence that cannot be aligned gets the loss 0, and not inf.
        ignore_index: The value that pads the labels.
        on_invalid: As in [`ctcx.ctc_loss`][ctcx.ctc_loss].
        frame_mask: As in `ctcx.ctc_loss`. A model passes it on from its own call.
        delay_penalty: Likewise.
        **kwargs: Models pass on keywords that are meant for other losses. They have no effect.
    """
    for name, fixed in (("blank", blank_token_id), ("time_major", False), ("normalize", True)):
        if kwargs.get(name, fixed) != fixed:
            raise TypeError(f"{name} is always {fixed} here; to choose it, call ctcx.ctc_loss")
    if blank_token_id is None:
        raise TypeError("blank_token_id must be given; most models take config.pad_token_id for it")
    loss: Callable[..., Tensor]
    if isinstance(logits, DeferredLogits):
        loss = functools.partial(
            ctcx.linear_ctc_loss, logits.hidden, logits.weight, bias=logits.bias
        )
        labels, classes = as_array("labels", labels, logits.hidden), len(logits.weight)
    else:
        loss = functools.partial(ctcx.ctc_loss, logits)
        labels, classes = as_array("labels", labels, logits), logits.shape[-1]
    doubtful = first_doubtful_label(labels.dtype, classes)
    if doubtful != math.inf:
        labels = labels.masked_fill(labels >= doubtful, math.nan)
    # In a narrow type, ignore_index and the blank would wrap or be rounded, and match a label.
    labels = labels.double() if labels.is_floating_point() else labels.long()
    kept = (labels != ignore_index) & (labels != blank_token_id)
    # Sorting moves the kept labels to the front. Indexing by the mask would make the host wait for
    # the GPU, to learn the size of the result.
    order = kept.to(torch.uint8).argsort(dim=-1, descending=True, stable=True)
    try:
        return loss(
            labels.gather(-1, order),
            logit_lengths,
            kept.sum(-1),
            blank=blank_token_id,
            reduction=reduction_for(reduction),
            zero_infinity=zero_infinity,
            on_invalid=on_invalid,
            frame_mask=frame_mask,
            delay_penalty=delay_penalty,
        )
    except (ValueError, TypeError) as error:
        raise as_runtime_error(error) from None


def use(
    model: _Model,
    *,
    on_invalid: OnInvalid = "raise",
    fused_head: bool = False,
    delay_penalty: float = 0.0,
) -> _Model:
    """Makes a model train with [`ctc_loss`][ctcx.compat.transformers.ctc_loss], and returns it.

    This sets the model's `loss_function`. That is not saved, so call this after each load.

    With `fused_head`, a training step with labels makes no logits, and its output has None in their
    place. Its gradients are those of the plain step. In `eval()`, under `no_grad`, without labels,
    and in a call of the head itself, the logits are made as before. The model becomes an instance
    of a subclass with the same name, and is saved as before. A wrapper that builds the output anew,
    as Accelerate's mixed precision does, drops the None, so read the output's fields by name.

    The head stays fused under FSDP2, PEFT (also with `modules_to_save=["lm_head"]`), a forward
    pre-hook or a parametrisation. It is left unfused, with one warning, on each step where
    something else may need the logits: a forward or backward hook on the head or on every module,
    LoRA on the head, a quantised head, a subclass's own `forward`, or another `loss_function`.

    Args:
        model: A `...ForCTC` model, or a wrapper that holds some.
        on_invalid: As in [`ctcx.ctc_loss`][ctcx.ctc_loss].
        fused_head: Whether to train with [`ctcx.linear_ctc_loss`][ctcx.linear_ctc_loss].
        delay_penalty: As in `ctcx.ctc_loss`, for every step.

    Raises:
        ValueError: If the model would ignore its `loss_function`, as in transformers 4.57.
    """
    check_keywords(on_invalid=on_invalid, delay_penalty=delay_penalty)
    models = [x for x in model.modules() if any("ForCTC" in c.__name__ for c in type(x).__mro__)]
    if not models:
        raise TypeError(f"model must be or hold a ...ForCTC model; got {type(model).__name__}")
    for each in models:
        if not _calls_loss_function(type(each)):
            raise ValueError(
                f"{type(each).__name__}.forward does not call self.loss_function, so it would "
                "ignore ctcx. Upgrade transformers, or call ctcx.compat.transformers.ctc_loss on "
                "the model's logits yourself."
            )
    loss: Callable[..., Tensor] = ctc_loss
    if on_invalid != "raise" or delay_penalty:
        loss = functools.partial(ctc_loss, on_invalid=on_invalid, delay_penalty=delay_penalty)
    for each in models:
        each.loss_function = loss  # type: ignore[assignment]
        set_fused_loss(each, loss if fused_head else None)
    return model


def _calls_loss_function(model_class: type) -> bool:
    for ancestor in model_class.__mro__:
        if "forward" in vars(ancestor):
            names = inspect.unwrap(vars(ancestor)["forward"]).__code__.co_names
            if "loss_function" in names or "forward" not in names:  # or else it calls super's
                return "loss_function" in names
    return False

"""A drop-in for `optax.ctc_loss`."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import ctcx
from ctcx.extend import OnInvalid, as_array

__all__ = ["ctc_loss"]


def ctc_loss(
    logits: Any,
    logit_paddings: Any,
    labels: Any,
    label_paddings: Any,
    *,
    blank_id: int = 0,
    log_epsilon: Any = -1e5,
    zero_infinity: bool = False,
    on_invalid: OnInvalid = "raise",
) -> jax.Array:
    """`optax.ctc_loss`: the loss of each sequence, [B].

    Args:
        logits: [B, T, V].
        logit_paddings: [B, T], with 1 for a frame to skip. Such frames may lie anywhere.
        labels: [B, L].
        label_paddings: [B, L], with 1 for padding. As in optax, the paddings are only counted, so
            they must follow a sequence's labels.
        blank_id: The blank's class.
        log_epsilon: Has no effect, since an impossible path has a probability of exactly 0 here.
        zero_infinity: Whether a sequence that cannot be aligned gets the loss 0, and not inf.
        on_invalid: As in [`ctcx.ctc_loss`][ctcx.ctc_loss].
    """
    logits = jnp.asarray(logits)
    if logits.ndim != 3:
        raise ValueError(f"logits must have shape [B, T, V]; got {list(logits.shape)}")
    labels = as_array("labels", labels, logits)
    label_paddings = as_array("label_paddings", label_paddings, logits)
    if labels.ndim != 2 or labels.shape != label_paddings.shape:
        raise ValueError(
            "labels and label_paddings must both have shape [B, L]; "
            f"got {list(labels.shape)} and {list(label_paddings.shape)}"
        )
    label_lengths = (label_paddings == 0).sum(axis=1, dtype=np.int32)
    frame_mask = None
    if logit_paddings is not None:
        frame_mask = as_array("logit_paddings", logit_paddings, logits) == 0
        if frame_mask.shape != logits.shape[:2]:
            raise ValueError(
                f"the frame paddings must have shape {list(logits.shape[:2])}; "
                f"got {list(frame_mask.shape)}"
            )
    return ctcx.ctc_loss(
        logits,
        labels,
        None,
        label_lengths,
        blank=blank_id,
        zero_infinity=zero_infinity,
        frame_mask=frame_mask,
        on_invalid=on_invalid,
    )

"""A drop-in for warp-ctc's TensorFlow binding."""

from typing import Any

import tensorflow as tf

import ctcx
from ctcx.compat.tensorflow import _logits, _with_rank
from ctcx.extend import OnInvalid

__all__ = ["ctc"]


@tf.autograph.experimental.do_not_convert
def ctc(
    activations: Any,
    flat_labels: Any,
    label_lengths: Any,
    input_lengths: Any,
    blank_label: int = 0,
    *,
    zero_infinity: bool = False,
    on_invalid: OnInvalid = "raise",
) -> tf.Tensor:
    """`warpctc_tensorflow.ctc`: the cost of each sequence, [B].

    Args:
        activations: Logits [T, B, V].
        flat_labels: The labels of all sequences, end to end.
        label_lengths: Each sequence's number of labels.
        input_lengths: Each sequence's number of frames.
        blank_label: The blank's class.
        zero_infinity: Whether a sequence that cannot be aligned gets the loss 0, and not inf.
        on_invalid: As in [`ctcx.ctc_loss`][ctcx.ctc_loss].
    """
    return ctcx.ctc_loss(
        _logits(activations),
        _with_rank(flat_labels, 1),
        _with_rank(input_lengths, 1),
        _with_rank(label_lengths, 1),
        blank=blank_label,
        time_major=True,
        zero_infinity=zero_infinity,
        on_invalid=on_invalid,
    )

"""Drop-ins for the CTC loss and beam search of `tf.compat.v1.nn`."""

from typing import Any

import tensorflow as tf

import ctcx
from ctcx.compat.tensorflow import _beams, _logits, _rows_of, _with_rank
from ctcx.extend import OnInvalid

__all__ = ["ctc_beam_search_decoder", "ctc_loss"]


@tf.autograph.experimental.do_not_convert
def ctc_loss(
    labels: tf.SparseTensor,
    inputs: Any = None,
    sequence_length: Any = None,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
    time_major: bool = True,
    logits: Any = None,
    *,
    zero_infinity: bool = False,
    on_invalid: OnInvalid = "raise",
) -> tf.Tensor:
    """`tf.compat.v1.nn.ctc_loss`: the loss of each sequence, [B].

    Args:
        labels: A sparse tensor. Trailing labels of V - 1 and above are padding.
        inputs: Logits [T, B, V] or [B, T, V], with the blank last.
        sequence_length: Each sequence's number of frames.
        preprocess_collapse_repeated: Whether equal neighbours among the labels are merged first.
        ctc_merge_repeated: With False, each frame that is not blank is a label of its own. That
            makes a copy of twice the size of the logits.
        ignore_longer_outputs_than_inputs: Another name for `zero_infinity`.
        time_major: Whether the frames are the first axis.
        logits: Another name for `inputs`.
        zero_infinity: Whether a sequence that cannot be aligned gets the loss 0, and not inf.
        on_invalid: As in [`ctcx.ctc_loss`][ctcx.ctc_loss].
    """
    if not isinstance(labels, tf.SparseTensor):
        raise TypeError(f"labels must be a SparseTensor; got {type(labels).__name__}")
    if (inputs is None) == (logits is None):
        raise ValueError("exactly one of inputs and logits must be given")
    if sequence_length is None:
        raise ValueError("sequence_length must be given")
    logits = _logits(inputs if logits is None else logits)
    if logits.shape.rank != 3:
        raise ValueError(f"inputs must have three axes; got shape {logits.shape}")
    sequence_length = _with_rank(sequence_length, 1)

    rows = _without_padding(_rows_of(labels)[0], blank=tf.shape(logits)[2] - 1)
    if preprocess_collapse_repeated:
        rows = _collapsed(rows)
    if not ctc_merge_repeated:
        logits = _with_blanks_between(logits, frame_axis=0 if time_major else 1)
        sequence_length = 2 * tf.convert_to_tensor(sequence_length)
    return ctcx.ctc_loss(
        logits,
        rows,
        sequence_length,
        rows.row_lengths(),
        blank=-1,
        time_major=time_major,
        zero_infinity=zero_infinity or ignore_longer_outputs_than_inputs,
        on_invalid=on_invalid,
    )


@tf.autograph.experimental.do_not_convert
def ctc_beam_search_decoder(
    inputs: Any,
    sequence_length: Any,
    beam_width: int = 100,
    top_paths: int = 1,
    merge_repeated: bool = True,
) -> tuple[list[tf.SparseTensor], tf.Tensor]:
    """`tf.compat.v1.nn.ctc_beam_search_decoder`.

    It is [that of `tf.nn`][ctcx.compat.tensorflow.ctc_beam_search_decoder] with one more argument.
    `merge_repeated` merges equal labels even where a blank separates them.
    """
    paths, scores = _beams(inputs, sequence_length, beam_width, top_paths)
    return [(_collapsed(x) if merge_repeated else x).to_sparse() for x in paths], scores


def _without_padding(rows: tf.RaggedTensor, blank: tf.Tensor) -> tf.RaggedTensor:
    """Drops trailing padding. Padding before a label stays, so that the core refuses it."""
    places = tf.ragged.range(rows.row_lengths())
    is_label = tf.cast(rows, tf.int32) < blank
    last = tf.reduce_max(tf.where(is_label, places, tf.constant(-1, tf.int64)), axis=1)
    return tf.ragged.boolean_mask(rows, places <= last[:, None])


def _collapsed(rows: tf.RaggedTensor) -> tf.RaggedTensor:
    is_first = tf.equal(tf.ragged.range(rows.row_lengths()).values, 0)
    differs = tf.not_equal(rows.values, tf.roll(rows.values, 1, 0))
    return tf.ragged.boolean_mask(rows, rows.with_values(is_first | differs))


def _with_blanks_between(logits: tf.Tensor, frame_axis: int) -> tf.Tensor:
    """A certain blank after each frame keeps equal labels on adjacent frames from merging."""
    sizes = tf.unstack(tf.shape(logits))
    blank = tf.cast(tf.one_hot(sizes[2] - 1, sizes[2], 0.0, float("-inf")), logits.dtype)
    pairs = tf.stack([logits, tf.broadcast_to(blank, sizes)], frame_axis + 1)
    sizes[frame_axis] *= 2
    return tf.reshape(pairs, sizes)

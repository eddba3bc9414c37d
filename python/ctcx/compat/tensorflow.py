"""Drop-ins for the CTC loss and decoders of `tf.nn`.

In the decoders, a sequence with NaN gets no labels and the score NaN. A narrow beam may keep other
prefixes than TensorFlow's does, so scores can differ a little.
"""

from typing import Any

import tensorflow as tf

import ctcx
from ctcx.compat._float_lengths import first_doubtful_length, whole_on_host
from ctcx.extend import OnInvalid

__all__ = ["ctc_beam_search_decoder", "ctc_greedy_decoder", "ctc_loss"]


@tf.autograph.experimental.do_not_convert
def ctc_loss(
    labels: Any,
    logits: Any,
    label_length: Any,
    logit_length: Any,
    logits_time_major: bool = True,
    unique: Any = None,
    blank_index: int | None = None,
    name: str | None = None,
    *,
    zero_infinity: bool = False,
    on_invalid: OnInvalid = "raise",
) -> tf.Tensor:
    """`tf.nn.ctc_loss`: the loss of each sequence, [B].

    Args:
        labels: Dense [B, L], or a sparse tensor. In both, the blank among the labels is an error.
        logits: [T, B, V], or [B, T, V].
        label_length: Each sequence's number of labels. Sparse labels give their own.
        logit_length: Each sequence's number of frames. With dense labels, these may be floats that
            are whole.
        logits_time_major: Whether the frames are the first axis.
        unique: A hint for TPUs, which has no effect.
        blank_index: The blank's class. It is 0 by default, but sparse labels need it to be given.
        name: The name scope of the ops.
        zero_infinity: Whether a sequence that cannot be aligned gets the loss 0, and not inf.
        on_invalid: As in [`ctcx.ctc_loss`][ctcx.ctc_loss].
    """
    with tf.name_scope(name or "ctc_loss"):
        if isinstance(labels, tf.SparseTensor):
            if blank_index is None:
                raise ValueError("blank_index must be given when labels is a SparseTensor")
            labels, label_length = _rows_of(labels)
        else:
            logit_length = _whole(logit_length)
        return ctcx.ctc_loss(
            _logits(logits),
            _with_rank(labels, 2),
            _with_rank(logit_length, 1),
            _with_rank(label_length, 1),
            blank=0 if blank_index is None else blank_index,
            time_major=logits_time_major,
            zero_infinity=zero_infinity,
            on_invalid=on_invalid,
        )


@tf.autograph.experimental.do_not_convert
def ctc_greedy_decoder(
    inputs: Any, sequence_length: Any, merge_repeated: bool = True, blank_index: int | None = None
) -> tuple[list[tf.SparseTensor], tf.Tensor]:
    """`tf.nn.ctc_greedy_decoder`, computed by [`ctcx.best_path`][ctcx.best_path].

    Args:
        inputs: Logits [T, B, V].
        sequence_length: Each sequence's number of frames.
        merge_repeated: Whether a label that lasts several frames is given only once.
        blank_index: The blank's class, by default the last.

    Returns:
        A list of one sparse tensor of labels, and minus the sum of the path's logits [B, 1].
    """
    path = ctcx.best_path(
        _batch_of_logits(inputs),
        _with_rank(sequence_length, 1),
        blank=-1 if blank_index is None else blank_index,
        time_major=True,
        normalize=False,
    )
    rows = _unpadded(path.labels)
    if not merge_repeated:
        durations = path.ends - path.starts  # 0 in padding
        labels = tf.repeat(tf.reshape(path.labels, [-1]), tf.reshape(durations, [-1]))
        lengths = tf.cast(tf.reduce_sum(durations, 1), tf.int64)
        rows = tf.RaggedTensor.from_row_lengths(tf.cast(labels, tf.int64), lengths)
    return [rows.to_sparse()], -path.score[:, None]


@tf.autograph.experimental.do_not_convert
def ctc_beam_search_decoder(
    inputs: Any, sequence_length: Any, beam_width: int = 100, top_paths: int = 1
) -> tuple[list[tf.SparseTensor], tf.Tensor]:
    """`tf.nn.ctc_beam_search_decoder`, computed by [`ctcx.beam_decode`][ctcx.beam_decode].

    Args:
        inputs: Logits [T, B, V], with the blank last.
        sequence_length: Each sequence's number of frames.
        beam_width: How many prefixes the search keeps.
        top_paths: How many results it gives.

    Returns:
        A sparse tensor of labels for each of the best paths, and log-probabilities [B, top_paths].
    """
    paths, scores = _beams(inputs, sequence_length, beam_width, top_paths)
    return [rows.to_sparse() for rows in paths], scores


def _beams(
    inputs: Any, sequence_length: Any, beam_width: int, top_paths: int
) -> tuple[list[tf.RaggedTensor], tf.Tensor]:
    labels, _, scores = ctcx.beam_decode(
        _batch_of_logits(inputs),
        _with_rank(sequence_length, 1),
        beam_width=beam_width,
        top=top_paths,
        blank=-1,
        time_major=True,
    )
    return [_unpadded(x) for x in tf.unstack(labels, top_paths, axis=1)], scores


def _unpadded(labels: tf.Tensor) -> tf.RaggedTensor:
    return tf.ragged.boolean_mask(tf.cast(labels, tf.int64), labels >= 0)


def _batch_of_logits(inputs: Any) -> tf.Tensor:
    logits = _logits(inputs)
    if logits.shape.rank != 3:
        raise ValueError(f"inputs must have shape [T, B, V]; got {logits.shape.as_list()}")
    return logits


def _logits(logits: Any) -> tf.Tensor:
    if type(logits).__name__.endswith("KerasTensor"):
        ctcx.validate(logits, [])  # raises the error that explains symbolic Keras tensors
    return _with_rank(tf.convert_to_tensor(logits), 3)


def _whole(lengths: Any) -> Any:
    """Float lengths as integers. One that is not whole becomes -1, which the core refuses."""
    if not tf.is_tensor(lengths):
        return whole_on_host("logit_length", lengths)
    if not lengths.dtype.is_floating:
        return lengths
    if tf.executing_eagerly() and "CPU" in lengths.device.rpartition("/")[2]:
        return whole_on_host("logit_length", lengths)
    exact = (lengths == tf.floor(lengths)) & (lengths < first_doubtful_length(lengths.dtype.name))
    return tf.cast(tf.where(exact, lengths, -tf.ones_like(lengths)), tf.int64)


def _rows_of(labels: tf.SparseTensor) -> tuple[tf.RaggedTensor, tf.Tensor]:
    """Ragged rows and their lengths. As in TensorFlow, gaps within a sparse row are ignored."""
    labels = tf.sparse.reorder(labels)
    rows = tf.RaggedTensor.from_value_rowids(
        labels.values, labels.indices[:, 0], nrows=labels.dense_shape[0]
    )
    return rows, rows.row_lengths()


def _with_rank(value: Any, rank: int) -> Any:
    """Gives a rank to a traced tensor that has none, since TensorFlow's functions accept those."""
    unknown = tf.is_symbolic_tensor(value) and value.shape.rank is None
    return tf.ensure_shape(value, [None] * rank) if unknown else value

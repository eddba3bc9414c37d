"""Layers that take a padded batch's lengths as an input, since most Keras layers drop a mask."""

import math
from typing import Any

import keras
from keras import ops

import ctcx
from ctcx.compat._keras_numbers import whole_lengths
from ctcx.extend import as_integer


class _OfLengths(keras.layers.Layer):
    """The base of layers that take sequences [B, T, ...] and their lengths, [B] or [B, 1]."""

    def __init__(self, **keywords: Any) -> None:
        # A mixed policy would round lengths that are floats.
        super().__init__(**{**keywords, "autocast": False})
        self.supports_masking = True

    def compute_output_spec(self, sequences: Any, lengths: Any, **_: Any) -> Any:
        self._check_shapes(sequences, lengths)
        return keras.KerasTensor(sequences.shape, sequences.dtype)

    def _check_shapes(self, sequences: Any, lengths: Any) -> None:
        shape, given = tuple(sequences.shape), tuple(lengths.shape)
        if len(shape) < 2:
            raise ValueError(f"sequences must have shape [B, T, ...]; got {list(shape)}")
        batches = {n for n in (shape[0], *given[:1]) if isinstance(n, int)}
        if not given or given[1:] not in ((), (1,)) or len(batches) > 1:
            raise ValueError(
                f"lengths must have shape [B] or [B, 1], for sequences of shape {list(shape)}; "
                f"got {list(given)}"
            )

    def _lengths(self, sequences: Any, lengths: Any) -> Any:
        self._check_shapes(sequences, lengths)
        frames = sequences.shape[1]
        return ops.reshape(whole_lengths(lengths, frames if type(frames) is int else None), (-1,))


def _counted(sequences: Any, lengths: Any) -> Any:
    """[B, T]: true for the frames within the lengths."""
    return ops.arange(ops.shape(sequences)[1], dtype="int32")[None] < ops.cast(
        lengths[:, None], "int32"
    )


@keras.saving.register_keras_serializable("ctcx")
class FrameMask(_OfLengths):
    """`FrameMask()(sequences, lengths)` is the bool [B, T] to pass to a layer as `mask=`."""

    def call(self, sequences: Any, lengths: Any) -> Any:
        return _counted(sequences, self._lengths(sequences, lengths))

    def compute_mask(self, *_: Any) -> None:
        return None

    def compute_output_spec(self, sequences: Any, lengths: Any, **_: Any) -> Any:
        self._check_shapes(sequences, lengths)
        return keras.KerasTensor(sequences.shape[:2], "bool")


@keras.saving.register_keras_serializable("ctcx")
class PadWithZeros(_OfLengths):
    """`PadWithZeros()(sequences, lengths)` sets the frames past each length to 0.

    A convolution with "same" padding then gives each sequence the result that it would get alone.
    """

    def call(self, sequences: Any, lengths: Any) -> Any:
        counted = _counted(sequences, self._lengths(sequences, lengths))
        for _ in sequences.shape[2:]:
            counted = ops.expand_dims(counted, -1)
        return ops.where(counted, sequences, ops.zeros((), sequences.dtype))


@keras.saving.register_keras_serializable("ctcx")
class PadWithBlanks(_OfLengths):
    """`PadWithBlanks(blank)(logits, lengths)` makes each frame past a length a certain blank.

    Such frames add nothing to a loss or to a decoding with the same `blank`, and get no gradient.
    So a model that ends with this layer needs no other way to tell its frame counts. `predict`
    returns those frames too.

    In training, a length that is negative, not whole, or more than T raises an error. Outside
    training, such a sequence gets NaN: the layer then uses no op of ctcx, so that the model can be
    served without ctcx.

    Args:
        blank: The blank's class. A negative one counts from the end.
        **keywords: Those of any Keras layer.
    """

    def __init__(self, blank: int = 0, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.blank = as_integer("blank", blank)

    def _check_shapes(self, logits: Any, lengths: Any) -> None:
        if len(logits.shape) != 3 or logits.shape[2] is None:
            raise ValueError(f"logits must have shape [B, T, V], with V known; got {logits.shape}")
        if not -logits.shape[2] <= self.blank < logits.shape[2]:
            raise ValueError(
                f"blank must be one of the {logits.shape[2]} classes; got {self.blank}"
            )
        super()._check_shapes(logits, lengths)

    def call(self, logits: Any, lengths: Any, training: bool = False) -> Any:
        lengths = self._lengths(logits, lengths)
        if training:
            # This decoding only checks the lengths: on some backends, nothing but the core can
            # raise an error from a compiled step.
            valid = ctcx.greedy_decode(ops.zeros_like(logits[:, :, :1]), lengths)[1] >= 0
        else:
            valid = ops.logical_and(lengths >= 0, ops.less_equal(lengths, ops.shape(logits)[1]))
        classes = logits.shape[2]
        blank = ops.where(ops.arange(classes) == self.blank % classes, 0.0, -math.inf)
        filling = ops.cast(ops.where(valid[:, None, None], blank, math.nan), logits.dtype)
        kept = ops.logical_and(_counted(logits, lengths), valid[:, None])
        return ops.where(kept[:, :, None], logits, filling)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "blank": self.blank}

"""Keras 3's CTC losses and decoder, and layers for padded batches, on TensorFlow, JAX and torch.

Import this module before loading a saved model that holds one of them. The functions also take the
symbolic tensors of a functional model. A label or length that a mixed policy may have rounded is
refused, and so is a length that is not whole.

The layers take sequences [B, T, ...] and their lengths, [B] or [B, 1]. They round nothing under a
mixed policy, and export as plain ops. They exist because Keras 3.16 drops a mask at every
convolutional and recurrent layer, with only a warning. Of all these names, only `ctc_batch_cost`
also works with tf_keras.
"""

import importlib
import os
import sys
from typing import Any

import keras
from keras import ops

import ctcx
from ctcx.compat._keras_arguments import _lengths, _loss_type, _size, _tensor
from ctcx.compat._keras_decoding import ctc_decode
from ctcx.compat._keras_numbers import unrounded_labels, whole_lengths
from ctcx.compat._keras_padding import FrameMask, PadWithBlanks, PadWithZeros
from ctcx.compat._keras_private import is_tf_keras_symbol, mask_of
from ctcx.extend import OnInvalid, as_integer, check_keywords

__all__ = [
    "CTC",
    "FrameMask",
    "PadWithBlanks",
    "PadWithZeros",
    "ctc_batch_cost",
    "ctc_decode",
    "ctc_loss",
]

_LEGACY = "ctcx.compat._keras_legacy"
if "tf_keras" in sys.modules or os.environ.get("TF_USE_LEGACY_KERAS") in ("1", "true", "True"):
    importlib.import_module(_LEGACY)  # so that its saved models load


def ctc_loss(
    target: Any,
    output: Any,
    target_length: Any,
    output_length: Any,
    mask_index: int = 0,
    *,
    zero_infinity: bool = False,
    on_invalid: OnInvalid = "raise",
) -> Any:
    """`keras.ops.ctc_loss`: the loss of each sequence, [B].

    Args:
        target: The labels [B, L].
        output: Logits [B, T, V].
        target_length: Each sequence's number of labels.
        output_length: Each sequence's number of frames.
        mask_index: The blank's class.
        zero_infinity: Whether a sequence that cannot be aligned gets the loss 0, and not inf.
        on_invalid: As in [`ctcx.ctc_loss`][ctcx.ctc_loss].
    """
    arguments = target, output, target_length, output_length
    if any(isinstance(argument, keras.KerasTensor) for argument in arguments):
        return _CTCLoss(mask_index, zero_infinity, on_invalid=on_invalid).symbolic_call(*arguments)
    output = _tensor("the logits", output, "B", "T", "V")
    return ctcx.ctc_loss(
        output,
        target,
        _lengths("output_length", output_length, _size(output, 1)),
        _lengths("target_length", target_length, _size(target, -1)),
        blank=mask_index,
        zero_infinity=zero_infinity,
        on_invalid=on_invalid,
    )


@keras.saving.register_keras_serializable("ctcx", "CTCLossOperation")
class _CTCLoss(keras.Operation):
    """`ctc_loss` as a node of a functional model."""

    def __init__(
        self,
        mask_index: int,
        zero_infinity: bool,
        name: str | None = None,
        on_invalid: OnInvalid = "raise",
    ) -> None:
        super().__init__(name=name)
        self.mask_index = mask_index
        self.zero_infinity = zero_infinity
        self.on_invalid = on_invalid

    def call(self, *arguments: Any) -> Any:
        target, output, target_length, output_length = arguments
        return ctc_loss(
            target,
            output,
            target_length,
            output_length,
            self.mask_index,
            zero_infinity=self.zero_infinity,
            on_invalid=self.on_invalid,
        )

    def compute_output_spec(self, target: Any, output: Any, *lengths: Any) -> Any:
        return keras.KerasTensor(output.shape[:1], _loss_type(output.dtype))


@keras.saving.register_keras_serializable("ctcx")
class CTC(keras.losses.Loss):
    """`keras.losses.CTC`, with any blank.

    Labels are padded at their end, with the blank or with -1, which the original counts as a label.
    Sample weights scale each loss before the reduction.

    To give it frame counts, end the model with [`PadWithBlanks`][ctcx.compat.keras.PadWithBlanks].
    It also skips the frames that a Keras mask hides, where the original gives an error or a wrong
    result, but most layers drop a mask.

    Args:
        reduction: As for any Keras loss.
        name: As for any Keras loss.
        dtype: The type of the loss. A half type does not apply, since Keras would round the labels
            to it.
        zero_infinity: Whether a sequence that cannot be aligned gets the loss 0, and not inf.
        blank: The blank's class. A negative one counts from the end.
        on_invalid: As in [`ctcx.ctc_loss`][ctcx.ctc_loss].
    """

    # Defaults for pickles from releases that lacked these attributes.
    blank: int = 0
    on_invalid: OnInvalid = "raise"

    def __init__(
        self,
        reduction: str | None = "sum_over_batch_size",
        name: str = "ctc",
        dtype: Any = None,
        *,
        zero_infinity: bool = False,
        blank: int = 0,
        on_invalid: OnInvalid = "raise",
    ) -> None:
        super().__init__(name=name, reduction=reduction, dtype=dtype)
        check_keywords(on_invalid=on_invalid)
        self.blank = as_integer("blank", blank)
        self.zero_infinity = zero_infinity
        self.on_invalid = on_invalid

    @property
    def dtype(self) -> str:
        """Keras casts the labels to this, and a half type would round the larger ones."""
        return _loss_type(super().dtype)

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        """The reduced loss of labels `y_true` [B, L] and logits `y_pred` [B, T, V]."""
        y_true = unrounded_labels(y_true, _size(y_pred, -1))  # before Keras widens them
        # Keras would apply the logits' mask, which is over frames, to the losses, which are per
        # sequence. Wrapping the logits in a dict hides the mask from Keras, and carries it to
        # `call`.
        mask, scored = mask_of(y_pred), {"logits": y_pred}
        if mask is not None:
            scored["frame_mask"] = ops.cast(ops.cast(mask, "bool"), self.dtype)
        if sample_weight is not None:
            scored["weights"] = ops.convert_to_tensor(sample_weight)
        return super().__call__(y_true, scored if len(scored) > 1 else y_pred, sample_weight)

    def call(self, y_true: Any, y_pred: Any) -> Any:
        scored = y_pred if isinstance(y_pred, dict) else {"logits": y_pred}
        losses = ctcx.ctc_loss(
            _tensor("the logits", scored["logits"], "B", "T", "V"),
            y_true,
            blank=self.blank,
            zero_infinity=self.zero_infinity,
            frame_mask=scored.get("frame_mask"),
            on_invalid=self.on_invalid,
        )
        if "weights" not in scored:
            return losses
        return ops.where(ops.reshape(scored["weights"], (-1,)) == 0, 0, losses)  # not 0 * inf

    def get_config(self) -> dict[str, Any]:
        keywords = ("zero_infinity", "blank", "on_invalid")
        return {**super().get_config(), **{name: getattr(self, name) for name in keywords}}


def _column(name: str, lengths: Any, batch: int | None, most: int | None) -> Any:
    lengths = ops.reshape(whole_lengths(ops.convert_to_tensor(lengths), most), (-1, 1))
    if None not in (batch, lengths.shape[0]) and lengths.shape[0] != batch:
        raise ValueError(f"{name} must have shape [{batch}, 1]; got {list(lengths.shape)}")
    return ops.cast(lengths, "int32")


def _is_padding(y_true: Any, y_pred: Any) -> Any:
    """Whether each label is V - 1 or more, and not just through a half type's rounding."""
    labels, blank = ops.cast(y_true, "float32"), ops.cast(ops.shape(y_pred)[-1] - 1, "float32")
    doubtful = ops.isnan(ops.cast(unrounded_labels(y_true, _size(y_pred, -1)), "float32"))
    return labels >= ops.where(doubtful, blank * (1 + 2**-7), blank)


def ctc_batch_cost(
    y_true: Any,
    y_pred: Any,
    input_length: Any,
    label_length: Any,
    *,
    zero_infinity: bool = False,
    on_invalid: OnInvalid = "raise",
) -> Any:
    """Keras 2's `keras.backend.ctc_batch_cost`: the loss of each sequence, [B, 1].

    Args:
        y_true: The labels [B, L]. As in the original, trailing labels of V - 1 and above are
            padding, even within `label_length`.
        y_pred: Probabilities [B, T, V], with the blank last. Keras's epsilon is added to them.
        input_length: Each sequence's number of frames, [B, 1] or [B].
        label_length: Each sequence's number of labels, likewise. A length that is not whole is
            refused as if it were -1.
        zero_infinity: Whether a sequence that cannot be aligned gets the loss 0, and not inf.
        on_invalid: As in [`ctcx.ctc_loss`][ctcx.ctc_loss].
    """
    arguments = [y_true, y_pred, input_length, label_length]
    if any(map(is_tf_keras_symbol, arguments)):
        return importlib.import_module(_LEGACY).CTCBatchCost(zero_infinity, on_invalid)(arguments)
    y_true, y_pred = _tensor("y_true", y_true, "B", "L"), _tensor("y_pred", y_pred, "B", "T", "V")
    logits = ops.log(ops.cast(y_pred, _loss_type(y_pred.dtype)) + keras.config.epsilon())
    input_length = _column("input_length", input_length, y_true.shape[0], _size(y_pred, 1))
    label_length = _column("label_length", label_length, y_true.shape[0], _size(y_true, 1))
    places = ops.cumsum(ops.ones_like(y_true, "int32"), axis=1)  # counted from 1
    within = places <= label_length
    is_label = ops.logical_and(within, ops.logical_not(_is_padding(y_true, y_pred)))
    last = ops.max(ops.where(is_label, places, 0), axis=1, keepdims=True, initial=0)
    # The new length is not simply `last`, because a length that is out of range must stay so, for
    # the core to refuse.
    padding = ops.sum(ops.cast(within, "int32"), axis=1, keepdims=True) - last
    losses = ctc_loss(
        y_true,
        logits,
        label_length - padding,
        input_length,
        -1,
        zero_infinity=zero_infinity,
        on_invalid=on_invalid,
    )
    return ops.expand_dims(losses, 1)

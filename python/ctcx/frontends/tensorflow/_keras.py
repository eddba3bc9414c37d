"""The loss as a class for `tf.keras`."""

from typing import Any

import numpy as np
import tensorflow as tf

from ctcx._ops import LOSS
from ctcx._ops.options import OnInvalid, Reduction, as_integer, options_from
from ctcx.frontends._shared.arguments import arguments_for, for_user
from ctcx.frontends._shared.reduction import reduced
from ctcx.frontends.tensorflow._frontend import TensorFlowFrontend, as_written
from ctcx.frontends.tensorflow._private import keras_mask

_KEYWORDS = (
    "blank",
    "time_major",
    "normalize",
    "reduction",
    "zero_infinity",
    "on_invalid",
    "delay_penalty",
)
_KERAS_3 = hasattr(tf.keras, "ops")  # TF_USE_LEGACY_KERAS makes it tf_keras


def _refuse_other_backends(y_pred: Any) -> None:
    if _KERAS_3 and not tf.is_tensor(y_pred) and tf.keras.ops.is_tensor(y_pred):
        raise TypeError(
            "ctcx.frontends.tensorflow.CTCLoss needs Keras's TensorFlow backend; "
            f"with the {tf.keras.backend.backend()} backend, use ctcx.compat.keras.CTC"
        )


def _unfolded(weights: tf.Tensor, mask: tf.Tensor, frame_axis: int) -> tf.Tensor:
    """Each sequence's weight, from its product with the mask, which tf_keras's `fit` passes.

    Weights that differ among a sequence's frames have no meaning, and give NaN.
    """
    mask = tf.cast(mask, tf.bool)
    least = tf.reduce_min(tf.where(mask, weights, np.inf), frame_axis)
    most = tf.reduce_max(tf.where(mask, weights, -np.inf), frame_axis)
    return tf.where(tf.reduce_any(mask, frame_axis), tf.where(least == most, most, np.nan), 1)


@tf.keras.utils.register_keras_serializable("ctcx")
class CTCLoss(tf.keras.losses.Loss):
    """[`ctc_loss`][ctcx.ctc_loss] as a Keras loss, with the same keywords and defaults.

    It serves Keras 3 on TensorFlow, and tf_keras with `TF_USE_LEGACY_KERAS=1`. It is called as
    `loss(y_true, y_pred, sample_weight=None, frame_mask=None)`, and the other keywords are given
    when it is made. Sample weights scale each sequence's loss before the reduction. As in Keras, a
    mean is also divided by the number of replicas, since a distribution strategy adds up their
    gradients.

    To give it frame counts, end the model with `ctcx.compat.keras.PadWithBlanks`. Without a
    `frame_mask`, it also skips the frames that a Keras mask hides, but most layers drop a mask.
    tf_keras's `fit` multiplies the sample weights by that mask, which this class undoes. Weights
    that differ among one sequence's frames then give it NaN.

    Args:
        name: The loss's name in Keras.
    """

    on_invalid, delay_penalty = "raise", 0.0  # for an older pickle

    def __init__(
        self,
        *,
        blank: int = 0,
        time_major: bool = False,
        normalize: bool = True,
        reduction: Reduction = "none",
        zero_infinity: bool = False,
        name: str = "ctc_loss",
        on_invalid: OnInvalid = "raise",
        delay_penalty: float = 0.0,
    ) -> None:
        super().__init__(name=name)
        options = options_from(reduction, on_invalid, delay_penalty=delay_penalty)
        self.reduction = reduction
        self.blank = as_integer("blank", blank)
        self.time_major = time_major
        self.normalize = normalize
        self.zero_infinity = zero_infinity
        self.on_invalid = on_invalid
        self.delay_penalty = options.delay_penalty

    # The inherited method would cast the logits, and apply a mask over frames to the losses.
    @as_written
    def __call__(
        self, y_true: Any, y_pred: Any, sample_weight: Any = None, *, frame_mask: Any = None
    ) -> tf.Tensor:
        _refuse_other_backends(y_pred)
        frontend = TensorFlowFrontend(y_pred)
        mask = keras_mask(y_pred)
        if frame_mask is None and mask is not None:
            frame_mask = tf.transpose(mask) if self.time_major else mask
        options = options_from(**self._keywords())
        targets = {"labels": y_true, "frame_mask": frame_mask}
        inputs, options, single = arguments_for(frontend, LOSS, y_pred, targets, options)
        losses, label_lengths = frontend.differentiable(LOSS, inputs, options._replace(reduction=0))
        if sample_weight is not None:
            weights = tf.cast(sample_weight, losses.dtype)
            if mask is not None and not _KERAS_3 and weights.shape.rank == 2:
                weights = _unfolded(weights, mask, frame_axis=0 if self.time_major else 1)
            weights = tf.reshape(weights, [-1])
            losses = tf.math.multiply_no_nan(losses, tf.broadcast_to(weights, tf.shape(losses)))
        loss = reduced(frontend.math, losses, label_lengths, options)
        loss = for_user(frontend, loss, single and not options.reduction)
        if self.reduction in ("none", "sum"):
            return loss
        return loss / tf.distribute.get_strategy().num_replicas_in_sync

    def get_config(self) -> dict[str, Any]:
        return {**self._keywords(), "name": self.name}

    def _keywords(self) -> dict[str, Any]:
        return {keyword: getattr(self, keyword) for keyword in _KEYWORDS}


CTCLoss.__module__ = "ctcx.frontends.tensorflow"  # so that files hold the public name

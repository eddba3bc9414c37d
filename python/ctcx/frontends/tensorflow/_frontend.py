"""The frontend for TensorFlow's tensors, in the forms that its users bring."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ctcx._ops import REDUCED_LOSS, Inputs, Operation, Options
from ctcx.frontends._shared.forms import host_array, leaves
from ctcx.frontends._shared.frontend import Frontend
from ctcx.frontends._shared.label_lists import stacked
from ctcx.frontends._shared.layer import Columns, Layer
from ctcx.frontends.tensorflow import _routes as routes
from ctcx.frontends.tensorflow._arithmetic import MATH
from ctcx.frontends.tensorflow._autodiff import differentiable_loss
from ctcx.frontends.tensorflow._head import head_loss
from ctcx.frontends.tensorflow._private import is_keras_symbol

_FLOATS = (tf.float32, tf.float64, tf.float16, tf.bfloat16)

# AutoGraph would spend seconds rewriting code that has no control flow on tensors.
as_written = tf.autograph.experimental.do_not_convert


def _refuse_keras_symbol(name: str, value: Any) -> None:
    if is_keras_symbol(value):
        raise TypeError(
            f"{name} is a KerasTensor, which has no values: call ctcx within a layer's `call`, "
            "give `compile` a ctcx loss, or use the functions of ctcx.compat.keras"
        )


def _ranked(name: str, value: Any) -> tf.Tensor:
    tensor = tf.convert_to_tensor(value)
    if tensor.shape.rank is None:
        raise ValueError(f"{name} must have a known rank; state it with tf.ensure_shape")
    return tensor


def _padded(name: str, rows: tf.SparseTensor | tf.RaggedTensor) -> tf.Tensor:
    """Pads with -1, which the core refuses within a row: a gap in a sparse one is a lost label.

    In a sparse mask or sparse lengths, a gap is 0, as it is in any other sparse tensor.
    """
    if isinstance(rows, tf.SparseTensor) and name != "labels":
        return tf.sparse.to_dense(tf.sparse.reorder(rows))
    if rows.dtype.is_unsigned or (rows.dtype.is_bool and name == "frame_mask"):
        rows = tf.cast(rows, tf.int64)
    if isinstance(rows, tf.RaggedTensor):
        return rows.to_tensor(default_value=-1)
    return tf.sparse.to_dense(tf.sparse.reorder(rows), default_value=-1)


def _dense(name: str, value: Any, advice: str = "") -> tf.Tensor:
    _refuse_keras_symbol(name, value)
    if isinstance(value, (tf.SparseTensor, tf.RaggedTensor)):
        raise TypeError(f"{name} must be a dense tensor{advice}; got a {type(value).__name__}")
    return _ranked(name, value)


class TensorFlowFrontend(Frontend):
    math = MATH
    has_mutable_arrays = False
    call = as_written(Frontend.call)

    def __init__(self, array: Any) -> None:
        self.device: str = getattr(array, "device", "")  # sparse and ragged tensors have none

    def accept_logits(self, logits: Any) -> tf.Tensor:
        return super().accept_logits(_dense("logits", logits, ", with input_lengths"))

    def accept_layer(self, layer: Layer) -> Layer:
        layer = layer.mapped(_dense)
        if layer.weight.shape.rank == 2 and layer.weight.shape[0] is None:
            raise ValueError("weight must have a known V; state it with tf.ensure_shape")
        return layer

    def convert(self, name: str, value: Any, classes: int | None) -> tf.Tensor:
        _refuse_keras_symbol(name, value)
        listed = isinstance(value, (list, tuple))
        if listed and not tf.executing_eagerly() and any(map(tf.is_tensor, leaves(value))):
            rows = [self.convert(name, item, classes) for item in value]
            # If the trace does not know the number of classes, assume that labels may be rounded.
            value = stacked(MATH, name, rows, classes or sys.maxsize)
        if not tf.is_tensor(value):
            value = tf.constant(host_array(name, value, classes))
        dtype = tf.as_dtype(value.dtype)
        if not (dtype.is_integer or dtype.is_bool or dtype in _FLOATS):
            raise TypeError(f"{name} must hold numbers; got a tensor of {dtype.name}")
        if isinstance(value, (tf.SparseTensor, tf.RaggedTensor)):
            value = _padded(name, value)
        return _ranked(name, value)

    def longest(self, label_lengths: tf.Tensor) -> int | None:
        if tf.is_symbolic_tensor(label_lengths) or routes.is_cpu(label_lengths.device):
            lengths = tf.get_static_value(label_lengths)
            if lengths is not None and label_lengths.dtype.is_integer:
                return int(np.max(lengths, initial=0))
        return None

    def run(self, operation: Operation, inputs: Inputs, options: Options) -> Sequence[tf.Tensor]:
        return routes.run(operation, inputs, options, self.device)

    def runs_eagerly(self, operation: Operation, inputs: Inputs) -> bool:
        on_cpu = tf.executing_eagerly() and routes.is_cpu(self.device or inputs[0].device)
        return on_cpu and operation is REDUCED_LOSS

    def differentiable(
        self, operation: Operation, inputs: Inputs, options: Options
    ) -> Sequence[tf.Tensor]:
        return differentiable_loss(self.run, operation, inputs, options)

    def head_loss(
        self, layer: Layer, columns: Columns, input_lengths: Any, options: Options
    ) -> tf.Tensor:
        return head_loss(self.run, layer, columns, options)

    def validate(self, inputs: Inputs, options: Options) -> None:
        if tf.executing_eagerly():
            super().validate(inputs, options)
        else:
            routes.check_in_graph(inputs, options)

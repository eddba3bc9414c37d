"""The forms that TensorFlow's users bring."""

import numpy as np
import pytest
from tensorflow_cases import assert_same_bits, batch, every_mode, loss_and_gradient, run, tf

import ctcx

LOGITS, LABELS, LENGTHS = batch()
EXPECTED = ctcx.ctc_loss_and_grad(LOGITS, LABELS, LENGTHS)


def ragged(labels):
    return tf.ragged.boolean_mask(labels, labels >= 0)


def shuffled_sparse(labels):
    rows = ragged(labels).to_sparse()
    return tf.SparseTensor(rows.indices[::-1], rows.values[::-1], rows.dense_shape)


FORMS = {
    "ragged": ragged,
    "unsigned ragged": lambda labels: tf.cast(ragged(labels), tf.uint8),
    "float ragged": lambda labels: tf.cast(ragged(labels), tf.float32),
    "sparse": lambda labels: ragged(labels).to_sparse(),
    "unordered sparse": shuffled_sparse,
    "list of tensors": lambda labels: [labels[b, :n] for b, n in enumerate([3, 1, 2, 0])],
}


@pytest.mark.parametrize("mode", ["eager", "graph"])
@pytest.mark.parametrize("form", FORMS)
def test_labels(mode, form):
    def function(logits, labels, lengths):
        return loss_and_gradient(logits, FORMS[form](labels), tf.unstack(lengths, 4))

    assert_same_bits(run(mode, function, LOGITS, LABELS, LENGTHS), EXPECTED)


def test_feasible_takes_ragged_labels():
    result = ctcx.feasible(ragged(LABELS), [3, 1, 2, 0])
    assert_same_bits(result, np.array([False, True, True, True]))


def test_a_gap_in_sparse_labels_is_refused():
    labels = tf.sparse.from_dense([[1, 0, 2]])  # drops a 0 that is a label here
    with pytest.raises(ValueError, match="sequence 0, position 1"):
        ctcx.ctc_loss(tf.constant(LOGITS[:1]), labels, blank=-1)


@every_mode
def test_variables(mode):
    logits, labels, lengths = tf.Variable(LOGITS), tf.Variable(LABELS), tf.Variable(LENGTHS)

    def function():
        with tf.GradientTape() as tape:
            loss = ctcx.ctc_loss(logits, labels, lengths)
        return loss, tape.gradient(loss, logits)

    assert_same_bits(run(mode, function), EXPECTED)


def test_the_gradient_is_that_of_the_value_that_the_loss_read():
    logits = tf.Variable(LOGITS)
    with tf.GradientTape() as tape:
        loss = ctcx.ctc_loss(logits, LABELS, LENGTHS)
    logits.assign_add(tf.random.normal(LOGITS.shape))
    assert_same_bits((loss, tape.gradient(loss, logits)), EXPECTED)


def test_the_logits_reach_the_core_without_a_copy(monkeypatch):
    def address(tensor):
        return ctcx._core.Buffer(tf.experimental.dlpack.to_dlpack(tensor)).address

    def spy(name, inputs, *rest):
        inputs[0] = ctcx._core.Buffer(inputs[0])
        seen.append(inputs[0].address)
        run_core(name, inputs, *rest)

    seen, run_core, logits = [], ctcx._core.run, tf.constant(LOGITS)
    monkeypatch.setattr(ctcx._core, "run", spy)
    loss_and_gradient(logits, LABELS)
    assert seen == [address(logits)] * 2


def test_rows_and_ragged_labels_beside_another_framework_s_logits():
    logits, labels, _ = batch()
    rows = [tf.constant(row[row >= 0]) for row in labels]
    for form in (rows, tf.ragged.stack(rows)):
        assert_same_bits(ctcx.ctc_loss(logits, form), ctcx.ctc_loss(logits, labels))


def test_flat_labels_of_unknown_size_with_constant_lengths():
    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32)])
    def function(labels):
        return loss_and_gradient(tf.constant(LOGITS), labels, LENGTHS, [3, 1, 2, 0])

    assert_same_bits(function(LABELS[LABELS >= 0]), EXPECTED)


@pytest.mark.parametrize("form", [tf.sparse.from_dense, tf.RaggedTensor.from_tensor])
@pytest.mark.parametrize("dtype", [bool, np.int32])
def test_a_sparse_or_ragged_frame_mask(form, dtype):
    mask = (np.arange(LOGITS.shape[1]) < LENGTHS[:, None]).astype(dtype)
    losses = ctcx.ctc_loss(tf.constant(LOGITS), LABELS, frame_mask=form(mask))
    assert_same_bits(losses, EXPECTED[0])

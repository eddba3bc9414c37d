"""MLX's memory, types and modules."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ctcx
from cases import assert_right, random_batch
from ctcx import _core

mx = pytest.importorskip("mlx.core")

BATCH = LOGITS, *TARGETS = random_batch(3, 9, 5, 3)


def address(array):
    return np.asarray(
        memoryview(array.view(mx.uint16) if array.itemsize == 2 else array)
    ).ctypes.data


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_the_core_works_in_the_memory_of_the_logits_and_the_gradient(monkeypatch, dtype):
    seen, run = {}, _core.run

    def spy(name, inputs, outputs, *rest):
        seen[name] = inputs[0].address, outputs[0].address
        run(name, inputs, outputs, *rest)

    monkeypatch.setattr(_core, "run", spy)
    logits = mx.array(LOGITS).astype(getattr(mx, dtype))
    gradient = mx.grad(lambda x: ctcx.ctc_loss(x.swapaxes(0, 1), *TARGETS, time_major=True).sum())(
        logits
    )
    assert seen["forward"][0] == address(logits)
    assert seen["gradient"] == (address(logits), address(gradient))
    assert memoryview(gradient).c_contiguous


def test_outside_a_transform_a_model_s_activations_are_freed():
    mx.clear_cache()
    before = mx.get_active_memory()
    activations = mx.arange(2**20, dtype=mx.float32) + 1
    logits = mx.array(LOGITS) + 0 * activations.min()
    del activations
    ctcx.greedy_decode(logits)
    mx.synchronize()
    assert mx.get_active_memory() - before < 2**20


def test_a_training_step_leaves_nothing_behind():
    logits = mx.zeros((3, 2000, 100))
    step = mx.grad(lambda x: ctcx.ctc_loss(x * 2, TARGETS[0], reduction="sum"))
    mx.eval(logits)
    before = mx.get_active_memory()
    for _ in range(3):
        mx.eval(step(logits))
    mx.synchronize()
    assert mx.get_active_memory() - before < 10_000


def test_out_spares_arrays_that_have_yet_to_read_it():
    out = mx.ones(LOGITS.shape)
    mx.eval(out)
    pending = out + 1
    loss, gradient = ctcx.ctc_loss_and_grad(mx.array(LOGITS), *TARGETS, out=out)
    assert gradient is out
    assert_right((np.array(loss), np.array(out)), BATCH)
    assert_array_equal(pending, 2)


def test_out_may_be_a_numpy_array_and_labels_a_capsule():
    out = np.empty_like(LOGITS)
    loss, _ = ctcx.ctc_loss_and_grad(mx.array(LOGITS), *[x.__dlpack__() for x in TARGETS], out=out)
    assert_right((np.array(loss), out), BATCH)


def test_labels_beside_numpy_logits_and_the_type_for_a_workspace():
    assert_right(ctcx.ctc_loss_and_grad(LOGITS, *map(mx.array, TARGETS)), BATCH)
    sizes = {"batch": 3, "frames": 9, "classes": 5, "max_label_length": 3}
    size = ctcx.workspace_size(**sizes, dtype=mx.float64, device=mx.cpu)
    assert size == ctcx.workspace_size(**sizes, dtype="float64", device="cpu")


def test_labels_that_may_have_been_rounded_are_refused():
    labels = mx.array([[301]], mx.bfloat16)
    for form in (labels, list(labels)):
        with pytest.raises(ValueError, match="may have been rounded"):
            ctcx.ctc_loss(mx.zeros((1, 4, 400)), form)


def test_a_module_learns_its_labels():
    from mlx import nn, optimizers

    mx.random.seed(0)
    model, optimizer = nn.Linear(6, 4), optimizers.Adam(0.3)
    features, labels = mx.eye(6)[None], [[1, 3, 3]]
    step = nn.value_and_grad(model, lambda: ctcx.ctc_loss(model(features), labels).sum())
    for _ in range(30):
        loss, gradients = step()
        optimizer.update(model, gradients)
    decoded, length = ctcx.greedy_decode(model(features))
    assert loss.item() < 0.05
    assert decoded[:, : length.item()].tolist() == labels


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_the_text_functions_do_not_use_mlx_s_capsules(monkeypatch, dtype):
    """On a Mac those name the GPU, which neither the core nor NumPy accepts."""
    logits = mx.array(LOGITS[0]).astype(getattr(mx, dtype))
    decoder = ctcx.Decoder(ctcx.Alphabet(["<blank>", *"abcd"]))
    expected = decoder.decode(np.array(logits.astype(mx.float32)))
    monkeypatch.setattr(mx.array, "__dlpack__", None)
    assert decoder.decode(logits) == expected


def test_the_workspace_for_mlx_s_gpu_is_that_of_the_cpu():
    sizes = dict(batch=2, frames=9, classes=5, max_label_length=3, dtype=mx.float32)
    expected = ctcx.workspace_size(**sizes, device="cpu")
    assert ctcx.workspace_size(**sizes, device=mx.gpu) == expected
    assert ctcx.workspace_size(**sizes, device=mx.Device(mx.gpu)) == expected

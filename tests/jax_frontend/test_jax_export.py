import jax
import jax.export
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jax_cases import (
    assert_same_bits,
    beam_decode,
    best_path,
    loss_and_grad,
    masked_and_skipping,
    problem,
)

import ctcx
from cases import run_python

ALLOWED = [jax.export.DisabledSafetyCheck.custom_call("ctcx_v1")]

RELOAD = """
import pathlib, sys
import jax, numpy as np
import ctcx.frontends.jax

loss = jax.export.deserialize(pathlib.Path(sys.argv[1]).read_bytes()).call
for batch, frames, width in (3, 9, 2), (1, 20, 7):
    logits = np.random.default_rng(0).normal(size=(batch, frames, 6)).astype(np.float32)
    labels = np.full((batch, width), 2, np.int32)
    losses, gradient = ctcx.ctc_loss_and_grad(logits, labels)
    assert (loss(logits, labels) == losses).all()
    assert (jax.grad(lambda x: loss(x, labels).sum())(logits) == gradient).all()
"""


def test_reloads_in_a_new_process_with_any_sizes_and_its_gradient(tmp_path):
    batch, frames, width = jax.export.symbolic_shape("batch, frames, width")
    exported = jax.export.export(jax.jit(ctcx.ctc_loss), disabled_checks=ALLOWED)(
        jax.ShapeDtypeStruct((batch, frames, 6), "float32"),
        jax.ShapeDtypeStruct((batch, width), "int32"),
    )
    (tmp_path / "loss").write_bytes(exported.serialize(vjp_order=1))
    run_python("-c", RELOAD, tmp_path / "loss")


def test_sharded_program():
    arrays = problem()
    mesh = Mesh(np.array(jax.devices()[:4]), ("data",))
    sharded = jax.device_put(arrays, NamedSharding(mesh, PartitionSpec("data")))
    exported = jax.export.export(jax.jit(loss_and_grad), disabled_checks=ALLOWED)(*sharded)
    reloaded = jax.jit(jax.export.deserialize(exported.serialize()).call)
    assert "all-gather" not in reloaded.lower(*sharded).compile().as_text()
    assert_same_bits(reloaded(*sharded), ctcx.ctc_loss_and_grad(*arrays))


def test_later_inputs_and_options_are_stored():
    export = jax.export.export(jax.jit(masked_and_skipping), disabled_checks=ALLOWED)
    reloaded = jax.export.deserialize(export(*problem()).serialize())
    assert_same_bits(reloaded.call(*problem(seed=1)), masked_and_skipping(*problem(seed=1)))


def test_lowers_for_cuda():
    export = jax.export.export(jax.jit(loss_and_grad), platforms=["cuda"], disabled_checks=ALLOWED)
    assert export(*problem()).mlir_module().count("custom_call @ctcx_v1") == 2


@pytest.mark.parametrize("function", [ctcx.align, best_path, beam_decode])
def test_a_program_that_returns_a_named_tuple_can_be_stored(function):
    logits, labels, *_ = arrays = problem()
    sizes = f"b, t, {logits.shape[2]}", f"b, {labels.shape[1]}", "b", "b"
    specs = jax.export.symbolic_args_specs(tuple(arrays), sizes)
    stored = jax.export.export(jax.jit(function), disabled_checks=ALLOWED)(*specs).serialize()
    results, expected = jax.export.deserialize(stored).call(*arrays), function(*arrays)
    assert type(results) is type(expected)
    assert_same_bits(results, expected)


def test_flat_labels_of_symbolic_size_with_constant_lengths():
    logits = np.random.default_rng(0).normal(size=(2, 6, 5)).astype(np.float32)
    loss = jax.jit(lambda logits, labels: ctcx.ctc_loss(logits, labels, None, [2, 1]))
    exported = jax.export.export(loss, disabled_checks=ALLOWED)(
        logits, jax.ShapeDtypeStruct(jax.export.symbolic_shape("total"), "int32")
    )
    assert_same_bits(
        exported.call(logits, np.int32([1, 2, 3])), ctcx.ctc_loss(logits, [[1, 2], [3]])
    )

"""The tests of ci/xla-gpu. They compile for four H100s that are only described, and run nothing."""

import collections
import functools
import math
import re
from pathlib import Path
from unittest import mock

import jax
import jax.export
import jax.numpy as jnp
import numpy as np
import pytest
from jax._src import xla_bridge  # no public function takes a description of a GPU
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import ctcx
import ctcx.frontends.jax

B, T, V, L = 8, 50, 1025, 12
PLANNED, STORED = "ctcx_planned", "ctcx_v1"
STORED_PROGRAMS = sorted((Path(__file__).parents[1] / "tests" / "stored").glob("*/jax/*.jax"))

H100 = {
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "registers_per_core_limit": 2**16,
    "registers_per_block_limit": 2**16,
    "shared_memory_per_block": 48 * 2**10,
    "shared_memory_per_block_optin": 227 * 2**10,
    "shared_memory_per_core": 228 * 2**10,
    "l2_cache_size": 50 * 2**20,
    "device_memory_size": 80 * 10**9,
    "memory_bandwidth": 3350 * 10**9,
    "cuda_compute_capability": "{ major: 9 }",
    # XLA makes command buffers only for versions that support them.
    **dict.fromkeys(["driver_version", "runtime_version"], '"13.0.0"'),
    "compile_time_toolkit_version": '"13.0.0"',
}


@functools.cache
def gpus():
    fields = " ".join(f"{name}: {value}" for name, value in H100.items())
    config = f'platform_name: "CUDA" device_description_str: "H100" gpu_device_info {{ {fields} }}'
    topology = xla_bridge._topology_factories["cuda"]("", target_config=config, topology="1x1x4")
    return np.array(topology._make_compile_only_devices())


def problem(*, devices=1, stack=(), dtype="float32", time_major=False, flat=False, shapes=None):
    """Described arguments, divided among the devices by sequence."""
    shapes = shapes or [(B, T, V), (B * L,) if flat else (B, L), (B,), (B,)]
    axes = [["batch"], [] if flat else ["batch"], ["batch"], ["batch"]]
    if time_major:
        shapes[0], axes[0] = (T, B, V), [None, "batch"]
    mesh = Mesh(gpus()[:devices], ("batch",))
    return [
        jax.ShapeDtypeStruct(
            (*stack, *shape),
            kind,
            sharding=NamedSharding(mesh, PartitionSpec(*[None] * len(stack), *spec)),
        )
        for shape, kind, spec in zip(shapes, [dtype, *["int32"] * 3], axes, strict=True)
    ]


def compiled_text(function, arguments, **options):
    return jax.jit(function).lower(*arguments).compile(options or None).as_text()


def calls_in(text):
    """How often each operation is called through each target."""
    pattern = r'custom_call_target="(ctcx\w*)".*operation = \\?"(\w+)'
    return collections.Counter(re.findall(pattern, text))


def elements_of(text, instruction):
    """The size of the largest array that any such instruction gives."""
    results = re.findall(rf"= (.*?) {instruction}(?:-start)?\(", text)
    shapes = re.findall(r"\[([\d,]+)\]", " ".join(results))
    return max((math.prod(map(int, shape.split(","))) for shape in shapes), default=0)


def step(logits, *targets, **options):
    return jax.value_and_grad(lambda x: ctcx.ctc_loss(x, *targets, **options).sum())(logits)


def hessian_product(logits, *targets):
    return jax.jvp(lambda x: step(x, *targets)[1], [logits], [jnp.cos(logits)])[1]


def greedy(logits, labels, input_lengths, label_lengths):
    return ctcx.greedy_decode(logits, input_lengths)


def best_path(logits, labels, input_lengths, label_lengths):
    return ctcx.best_path(logits, input_lengths)


def feasible(logits, *targets):
    return ctcx.feasible(*targets)


def accumulated(*stacks):
    return jax.lax.map(lambda batch: step(*batch), stacks)


STEP = {"forward", "gradient"}
# Each program's function, the form of its arguments, and the operations that it must call.
PROGRAMS = {
    "loss": (ctcx.ctc_loss, {}, {"loss"}),
    "gradient": (step, {}, STEP),
    "hessian product": (hessian_product, {}, {"forward", "curvature"}),
    "vmap": (jax.vmap(step), dict(stack=(3,)), STEP),
    "loop": (accumulated, dict(stack=(3,)), STEP),
    "time-major": (functools.partial(step, time_major=True), dict(time_major=True), STEP),
    "flat labels": (step, dict(flat=True), {"measure", *STEP}),
    "bfloat16": (step, dict(dtype="bfloat16"), STEP),
    "posteriors": (ctcx.posteriors, {}, {"forward", "posteriors"}),
    "priors": (ctcx.priors, {}, {"forward", "priors"}),
    "align": (ctcx.align, {}, {"align"}),
    "greedy": (greedy, {}, {"greedy"}),
    "best path": (best_path, {}, {"best_path"}),
    "feasible": (feasible, {}, {"measure"}),
}


def test_the_compiler_refuses_a_call_that_has_no_handler():
    """So a program that compiles has found its handler."""
    call = jax.ffi.ffi_call("ctcx_absent", jax.ShapeDtypeStruct((B,), "float32"))
    with pytest.raises(jax.errors.JaxRuntimeError, match="ctcx_absent"):
        compiled_text(call, problem())


@pytest.mark.parametrize("name", PROGRAMS)
def test_on_one_gpu_every_call_lands_in_a_command_buffer(name, tmp_path):
    function, form, operations = PROGRAMS[name]
    # By default a few calls are too few for a command buffer.
    options = dict(xla_dump_to=str(tmp_path), xla_gpu_graph_min_graph_size=1)
    calls = calls_in(compiled_text(function, problem(**form), **options))
    assert calls == {(PLANNED, operation): 1 for operation in operations}

    (dump,) = tmp_path.glob("*thunk_sequence_after_thunk_passes.txt")
    enclosing, found = {}, 0  # the kind of the latest thunk at each depth
    for indent, kind in re.findall(r"^( *)\d+: (\w+)", dump.read_text("utf-8"), re.MULTILINE):
        enclosing = {depth: x for depth, x in enclosing.items() if depth < len(indent)}
        found += kind == "kCustomCall" and "kCommandBuffer" in enclosing.values()
        enclosing[len(indent)] = kind
    assert found == len(operations), dump.read_text("utf-8")


@pytest.mark.parametrize("name", PROGRAMS)
def test_on_four_gpus_each_keeps_its_own_logits(name):
    function, form, operations = PROGRAMS[name]
    text = compiled_text(function, problem(devices=4, **form))
    assert {operation for _, operation in calls_in(text)} == operations
    for collective in ("all-gather", "all-reduce", "all-to-all", "collective-permute"):
        assert elements_of(text, collective) < T * V
    assert f"{B},{T},{V}]" not in text
    assert f"{T},{B},{V}]" not in text


@pytest.mark.parametrize("name", ["gradient", "time-major", "bfloat16"])
def test_the_logits_are_neither_copied_nor_converted(name):
    function, form, _ = PROGRAMS[name]
    text = compiled_text(function, problem(**form))
    assert elements_of(text, "custom-call") >= B * T * V  # the gradient
    assert elements_of(text, "(?:copy|transpose|convert|fusion)") < T * V


def head_step(lengths_on_host):
    def loss(hidden, labels, input_lengths, label_lengths):
        lengths = np.full(B, T // 2) if lengths_on_host else input_lengths
        weight = jnp.tile(hidden[0], (1000, 1))
        return ctcx.linear_ctc_loss(hidden, weight, labels, lengths, reduction="mean")

    with mock.patch.object(jax, "devices", return_value=list(gpus()[:1])):
        # There is no GPU on which to try out the ways of multiplying.
        options = dict(xla_gpu_autotune_level=0, xla_gpu_enable_triton_gemm=False)
        arguments = problem(shapes=[(B, 4 * T, 16), (B, L), (B,), (B,)])
        return compiled_text(jax.value_and_grad(loss), arguments, **options)


@pytest.mark.parametrize("lengths_on_host", [False, True])
def test_the_head_s_loop_never_waits_for_the_host(lengths_on_host):
    """XLA copies a loop's condition to the host on every turn, unless it knows the trip count."""
    (loop,) = re.findall(r" while\(.*", head_step(lengths_on_host))
    assert re.search(r'known_trip_count":\{"n":"(\d+)', loop)[1] == (
        "4" if lengths_on_host else "25"
    )


def test_the_head_s_products_follow_the_precision_that_is_set():
    with jax.default_matmul_precision("highest"):
        products = re.findall(r'custom_call_target="__cublas.*| dot\(.*', head_step(False))
    assert len(products) >= 4
    assert all("highest" in product.lower() for product in products)


@pytest.mark.parametrize("symbolic", [False, True])
def test_a_new_export_holds_only_the_stored_name(symbolic):
    arguments = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in problem()]
    if symbolic:
        arguments = jax.export.symbolic_args_specs(arguments, ["b, t, _", "b, l", "b", "b"])
    allowed = [jax.export.DisabledSafetyCheck.custom_call(STORED)]
    export = jax.export.export(jax.jit(ctcx.ctc_loss), platforms=["cuda"], disabled_checks=allowed)
    losses = jax.export.deserialize(export(*arguments).serialize(vjp_order=1)).call
    text = compiled_text(jax.value_and_grad(lambda *x: losses(*x).sum()), problem())
    assert set(calls_in(text)) == {(STORED, operation) for operation in ("loss", *STEP)}


@pytest.mark.parametrize("path", STORED_PROGRAMS, ids=lambda x: f"{x.parents[1].name}/{x.name}")
def test_the_exports_of_earlier_releases(path):
    exported = jax.export.deserialize(bytearray(path.read_bytes()))
    with np.load(path.parents[1] / "batches.npz") as arrays:
        shapes = [x.shape for x in arrays.values()][:4]
    function = exported.call
    if exported.has_vjp():
        function = jax.value_and_grad(lambda *x: exported.call(*x).sum())
    calls = calls_in(compiled_text(function, problem(devices=exported.nr_devices, shapes=shapes)))
    assert {target for target, _ in calls} == {STORED}
    # The programs of the head and of the decoders hold no gradient of the plain loss.
    own = {"head": "head_gradient", "decodings": "beam_decode"}.get(path.name.split(".")[0])
    assert (STORED, own or "gradient") in calls

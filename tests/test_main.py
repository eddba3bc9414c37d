"""`python -m ctcx`, as a user runs it."""

import importlib.util
import re

import pytest

import ctcx
from cases import try_python

FRAMEWORKS = ["torch", "jax", "tensorflow", "mlx", "paddle", "cupy"]

# A module that is None here can be neither found nor imported.
NUMPY_ALONE = f"import sys; sys.modules.update(dict.fromkeys({[*FRAMEWORKS, 'ml_dtypes']}))"

# Stands for a faulty build: it spoils one result of one operation, for one type.
FAULT = """
from ctcx.frontends._shared.memory import Memory
run_into = Memory.run_into
def faulty(self, operation, inputs, results, options):
    run_into(self, operation, inputs, results, options)
    if operation.name == {operation!r} and str(inputs[0].dtype) == {dtype!r}:
        results[{place}][...] *= {factor}
Memory.run_into = faulty
"""


def run(*arguments, before=None):
    code = f"{before}\nimport runpy; runpy.run_module('ctcx', run_name='__main__')"
    command = ["-c", code] if before else ["-m", "ctcx"]
    return try_python(*command, *arguments)


def row(output, framework, device="cpu"):
    """Its loss error, gradient error, two times and verdict."""
    (line,) = re.findall(rf"^{framework} \S+\s+{device}\s+(.*)$", output, re.MULTILINE)
    return line.split()


def test_every_installed_framework_is_checked_and_timed(request):
    result = run()
    assert result.returncode == 0, result.stdout + result.stderr
    assert f"ctcx {ctcx.__version__}" in result.stdout
    assert ctcx.build_info()["cpu_isa"] in result.stdout
    for framework in filter(importlib.util.find_spec, FRAMEWORKS[:-1]):
        on_gpu = request.config.option.device == "cuda" and framework != "mlx"
        for device in {"cpu", "cuda:0" if on_gpu else "cpu"}:
            _, gradient_error, ours, own, verdict = row(result.stdout, framework, device)
            assert verdict == "ok"
            assert 0 < float(gradient_error) <= 1e-5
            assert float(ours) > 0
            if framework == "mlx":
                assert own == "-"
            elif framework != "jax" or importlib.util.find_spec("optax"):
                assert float(own) > 0


def test_numpy_alone_is_enough():
    result = run(before=NUMPY_ALONE)
    assert result.returncode == 0, result.stdout + result.stderr
    assert row(result.stdout, "numpy")[-1] == "ok"
    assert f"Not installed: {', '.join(FRAMEWORKS)}" in result.stdout


@pytest.mark.parametrize("factor", ["1.001", "float('nan')"])
def test_a_wrong_gradient_is_a_mismatch(factor):
    fault = FAULT.format(operation="losses_and_gradient", dtype="float32", place=1, factor=factor)
    result = run("numpy", before=fault)
    assert result.returncode == 1
    assert row(result.stdout, "numpy")[-1] == "MISMATCH"


def test_a_wrong_loss_is_a_mismatch():
    before = FAULT.format(operation="losses_and_gradient", dtype="float32", place=0, factor=1.0001)
    result = run("numpy", before=before)
    assert result.returncode == 1
    _, gradient_error, *_, verdict = row(result.stdout, "numpy")
    assert verdict == "MISMATCH"
    assert float(gradient_error) <= 1e-5


def test_a_mismatch_is_laid_to_the_framework_that_has_it():
    pytest.importorskip("torch")
    fault = (
        "from ctcx.frontends.torch._frontend import TorchFrontend\n"
        "TorchFrontend.accept_logits = lambda self, logits: logits * 1.001"
    )
    result = run("torch", "numpy", before=fault)
    assert result.returncode == 1
    assert row(result.stdout, "torch")[-1] == "MISMATCH"
    assert row(result.stdout, "numpy")[-1] == "ok"
    assert result.stdout.endswith("FAILED: torch\n")


def test_a_core_that_agrees_with_itself_can_still_be_wrong():
    fault = FAULT.format(operation="loss", dtype="float64", place=0, factor=1.001)
    result = run("numpy", before=fault)
    assert result.returncode == 1
    assert result.stdout.endswith("FAILED: the core\n")


def test_a_framework_that_cannot_run_fails_and_spares_the_rest():
    result = run("jax", "numpy", before=NUMPY_ALONE)
    assert result.returncode == 1
    assert re.search(r"^jax +FAILED with ModuleNotFoundError", result.stdout, re.MULTILINE)
    assert row(result.stdout, "numpy")[-1] == "ok"


def test_an_unknown_framework_is_named():
    result = run("pytorch")
    assert result.returncode == 2
    assert "got pytorch" in result.stderr


@pytest.mark.parametrize("command", ["align", "transcribe", "lm"])
def test_the_name_of_a_command_runs_that_command(command):
    assert run(command, "--help").stdout.startswith(f"usage: ctcx {command} ")

import platform
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import ctcx
from cases import run_python

IS_X86 = platform.machine() in ("x86_64", "AMD64")
SETS = ["baseline", "avx2", "avx512"] if IS_X86 else ["baseline"]
IN_USE = ctcx.build_info()["cpu_isa"]


@pytest.mark.parametrize("name", [name for name in SETS if name != IN_USE])
def test_the_kernels_of_another_instruction_set(name):
    chosen = run_python("-c", "import ctcx; print(ctcx.build_info()['cpu_isa'])", CTCX_CPU_ISA=name)
    if chosen.strip() != name:
        assert SETS.index(chosen.strip()) < SETS.index(name)
        pytest.skip(f"this processor lacks {name}")
    tests = [
        "conformance",
        *(f"core/test_{x}.py" for x in ("sizes", "accuracy", "properties", "band", "one_pass")),
    ]
    assert "passed" in run_python("-m", "pytest", *tests, "--drivers=numpy", CTCX_CPU_ISA=name)


needs_qemu = pytest.mark.skipif(
    not IS_X86 or not shutil.which("qemu-x86_64"),
    reason="needs x86-64, and qemu-user",
)
EVERY_KERNEL = """
import numpy as np, ctcx
from cases import FLOAT_TYPES, core_hessian_product, random_batch
from drivers.numpy import DRIVERS
call = DRIVERS["numpy"]("cpu").call
for dtype in FLOAT_TYPES:
    # The last is long enough for checkpoints.
    for shape in (3, 40, 5, 9), (3, 40, 300, 9), (1, 1000, 5, 300):
        batch = logits, *targets = random_batch(*shape, dtype=dtype)
        call(ctcx.ctc_loss_and_grad, np.asfortranarray(logits), *targets, normalize=False)
        losses, _ = call(ctcx.ctc_loss_and_grad, *batch)
        assert np.isfinite(losses).all()
        call(core_hessian_product, logits, losses, logits, *targets)
        call(ctcx.ctc_loss, *batch, reduction="mean")
        call(ctcx.greedy_decode, logits)
        call(ctcx.feasible, *targets)
        for function in ctcx.align, ctcx.posteriors, ctcx.priors:
            call(function, *batch)
print(ctcx.build_info()["cpu_isa"])
"""


def on_processor(model, *command):
    command = ["qemu-x86_64", "-cpu", model, *command]
    # With no core file, should it meet an instruction that the model lacks.
    command = ["sh", "-c", 'ulimit -c 0; exec "$@"', "sh", *command]
    return subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)


@needs_qemu
@pytest.mark.parametrize(("model", "name"), [("Nehalem", "baseline"), ("Haswell", "avx2")])
def test_an_older_processor_meets_no_instruction_that_it_lacks(monkeypatch, model, name):
    """The linker could give one set's kernels another's copy of a function that they share."""
    monkeypatch.delenv("CTCX_CPU_ISA", raising=False)
    # The environment may name kernels for NumPy's own BLAS that this model lacks.
    monkeypatch.setenv("OPENBLAS_CORETYPE", model)
    done = on_processor(model, sys.executable, "-c", EVERY_KERNEL)
    assert (done.returncode, done.stdout) == (0, f"{name}\n"), done.stderr


@needs_qemu
@pytest.mark.parametrize(("model", "register"), [("Nehalem", "xmm0"), ("Haswell", "zmm0")])
def test_such_an_instruction_would_be_noticed(tmp_path, model, register):
    source = f'int main() {{ __asm__("vaddps %{register}, %{register}, %{register}"); }}'
    subprocess.run(["cc", "-xc", "-", "-o", tmp_path / "add"], input=source.encode(), check=True)
    assert on_processor(model, tmp_path / "add").returncode == -signal.SIGILL


def test_an_unknown_name_is_refused():
    with pytest.raises(AssertionError, match=r"CTCX_CPU_ISA must be one of baseline.*'sse9'"):
        run_python("-c", "import ctcx", CTCX_CPU_ISA="sse9")

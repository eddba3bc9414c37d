"""Imports go one way. docs/architecture.md has the picture."""

import ast
import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
NATIVE, PYTHON = ROOT / "native", ROOT / "python"

# What each native folder may include, besides itself.
INCLUDES = {
    "base": [],
    "math": ["base"],
    "lm": ["base"],
    "metrics": ["base"],
    "cpu": ["base", "math"],
    "cuda": ["base", "math"],
    "ctc": ["base", "math"],
    "ctc/cpu": ["base", "math", "cpu", "ctc"],
    "ctc/cuda": ["base", "math", "cuda", "ctc"],
    "search": ["base", "cpu", "ctc", "ctc/cpu"],
    "transcript": ["base", "search"],
    "decoding": ["base", "cpu", "ctc", "lm", "search"],
    "pattern": ["base", "math", "search", "decoding"],
    "prefix": ["base", "math", "cpu", "search"],
    "ops": ["base", "cpu", "cuda", "ctc", "ctc/cpu", "ctc/cuda", "decoding"],
}

FRAMEWORKS = ["dlpack", "torch", "jax", "tensorflow", "mlx", "paddle"]
# From the bottom up. The packages of one layer know nothing of each other.
LAYERS = [
    ["ctcx._core", "ctcx._system"],
    ["ctcx._ops"],
    ["ctcx.frontends._shared"],
    [f"ctcx.frontends.{name}" for name in FRAMEWORKS],
    ["ctcx.frontends"],
    ["ctcx._api"],
    ["ctcx._text"],
    ["ctcx"],
    ["ctcx.speech"],
    ["ctcx.compat", "ctcx._command", "ctcx._selfcheck"],
    ["ctcx.__main__"],
]
# Paddle must be told of the public functions, so that `to_static` leaves them alone.
UPWARD = {("ctcx.frontends.paddle", "ctcx")}
# No array library stands behind warp-ctc's buffers, so this is a frontend of its own.
NOT_A_DROP_IN = "ctcx.compat.warpctc._flat_buffers"

MODULES = {
    ".".join(path.relative_to(PYTHON).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PYTHON.rglob("*.py*")
    if path.suffix in (".py", ".pyi")
}


def imports_of(module):
    """Pairs of a module of ctcx and a name in it, or None."""
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((x.name, None) for x in node.names if x.name in MODULES)
        elif isinstance(node, ast.ImportFrom) and node.module in MODULES:
            for name in (x.name for x in node.names):
                whole = f"{node.module}.{name}"
                yield (whole, None) if whole in MODULES else (node.module, name)


def place_of(module):
    """Its package's name and height."""
    holders = [
        (name, height)
        for height, layer in enumerate(LAYERS)
        for name in layer
        if f"{module}.".startswith(f"{name}.")
    ]
    return max(holders, key=lambda holder: len(holder[0]))


def test_native_folders_include_only_those_below():
    checked = 0
    for path in NATIVE.rglob("*.*"):
        folder = path.parent.relative_to(NATIVE).as_posix()
        for header in re.findall(r'#include "(.*)/[^/]*"', path.read_text(encoding="utf-8")):
            if not folder.startswith("bindings"):
                assert header in [folder, *INCLUDES[folder]], f"{path} includes from {header}"
                checked += 1
    assert checked > 100


@pytest.mark.parametrize("module", MODULES)
def test_python_modules_import_only_from_below(module):
    package, height = place_of(module)
    for other, _ in imports_of(module):
        other_package, other_height = place_of(other)
        assert other_package == package or other_height < height or (module, other) in UPWARD, other


def test_the_text_code_knows_no_frontend():
    imported = {other for x in MODULES if x.startswith("ctcx._text") for other, _ in imports_of(x)}
    assert not [x for x in imported if x.startswith(("ctcx.frontends", "ctcx._api.routing"))]


def test_drop_ins_use_only_public_names():
    drop_ins = [x for x in MODULES if x.startswith("ctcx.compat") and x != NOT_A_DROP_IN]
    assert len(drop_ins) > 10
    for module in drop_ins:
        source = MODULES[module].read_text(encoding="utf-8")
        assert not re.search(r"ctcx\.(?!compat)[\w.]*(?<=\.)_", source), module
        for other, name in imports_of(module):
            if not other.startswith("ctcx.compat"):
                assert "._" not in other, (module, other)  # as after `from ctcx import _core`
                assert not name or name in importlib.import_module(other).__all__, (module, name)

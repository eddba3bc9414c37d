"""Picks the frontend for an array. No framework is imported before the user has imported it."""

import sys
from typing import Any

import numpy as np

from ctcx.frontends import dlpack
from ctcx.frontends._shared.frontend import Frontend


def framework_of(array: Any) -> str | None:
    torch = sys.modules.get("torch")
    if torch and isinstance(array, torch.Tensor):
        return "torch"
    if isinstance(array, np.ndarray):
        return None
    jax = sys.modules.get("jax")
    if jax and isinstance(array, jax.Array):
        return "jax"
    mlx = sys.modules.get("mlx.core")
    if mlx and isinstance(array, mlx.array):
        return "mlx"
    paddle = sys.modules.get("paddle")
    if paddle and paddle.is_tensor(array):
        return "paddle"
    tensorflow = sys.modules.get("tensorflow")
    return "tensorflow" if tensorflow and tensorflow.is_tensor(array) else None


def frontend_for(*arrays: Any) -> Frontend:
    """The frontend of the first array that belongs to a framework, or else the DLPack one.

    A public function calls this first. It may import the frontend, and Paddle's must be imported
    before `to_static` has traced any further.
    """
    for array in arrays:
        framework = framework_of(array)
        if framework == "torch":
            return _torch_frontend(array)
        if framework is not None:
            module = f"ctcx.frontends.{framework}"
            __import__(module)  # AutoGraph would try to rewrite importlib's function
            return sys.modules[module]._frontend_for(array)
    if arrays and _is_compiled_numpy(arrays[0]):
        return _torch_frontend(arrays[0])
    return dlpack._frontend_for(arrays)


def _torch_frontend(array: Any) -> Frontend:
    import ctcx.frontends.torch  # a statement, which torch.compile can follow

    return ctcx.frontends.torch._frontend_for(array)


def _is_compiled_numpy(array: Any) -> bool:
    torch = sys.modules.get("torch")
    if not (torch and torch.compiler.is_dynamo_compiling()):
        return False
    return isinstance(array, np.ndarray) and not isinstance(array, np.ma.MaskedArray)

"""NumPy, CuPy and any other array that has `__dlpack__`. There is no autodiff here.

An array whose library has an array namespace gets results of its own type. Any other on the CPU
gets NumPy arrays, or for bfloat16 an opaque object with `__dlpack__`.

If the logits are visibly part of an autodiff graph, `ctc_loss` refuses them, since the loss would
be a constant. Hand the gradient from [`ctc_loss_and_grad`][ctcx.ctc_loss_and_grad] to that
library's backward pass instead.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ctcx.frontends._shared.capsules import on_cuda
from ctcx.frontends._shared.cuda_memory import CudaMemory
from ctcx.frontends._shared.frontend import Frontend
from ctcx.frontends.dlpack._cuda import CudaFrontend
from ctcx.frontends.dlpack._graphs import type_in_graph
from ctcx.frontends.dlpack._host import HostFrontend

__all__: list[str] = []

_NUMPY = HostFrontend(np, gives_scalars=True, type_in_graph=None)


def _frontend_for(arrays: Sequence[Any]) -> Frontend:
    """Results take the type of the first array on a GPU, or with a namespace, or else NumPy's."""
    first = arrays[0] if arrays else None
    if len(arrays) == 1 and type(first) is np.ndarray:
        return _NUMPY
    for array in arrays:
        if on_cuda(array):
            return CudaFrontend(CudaMemory(array), type_in_graph(first))
    namespaces = (x.__array_namespace__() for x in arrays if hasattr(x, "__array_namespace__"))
    is_producer = hasattr(first, "__dlpack__") or type(first).__name__ == "PyCapsule"
    gives_scalars = isinstance(first, np.ndarray) or not is_producer
    return HostFrontend(next(namespaces, np), gives_scalars, type_in_graph(first))

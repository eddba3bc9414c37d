"""Brings any framework's arrays to the host, as NumPy arrays for the code that computes there."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctcx import _core
from ctcx._api.routing import framework_of, frontend_for
from ctcx._ops import GREEDY
from ctcx.frontends._shared.capsules import buffer_of, on_cuda
from ctcx.frontends._shared.forms import host_array, refuse_mask, refuse_symbolic
from ctcx.frontends._shared.threads import thread_count

__all__ = ["host_integers", "host_logits", "thread_count"]


def host_logits(logits: Any, *, keep_float64: bool = False) -> NDArray[Any]:
    """Any framework's logits, from any device, as row-major float32. They may share its memory."""
    if type(logits) is np.ndarray and logits.dtype == np.float32 and logits.flags.carray:
        return logits  # the checks below would take longer than decoding a short sequence
    array = logits if isinstance(logits, np.ndarray) else _downloaded(logits)
    refuse_mask("logits", array)
    _core.check_logits_type(array.dtype.name)
    dtype = np.float64 if keep_float64 and array.dtype.name == "float64" else np.float32
    with np.errstate(over="ignore"):  # float64's lowest number, as a mask, is as good as -inf
        return np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"])


def host_integers(name: str, values: Any) -> NDArray[np.integer[Any]]:
    """Lengths or labels, from any framework and device, or from lists."""
    if framework_of(values) == "torch":  # its frontend refuses sparse and sharded tensors
        values = frontend_for(values).convert(name, values, None)
    if hasattr(values, "tolist") and not isinstance(values, np.ndarray):
        values = values.tolist()  # which works from any device
    array = host_array(name, values)
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"{name} must be integers; got {array.dtype}")
    return array


def _downloaded(logits: Any) -> NDArray[Any]:
    framework = framework_of(logits)
    if framework in ("jax", "tensorflow"):  # these gather their shards themselves
        try:
            return np.asarray(logits)
        except (TypeError, NotImplementedError) as error:
            raise TypeError(
                "logits are being traced, and text needs their values. Call this outside the "
                "compiled function"
            ) from error
    if not hasattr(logits, "__dlpack__"):
        refuse_symbolic("logits", logits)
    if hasattr(logits, "detach"):
        logits = logits.detach()
    if framework in ("torch", "paddle"):
        logits = logits.cpu()
    if framework == "torch":
        logits = frontend_for(logits).accept_logits(logits)  # which refuses sparse and sharded ones
    if framework == "mlx":
        # On a Mac, MLX's own DLPack capsules name the GPU. Its frontend's describe host memory.
        memory, _ = frontend_for(logits).in_memory(GREEDY, (logits,))
        logits = memory.as_operand(logits)
    buffer = buffer_of("logits", logits)
    _core.check_logits_type(buffer.dtype)
    if on_cuda(buffer):
        buffer = _core.download(buffer, 0)
    if buffer.dtype != "bfloat16":
        return np.from_dlpack(buffer)
    # A bfloat16 has the bits of the upper half of a float32.
    upper_halves = np.from_dlpack(buffer.reinterpreted("uint16"))
    return np.left_shift(upper_halves, 16, dtype=np.uint32).view(np.float32)

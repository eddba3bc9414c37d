"""warp-ctc's buffer-level interface, as Kaldi's pybind11 binding spells it.

A buffer is a flat DLPack capsule, producer or view. A bad value, or a buffer that is too small, of
the wrong type or on the wrong device, gets `CTC_STATUS_INVALID_VALUE`. A status cannot say what was
wrong, so a call that fails also gives a `RuntimeWarning` that does.

Neither this nor the other warp-ctc drop-ins limit the number of labels, where warp-ctc's GPU
kernels stop at 639. The costs that tests of warp-ctc often hold, such as 7.355742931366, are its
float32 results, and may lie one rounding step from the true ones. Compare to a relative 1e-6.
"""

import enum
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctcx.compat.warpctc._flat_buffers import CopyFailed, Lengths, compute, flat_buffer
from ctcx.extend import OnInvalid

__all__ = [
    "ComputeCtcLossCpu",
    "ComputeCtcLossGpu",
    "CtcComputeLocation",
    "CtcGetStatusString",
    "CtcOptions",
    "CtcStatus",
    "CuSubVectorFromDLPack",
    "FloatSubVectorFromDLPack",
    "GetWarpCtcVersion",
    "GetWorkspaceSize",
    "IntSubVectorFromDLPack",
]


class CtcStatus(enum.IntEnum):
    """How a call ended."""

    CTC_STATUS_SUCCESS = 0
    CTC_STATUS_MEMOPS_FAILED = 1
    CTC_STATUS_INVALID_VALUE = 2
    CTC_STATUS_EXECUTION_FAILED = 3
    CTC_STATUS_UNKNOWN_ERROR = 4


class CtcComputeLocation(enum.IntEnum):
    """The device that computes."""

    CTC_CPU = 0
    CTC_GPU = 1


@dataclass(slots=True)
class CtcOptions:
    """The settings of a call.

    Attributes:
        loc: The device, which must be that of the function that is called.
        num_threads: How many threads the CPU uses. 0 follows `OMP_NUM_THREADS`, or takes all cores.
        blank_label: The blank's class.
        stream: A `cudaStream_t`, such as `torch.cuda.current_stream().cuda_stream`.
        zero_infinity: Whether a sequence that cannot be aligned gets the loss 0, and not inf.
        on_invalid: As in [`ctcx.ctc_loss`][ctcx.ctc_loss].
    """

    loc: CtcComputeLocation = CtcComputeLocation.CTC_CPU
    num_threads: int = 0
    blank_label: int = 0
    stream: int | None = 0
    zero_infinity: bool = False
    on_invalid: OnInvalid = "raise"


_STATUS_STRINGS = {
    0: "no error",
    1: "cuda memcpy or memset failed",
    2: "invalid value",
    3: "execution failed",
}
_BAD_INPUT = (ValueError, TypeError, BufferError)


def CtcGetStatusString(status: CtcStatus) -> str:
    """warp-ctc's words for a status."""
    return _STATUS_STRINGS.get(status, "unknown error")


def GetWarpCtcVersion() -> int:
    """The version of warp-ctc's interface that this module follows."""
    return 2


def FloatSubVectorFromDLPack(capsule: Any) -> NDArray[Any]:
    """A NumPy view of flat float32 host memory."""
    return np.from_dlpack(flat_buffer("the vector", capsule, cuda=False, dtype="float32"))


def IntSubVectorFromDLPack(capsule: Any) -> NDArray[Any]:
    """A NumPy view of flat int32 host memory."""
    return np.from_dlpack(flat_buffer("the vector", capsule, cuda=False, dtype="int32"))


def CuSubVectorFromDLPack(capsule: Any) -> Any:
    """An opaque view of flat device memory, which the GPU call takes any number of times."""
    return flat_buffer("the vector", capsule, cuda=True)


def GetWorkspaceSize(
    label_lengths: Any, input_lengths: Any, alphabet_size: int, minibatch: int, info: CtcOptions
) -> tuple[CtcStatus, int]:
    """The status, and the bytes of workspace that these lengths need at `info.loc`.

    The size differs from warp-ctc's. The other arguments are those of `ComputeCtcLossCpu`.
    """
    try:
        cuda = CtcComputeLocation(info.loc) == CtcComputeLocation.CTC_GPU
        lengths = Lengths(label_lengths, input_lengths, alphabet_size, minibatch)
        return CtcStatus.CTC_STATUS_SUCCESS, lengths.workspace_bytes(cuda)
    except _BAD_INPUT as error:
        return _status_of(error), 0


def ComputeCtcLossCpu(
    activations: Any,
    gradients: Any,
    flat_labels: Any,
    label_lengths: Any,
    input_lengths: Any,
    alphabet_size: int,
    minibatch: int,
    costs: Any,
    workspace: Any,
    options: CtcOptions,
) -> CtcStatus:
    """Writes each sequence's cost, and the gradient of their sum.

    Whatever a buffer holds past the part that is needed is neither read nor written.

    Args:
        activations: float32 logits, laid out as [max(input_lengths), minibatch, alphabet_size].
        gradients: Receives the gradient in the same layout, unless it is None.
        flat_labels: The labels of all sequences, end to end.
        label_lengths: Each sequence's number of labels.
        input_lengths: Each sequence's number of frames.
        alphabet_size: The number of classes, with the blank.
        minibatch: The number of sequences.
        costs: Receives the float32 costs.
        workspace: Any buffer of at least the bytes that `GetWorkspaceSize` gives.
        options: The settings.
    """
    try:
        _check_location(options, CtcComputeLocation.CTC_CPU)
        lengths = Lengths(label_lengths, input_lengths, alphabet_size, minibatch)
        compute(activations, gradients, flat_labels, lengths, costs, workspace, options, cuda=False)
    except (*_BAD_INPUT, RuntimeError) as error:
        return _status_of(error)
    return CtcStatus.CTC_STATUS_SUCCESS


def ComputeCtcLossGpu(
    activations: Any,
    gradients: Any,
    flat_labels: Any,
    label_lengths: Any,
    input_lengths: Any,
    alphabet_size: int,
    minibatch: int,
    costs: Any,
    workspace: Any,
    options: CtcOptions,
) -> CtcStatus:
    """As `ComputeCtcLossCpu`, with activations, gradients and workspace in device memory.

    Labels, lengths and costs are in host memory, so this call waits for `options.stream`.
    """
    try:
        _check_location(options, CtcComputeLocation.CTC_GPU)
        lengths = Lengths(label_lengths, input_lengths, alphabet_size, minibatch)
        compute(activations, gradients, flat_labels, lengths, costs, workspace, options, cuda=True)
    except (*_BAD_INPUT, RuntimeError) as error:
        return _status_of(error)
    return CtcStatus.CTC_STATUS_SUCCESS


def _check_location(options: CtcOptions, location: CtcComputeLocation) -> None:
    if options.loc != location:
        raise ValueError(f"options.loc must be {location.name} for this call; got {options.loc!r}")


def _status_of(error: Exception) -> CtcStatus:
    warnings.warn(str(error), RuntimeWarning, stacklevel=3)
    if isinstance(error, _BAD_INPUT):
        return CtcStatus.CTC_STATUS_INVALID_VALUE
    if isinstance(error, CopyFailed):
        return CtcStatus.CTC_STATUS_MEMOPS_FAILED
    return CtcStatus.CTC_STATUS_EXECUTION_FAILED

"""Runs the core at once, on a framework's own memory, through DLPack."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ctcx import _core
from ctcx._ops import (
    REDUCED_LOSS_AND_GRADIENT,
    Arguments,
    Inputs,
    Operation,
    Options,
    Result,
    results_of,
    sizes_of,
)
from ctcx.frontends._shared import recycling
from ctcx.frontends._shared.capsules import buffer_of, capsule_of, on_cuda
from ctcx.frontends._shared.threads import thread_count


@functools.lru_cache(maxsize=1024)
def planned_results(
    operation: Operation, shapes: tuple[Any, ...], options: Options
) -> list[Result]:
    """Sizes past the limits are refused here, before an allocator is asked for them."""
    sizes = sizes_of(operation, shapes, options)
    if "V" in sizes:
        _core.check_sizes(sizes["B"], sizes["T"], sizes["V"], sizes.get("L", 0))
    return results_of(operation, shapes, options)


def shapes_of(inputs: Inputs) -> tuple[Any, ...]:
    return tuple([None if array is None else (*array.shape,) for array in inputs])


def laid_out_like(
    shape: Sequence[int], strides: Sequence[int], row_major: Callable[[list[int]], Any]
) -> Any:
    """A dense array whose axes lie in memory in the order of these strides, as a gradient's do.

    `row_major` allocates an array of the shape that it is given.
    """
    axes = range(len(shape))
    # A broadcast axis has the stride 0. It goes outermost, so that rows stay contiguous.
    order = sorted(axes, key=lambda axis: -abs(strides[axis] or math.inf))
    return row_major([shape[axis] for axis in order]).transpose([order.index(x) for x in axes])


class Memory(ABC):
    """One framework's arrays on one device. The defaults are those of the host."""

    # On a GPU, this copies a buffer of host bytes to the device, in the stream's order.
    upload: Callable[[_core.Buffer], Any] | None = None

    @abstractmethod
    def empty(self, result: Result, first_input: Any) -> Any:
        """Allocates a result of an operation."""

    def allocate(self, size: int) -> Any:
        """Scratch memory of so many bytes, as an operand of the core."""
        return recycling.scratch(size).__dlpack__()

    def as_operand(self, array: Any) -> Any:
        return capsule_of(array)

    def as_destination(self, name: str, destination: Any) -> _core.Buffer:
        """A user's array that is about to be written."""
        if not isinstance(destination, np.ndarray):
            return buffer_of(name, destination)
        try:
            return _core.Buffer(self.as_operand(destination))
        except BufferError as error:
            raise ValueError(f"{name} cannot be written in place: {error}") from error

    def resources(self) -> tuple[int, int, int]:
        """The thread count, the address of GOMP_parallel or 0, and the CUDA stream."""
        return thread_count(), 0, 0

    def run(self, operation: Operation, inputs: Inputs, options: Options) -> list[Any]:
        try:
            return self._new_results(operation, inputs, options)
        except (MemoryError, RuntimeError) as error:
            if not recycling.frees_memory_for(error):
                raise
        return self._new_results(operation, inputs, options)

    def _new_results(self, operation: Operation, inputs: Inputs, options: Options) -> list[Any]:
        planned = planned_results(operation, shapes_of(inputs), options)
        results = [self.empty(result, inputs[0]) for result in planned]
        self.run_into(operation, inputs, results, options)
        return results

    def run_into(
        self, operation: Operation, inputs: Inputs, results: Sequence[Any], options: Options
    ) -> None:
        operands = self._operands(inputs), self._operands(results)
        _core.run(operation.name, *operands, options, self.allocate, self.upload, *self.resources())

    def run_for_user(
        self, operation: Operation, arguments: Arguments, out: Any, workspace: Any
    ) -> tuple[Any, Any]:
        """The loss and the gradient, with the `out` and `workspace` of `ctc_loss_and_grad`."""
        inputs, options, single = arguments
        planned_loss, planned_gradient = planned_results(operation, shapes_of(inputs), options)
        loss = self.empty(planned_loss, inputs[0])
        if out is None:
            out = self.empty(planned_gradient, inputs[0])
            destination = _core.Buffer(self.as_operand(out))
        else:
            destination = self.as_destination("out", out)
            destination = destination.with_batch_axis() if single else destination

        scratch: Any = self.allocate
        if workspace is not None:
            # It must be as large as `workspace_size` says, whatever this machine's threads need.
            sizing = REDUCED_LOSS_AND_GRADIENT.name, self._operands(inputs), options
            scratch = self.as_destination("workspace", workspace)
            _core.check_apart("workspace", scratch, operation.named(self._operands(inputs)))
            size = _core.workspace_bytes(*sizing, on_cuda(inputs[0]))
            scratch = scratch.subarray("workspace", 0, [size], "uint8")
        operands = self._operands(inputs), [self.as_operand(loss), destination]
        _core.run(operation.name, *operands, options, scratch, self.upload, *self.resources())
        return loss, out

    def _operands(self, arrays: Sequence[Any]) -> list[Any]:
        return [None if x is None else self.as_operand(x) for x in arrays]

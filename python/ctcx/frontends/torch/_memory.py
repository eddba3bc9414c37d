"""Runs the core on torch's memory, threads and streams."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from ctcx import _core
from ctcx._ops import Inputs, Operation, Options, Result
from ctcx.frontends._shared import recycling, threads
from ctcx.frontends._shared.memory import Memory
from ctcx.frontends.torch import _private
from ctcx.frontends.torch._private import GOMP_PARALLEL
from ctcx.frontends.torch._upload import from_other_gpus, uploaded

_CPU = torch.device("cpu")
# From torch 2.10, the core can read a tensor with no capsule in between.
_NEEDS_CAPSULES = type(getattr(Tensor, "__dlpack_c_exchange_api__", None)).__name__ != "PyCapsule"


def empty_like(tensor: Tensor) -> Tensor:
    if tensor.nbytes not in recycling.SIZES or not tensor.is_cpu:
        return torch.empty_like(tensor)
    storage = torch.from_numpy(recycling.borrow(tensor.nbytes)).untyped_storage()
    strides = torch.empty_like(tensor, device="meta").stride()
    return tensor.new_empty(0).set_(storage, 0, tensor.shape, strides)


def loss_dtype(logits: Tensor) -> torch.dtype:
    return torch.float64 if logits.dtype is torch.float64 else torch.float32


def device_of(operation: Operation, inputs: Inputs) -> torch.device:
    """The logits pick the device. Where there are none, any tensor off the host does."""
    if operation.inputs[0].element == "logits":
        return inputs[0].device
    return ([x for x in inputs if x is not None and not x.is_cpu] or inputs)[0].device


def in_memory(operation: Operation, inputs: Inputs) -> tuple["TorchMemory", Inputs]:
    memory = TorchMemory(device_of(operation, inputs))
    return memory, from_other_gpus(inputs, memory.device) if memory.cuda else inputs


def run_now(operation: Operation, inputs: Inputs, options: Options) -> list[Tensor]:
    """Runs an operation without the dispatcher and autograd."""
    memory, inputs = in_memory(operation, inputs)
    return memory.run(operation, inputs, options)


class TorchMemory(Memory):
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.cuda = device != _CPU and device.type == "cuda"  # making that string takes a while

    def upload(self, source: _core.Buffer) -> Any:
        return to_dlpack(uploaded(source, self.device))

    def run_into(
        self, operation: Operation, inputs: Inputs, results: Sequence[Tensor], options: Options
    ) -> None:
        """Shorter than the general route, as a small batch spends most of its time in Python."""
        if _NEEDS_CAPSULES:
            return super().run_into(operation, inputs, results, options)
        memory = self.allocate, self.upload
        return _core.run(operation.name, inputs, results, options, *memory, *self.resources())

    def empty(self, result: Result, first_input: Tensor) -> Tensor:
        if result.element == "logits":
            return empty_like(first_input)
        return self.described(result, first_input)

    def described(self, result: Result, first_input: Tensor) -> Tensor:
        """The same from torch's own allocator, which a trace can follow."""
        if result.element == "logits":
            return torch.empty_like(first_input)
        real = result.element == "real"
        dtype = loss_dtype(first_input) if real else getattr(torch, result.element)
        # torch reads sizes quickest one by one, and needs a tuple for none.
        return torch.empty(*result.shape or ((),), dtype=dtype, device=self.device)

    def allocate(self, size: int) -> Any:
        return to_dlpack(torch.empty(size, dtype=torch.uint8, device=self.device))

    def as_operand(self, array: Tensor) -> Any:
        return to_dlpack(array)

    def as_destination(self, name: str, destination: Any) -> _core.Buffer:
        if not isinstance(destination, Tensor):
            raise TypeError(f"{name} must be a tensor, like logits; got {type(destination)}")
        return _core.Buffer(to_dlpack(destination))

    def resources(self) -> tuple[int, int, int]:
        if self.cuda:
            return 1, 0, _private.current_stream(self.device.index)
        # An OpenMP team does not survive a fork, and would be awaited for ever.
        return torch.get_num_threads(), 0 if threads.forked else GOMP_PARALLEL, 0

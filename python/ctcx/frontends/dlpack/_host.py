"""Arrays in host memory: NumPy's, and those of any other producer of DLPack tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctcx import _core
from ctcx._ops import Inputs, Operation, Options, Result
from ctcx.frontends._shared import recycling
from ctcx.frontends._shared.arguments import wrong_rank
from ctcx.frontends._shared.capsules import buffer_of, capsule_of, on_cuda
from ctcx.frontends._shared.forms import foreign_targets, readable, refuse_mask, refuse_symbolic
from ctcx.frontends._shared.frontend import Frontend
from ctcx.frontends._shared.head import Head
from ctcx.frontends._shared.head_sweeps import Frames, Sums, eager_sweep
from ctcx.frontends._shared.layer import Columns, Layer, Wanted, check_float, given
from ctcx.frontends._shared.memory import Memory, laid_out_like
from ctcx.frontends.dlpack._graphs import outside_graph, refuse_constant_loss

# Stands for another producer's bfloat16, which NumPy itself lacks.
_BFLOAT16 = np.dtype([("bfloat16", np.uint16)])


def _type_name(array: NDArray[Any]) -> str:
    return "bfloat16" if array.dtype == _BFLOAT16 else array.dtype.name


class _NumPyMemory(Memory):
    def empty(self, result: Result, first_input: NDArray[Any]) -> NDArray[Any]:
        if result.element != "logits":
            return np.empty(result.shape, result.type_name(_type_name(first_input)))
        if first_input.nbytes in recycling.SIZES:
            memory = recycling.borrow(first_input.nbytes).view(first_input.dtype)
        elif first_input.flags.c_contiguous:
            return np.empty_like(first_input)
        else:
            memory = np.empty(first_input.size, first_input.dtype)
        return laid_out_like(first_input.shape, first_input.strides, memory.reshape)

    def as_operand(self, array: NDArray[Any]) -> Any:
        if array.dtype.kind == "V" and _type_name(array) == "bfloat16":
            return _core.Buffer(capsule_of(array.view(np.uint16))).reinterpreted("bfloat16")
        return array.__dlpack__(max_version=(1, 0))


_MEMORY = _NumPyMemory()


@dataclass(frozen=True)
class HostFrontend(Frontend):
    """Works in NumPy views of the producer's memory."""

    namespace: Any
    # NumPy's users expect a scalar for one number. Others need an array, which has __dlpack__.
    gives_scalars: bool
    type_in_graph: type | None

    type_name = staticmethod(_type_name)

    def accept_logits(self, logits: Any) -> NDArray[Any]:
        if isinstance(logits, np.ndarray):
            if logits.dtype.char not in "efd":  # NumPy has types that could not reach the core
                _core.check_logits_type(logits.dtype.name)
            refuse_mask("logits", logits)
            return readable(np.asarray(logits))
        if not hasattr(logits, "__dlpack__"):
            refuse_symbolic("logits", logits)
        buffer = buffer_of("logits", outside_graph(logits))
        if on_cuda(buffer):
            raise TypeError("logits on a GPU must be an array, whose library can allocate results")
        if len(buffer.shape) > 3:
            raise wrong_rank(buffer.shape)
        if buffer.dtype == "bfloat16":
            return np.from_dlpack(buffer.reinterpreted("uint16")).view(_BFLOAT16)
        _core.check_logits_type(buffer.dtype)
        return np.from_dlpack(buffer)

    def accept_layer(self, layer: Layer) -> Layer:
        if not isinstance(layer.hidden, np.ndarray):
            return super().accept_layer(layer)
        layer.mapped(_check_operand)
        common = np.result_type(*given(layer))
        return layer.mapped(lambda _, x: readable(np.asarray(x, common)))

    def convert(self, name: str, value: Any, classes: int | None) -> NDArray[Any]:
        return foreign_targets(name, value, classes)

    def as_user_array(self, result: Any) -> Any:
        if result.dtype == _BFLOAT16:
            buffer = _MEMORY.as_operand(result)
            return buffer if self.namespace is np else self.namespace.from_dlpack(buffer)
        if self.namespace is np:
            return result[()] if self.gives_scalars and result.ndim == 0 else np.asarray(result)
        return self.namespace.from_dlpack(np.asarray(result))

    def in_memory(self, operation: Operation, inputs: Inputs) -> tuple[Memory, Inputs]:
        return _MEMORY, inputs

    def differentiable(
        self, operation: Operation, inputs: Inputs, options: Options
    ) -> Sequence[Any]:
        refuse_constant_loss(self.type_in_graph)
        return _MEMORY.run(operation, inputs, options)

    def head_loss(
        self, layer: Layer, columns: Columns, input_lengths: Any, options: Options
    ) -> Any:
        def sweep(weight: Any, bias: Any, frames: Frames, wanted: Wanted) -> Sums:
            visited = frames.weights.nonzero()
            return eager_sweep(self.math, _MEMORY, False, visited, weight, bias, frames, wanted)

        with np.errstate(all="ignore"):  # frames that do not count may hold anything
            return Head(self.math, self.run, sweep, options).loss(layer, columns, Wanted())[0]


def _check_operand(name: str, array: Any) -> None:
    if not isinstance(array, np.ndarray):
        raise TypeError(f"{name} must be a NumPy array, like hidden; got {type(array).__name__}")
    check_float(name, array.dtype.name)
    refuse_mask(name, array)

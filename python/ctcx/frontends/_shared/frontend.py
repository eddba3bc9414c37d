"""The adapter between ctcx and one framework. docs/architecture.md says how to add one.

The defaults suit a framework that computes at once, has no autodiff, and spells its arithmetic as
NumPy does.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ctcx import _core
from ctcx._ops import LOSS, Arguments, Inputs, Operation, Options
from ctcx.frontends._shared.arithmetic import Arithmetic
from ctcx.frontends._shared.forms import dtype_name, host_array, longest_on_host
from ctcx.frontends._shared.layer import Columns, Layer
from ctcx.frontends._shared.memory import Memory

T = TypeVar("T")


class Frontend(ABC):
    """A frontend never changes once it is made. At most it knows where a call's arrays live."""

    math = Arithmetic()
    has_mutable_arrays = True

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Every public function does its work within this, so that a framework can wrap it."""
        return function(self, *arguments)

    # From the user's arguments to the operations' inputs, and back.

    def accept_logits(self, logits: Any) -> Any:
        """The logits as an array that `run` takes, without a copy."""
        _core.check_logits_type(self.type_name(logits))
        return logits

    def accept_layer(self, layer: Layer) -> Layer:
        """A fused head's operands as the framework's arrays, in the types that it multiplies."""
        raise TypeError(
            "hidden must be an array of torch, JAX, TensorFlow or NumPy; got "
            f"{type(layer.hidden).__name__}. Otherwise, make the logits and call ctc_loss"
        )

    @abstractmethod
    def convert(self, name: str, value: Any, classes: int | None) -> Any:
        """Labels, lengths or a mask in any form, as an array that `run` takes.

        `classes` is the number of classes in the logits, where that is known.
        """

    def to_host(self, array: Any, classes: int | None) -> NDArray[Any]:
        """Waits for a converted array, and gives its values."""
        return host_array("labels", array, classes)

    def longest(self, label_lengths: Any) -> int | None:
        """The largest of converted lengths, or None if that would take a wait or break a trace."""
        return longest_on_host(label_lengths)

    def type_name(self, array: Any) -> str:
        return dtype_name(array.dtype)

    def as_user_array(self, result: Any) -> Any:
        return result

    # Running the core.

    def in_memory(self, operation: Operation, inputs: Inputs) -> tuple[Memory, Inputs]:
        """The memory in which the operation runs, and its inputs as the core can read them."""
        raise NotImplementedError

    def run(self, operation: Operation, inputs: Inputs, options: Options) -> Sequence[Any]:
        """The results of an operation. Autodiff need not follow them."""
        memory, inputs = self.in_memory(operation, inputs)
        return memory.run(operation, inputs, options)

    def differentiable(
        self, operation: Operation, inputs: Inputs, options: Options
    ) -> Sequence[Any]:
        """The same results, with their derivatives if the framework has autodiff."""
        return self.run(operation, inputs, options)

    def runs_eagerly(self, operation: Operation, inputs: Inputs) -> bool:
        """Whether the call may use this operation, which is one that compiled programs lack."""
        return True

    def head_loss(
        self, layer: Layer, columns: Columns, input_lengths: Any, options: Options
    ) -> Any:
        """A fused head's loss, with its gradients. The lengths are a hint of which frames count."""
        raise NotImplementedError

    def loss_and_grad_into(
        self, operation: Operation, arguments: Arguments, out: Any, workspace: Any
    ) -> tuple[Any, Any]:
        """Runs an operation with these two results in memory that the user has given."""
        memory, inputs = self.in_memory(operation, arguments.inputs)
        return memory.run_for_user(operation, arguments._replace(inputs=inputs), out, workspace)

    def validate(self, inputs: Inputs, options: Options) -> None:
        """Raises what the loss would raise on the CPU."""
        logits, *targets = inputs
        described = _core.Buffer.described(tuple(logits.shape), self.type_name(logits))
        classes = logits.shape[-1]
        capsules = [
            None if x is None else np.array(self.to_host(x, classes)).__dlpack__() for x in targets
        ]
        _core.check_inputs(LOSS.name, [described, *capsules], options)

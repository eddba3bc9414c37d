"""The output layer and the loss in one. The framework multiplies, and the core does the rest.

docs/method.md has the method, native/ctc/head.h the core's part, and head_sweeps.py the loop.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any, NoReturn

from ctcx._ops import FORWARD, Options, Run
from ctcx.frontends._shared.arithmetic import Arithmetic
from ctcx.frontends._shared.forms import dtype_name
from ctcx.frontends._shared.head_sweeps import Frames, Sums
from ctcx.frontends._shared.layer import Columns, Layer, Wanted
from ctcx.frontends._shared.reduction import averaged, reduced


def made_with_the_loss(wanted: Wanted, layer: Layer, options: Options) -> Wanted:
    """The gradients that are made along with the loss, and only scaled on the way back.

    That needs the sequences' relative weights, which are known in advance only for a reduced loss.
    It also rules out float16, whose gradients would underflow before they met the loss scale. In
    both other cases, the backward pass computes the logits again.
    """
    return wanted if options.reduction and dtype_name(layer.hidden.dtype) != "float16" else Wanted()


def scaled(math: Arithmetic, gradients: Layer, upstream: Any, like: Any) -> Layer:
    """The gradients that came with the loss, under an upstream weight and in the type of `like`."""
    return gradients.mapped(
        lambda _, x: math.cast(math.times(math.cast(x, upstream.dtype), upstream), like.dtype)
    )


def no_second_derivative(*_: Any) -> NoReturn:
    raise NotImplementedError(
        "linear_ctc_loss has no second derivative and no forward mode; "
        "make the logits and call ctc_loss"
    )


@dataclass(frozen=True)
class Head:
    math: Arithmetic
    run: Run
    sweep: Callable[[Any, Any, Frames, Wanted], Sums]  # of the weight, the bias and the frames
    options: Options

    def loss(self, layer: Layer, columns: Columns, wanted: Wanted) -> tuple[Any, Layer]:
        """The loss, and the wanted gradients of its sum. Those go to `scaled`."""
        ones = self.math.ones_like(columns.label_lengths)
        own_losses, sums = self._evaluate(layer, columns, wanted, ones)
        losses = own_losses + self.math.sum(sums.corrections, (1,))
        return reduced(self.math, losses, columns.label_lengths, self.options), sums.gradients

    def gradients(self, layer: Layer, columns: Columns, wanted: Wanted, upstream: Any) -> Layer:
        """The wanted gradients under upstream weights. This computes the logits again."""
        weights = self.math.ones_like(columns.label_lengths) * upstream
        _, sums = self._evaluate(layer, columns, wanted, weights)
        return sums.gradients.mapped(lambda _, x: self.math.cast(x, layer.hidden.dtype))

    def _evaluate(
        self, layer: Layer, columns: Columns, wanted: Wanted, upstream: Any
    ) -> tuple[Any, Sums]:
        """The losses over each sequence's own classes, and the sums over all the classes."""
        math, (hidden, weight, bias) = self.math, layer
        absent = columns.classes < 0
        classes = math.where(absent, 0, columns.classes)
        own_bias = None if bias is None else math.gather(bias, classes)[:, None]
        scores = math.linear(Layer(hidden, math.gather(weight, classes), own_bias))
        scores = math.where(absent[:, None], -inf, scores)
        named = {"logits": scores, "labels": columns.labels, "frame_mask": columns.counted}
        unreduced = self.options._replace(reduction=0)
        losses, _, saved = self.run(FORWARD, FORWARD.ordered(named), unreduced)

        weights = averaged(math, upstream, columns.label_lengths, self.options)
        weights = math.where(math.equal(columns.counted, 0), 0, weights[:, None])
        classes = math.xp.broadcast_to(columns.classes[:, None], math.shape(scores))
        frames = Frames(hidden, classes, scores, saved[:, 1:], weights)
        return losses, self.sweep(weight, bias, frames, wanted)

"""Lets an eager loss on the CPU make its gradient in the forward pass.

That spares a second pass over the logits, but it needs the upstream weight, which autograd brings
only later. A training loop brings the same one at every step, most often 1, so a weight that
has come twice in a row serves as a forecast. A gradient that was made for another weight is
dropped, so the forecast can change the time that a step takes, but never its result.
"""

from typing import NamedTuple

from torch import Tensor


class EarlyGradient(NamedTuple):
    weight: float
    gradient: Tensor


class Forecast:
    """Threads share it without a lock, since a race can only make for a worse forecast."""

    def __init__(self) -> None:
        self._last: float | None = 1.0
        self._next: float | None = 1.0

    def take(self) -> float | None:
        """The weight to make a gradient for, if any.

        Each backward pass allows one. So a loop with no backward pass wastes no time, and several
        losses in one step hold no more than one gradient before its time.
        """
        weight, self._next = self._next, None
        return weight

    def settle(self, early: EarlyGradient | None, upstream: Tensor) -> Tensor | None:
        """Records a backward pass's weights, and gives the early gradient if it fits them."""
        weights = set(upstream.tolist()) if upstream.ndim else {upstream.item()}
        weight = weights.pop() if len(weights) == 1 else None
        # A weight must come twice in a row, or one that always varies would cost a gradient a step.
        self._next = weight if weight == self._last else None
        self._last = weight
        return early.gradient if early and early.weight == weight else None


FORECAST = Forecast()

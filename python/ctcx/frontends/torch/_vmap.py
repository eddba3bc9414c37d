"""The operations under torch.vmap.

The mapped axis joins the batch. Where that would copy large logits that the members share, as in
an n-best list, a loop goes over the mapped axis instead.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ctcx._ops import Inputs, Operand, Operation, Options, Run
from ctcx.frontends.torch._private import is_mapped

# Copying this many logits takes about as long as one more call does.
_WORTH_A_CALL = 2**16


def unstacked(tensors: Sequence[Any], axes: Sequence[int | None], size: int) -> list[Inputs]:
    """The tensors of each step along these axes. One with no axis is the same at every step."""
    # The backward pass of `select` would fill the whole stack with zeros for each member.
    steps = [[x] * size if i is None else x.unbind(i) for x, i in zip(tensors, axes, strict=True)]
    return list(zip(*steps, strict=True))


def mapped_results(
    run: Run,
    operation: Operation,
    inputs: Inputs,
    axes: Sequence[int | None],
    size: int,
    options: Options,
) -> list[Tensor]:
    """The results for `size` members, whose axis comes first."""
    stacks = {
        operand: x.expand(size, *x.shape) if axis is None else x.movedim(axis, 0)
        for operand, x, axis in zip(operation.inputs, inputs, axes, strict=True)
        if x is not None
    }

    def looped(steps: Sequence[Inputs]) -> list[Tensor]:
        parts = zip(*(run(operation, x, options) for x in steps), strict=True)
        return [torch.stack(part) for part in parts]

    # Flat labels have no batch axis for the mapped axis to join.
    if any(operand.is_flat(x.ndim - 1) for operand, x in stacks.items()):
        if size == 0:
            raise ValueError("flat labels cannot be mapped over an empty axis")
        return looped(unstacked(inputs, axes, size))

    first = operation.inputs[0]
    place = 1 + first.batch_axis(options)
    batch = stacks[first].shape[place]
    if first.element == "logits" and _is_better_looped(stacks[first], place):
        return looped(unstacked(inputs, axes, size))

    def as_one_batch(operand: Operand) -> Tensor:
        axis = operand.batch_axis(options)
        batches = stacks[operand].movedim(0, axis).flatten(axis, axis + 1)
        return batches.contiguous() if operand.contiguous else batches

    results = run(
        operation,
        tuple(as_one_batch(x) if x in stacks else None for x in operation.inputs),
        options,
    )
    places = [result.batch_axis(options) for result in operation.results]
    return [
        x.unflatten(i, (size, batch)).movedim(i, 0) for x, i in zip(results, places, strict=True)
    ]


def _is_better_looped(logits: Tensor, batch_axis: int) -> bool:
    """Whether joining the first axis to the batch would copy large logits that are shared."""
    if logits.shape[0] < 2 or math.prod(logits.shape[1:]) < _WORTH_A_CALL:
        return False
    members_share, sequences_share = logits.stride(0) == 0, logits.stride(batch_axis) == 0
    if logits.shape[batch_axis] == 1:  # a view joins the axes, unless an outer vmap adds a batch
        return members_share and is_mapped(logits)
    return members_share != sequences_share

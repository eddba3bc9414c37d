"""From a user's logits, labels and lengths to the inputs of an operation, and back."""

from collections.abc import Sequence
from typing import Any

from ctcx._ops import Arguments, Operation, Options
from ctcx.frontends._shared.frontend import Frontend

Targets = dict[str, Any]  # labels, lengths and masks by name, with None for one that is left out


def named_targets(labels: Any, input_lengths: Any, label_lengths: Any, frame_mask: Any) -> Targets:
    return {
        "labels": labels,
        "input_lengths": input_lengths,
        "label_lengths": label_lengths,
        "frame_mask": frame_mask,
    }


def arguments_for(
    frontend: Frontend,
    operation: Operation,
    logits: Any,
    targets: Targets,
    options: Options,
    plan_for_longest: bool = False,
) -> Arguments:
    """Memory is planned for the labels' padded width, unless `plan_for_longest`."""
    logits = frontend.accept_logits(logits)
    shape = logits.shape
    single = len(shape) == 2
    if single:
        logits, options = logits[None], options._replace(time_major=False)
    elif len(shape) != 3:
        raise wrong_rank(shape, options.time_major)

    named = converted(frontend, targets, shape[-1] if options.classes < 0 else options.classes)
    if single:
        named = with_batch_axes(operation, named)
    if "label_lengths" in named and (plan_for_longest or len(named["labels"].shape) == 1):
        longest, width = frontend.longest(named["label_lengths"]), named["labels"].shape[-1]
        if longest is not None and isinstance(width, int):  # a trace may not know the width
            options = options._replace(label_bound=min(max(longest, 0), width))
    named[operation.inputs[0].name] = logits
    return Arguments(operation.ordered(named), options, single)


def converted(frontend: Frontend, targets: Targets, classes: int | None) -> Targets:
    """The targets that are given, as arrays."""
    named = {
        name: frontend.convert(name, x, classes) for name, x in targets.items() if x is not None
    }
    if "labels" in targets and "labels" not in named:
        raise TypeError("labels must be given")
    if "labels" in named and len(named["labels"].shape) == 0:
        raise ValueError("labels must have shape [B, L] or be flat; got a single number")
    return named


def with_batch_axes(operation: Operation, targets: Targets) -> Targets:
    """One sequence's targets, which may have the axis already, as a batch of one."""
    ranks = {operand.name: len(operand.axes) for operand in operation.inputs}
    return {name: x[None] if len(x.shape) < ranks[name] else x for name, x in targets.items()}


def for_user(frontend: Frontend, result: Any, single: bool) -> Any:
    """A result in the user's kind of array, without the batch axis if it was a single sequence."""
    return frontend.as_user_array(result[0] if single else result)


def wrong_rank(shape: Sequence[Any], time_major: bool = False) -> ValueError:
    return ValueError(
        f"logits must have shape {'[T, B, V]' if time_major else '[B, T, V]'}, "
        f"or [T, V] for one sequence; got {list(shape)}"
    )

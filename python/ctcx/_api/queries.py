"""What can be told of a batch, or of the build, without computing a loss."""

from typing import Any

from ctcx import _core
from ctcx._api.routing import frontend_for
from ctcx._ops import FEASIBILITY, LOSS, REDUCED_LOSS, REDUCED_LOSS_AND_GRADIENT, Options
from ctcx._ops.options import OnInvalid, as_integer, options_from
from ctcx.frontends._shared.arguments import (
    Targets,
    arguments_for,
    converted,
    for_user,
    named_targets,
    with_batch_axes,
)
from ctcx.frontends._shared.forms import dtype_name, is_cuda, leaves
from ctcx.frontends._shared.frontend import Frontend


def feasible(
    labels: Any,
    input_lengths: Any,
    label_lengths: Any = None,
    *,
    blank: int = 0,
    on_invalid: OnInvalid = "raise",
    classes: int | None = None,
) -> Any:
    """Whether each sequence has a frame for every label and every adjacent repeat.

    It needs no logits, so it can filter a data set. The arguments not listed here are those of
    [`ctc_loss`][ctcx.ctc_loss]. With `on_invalid="skip"`, a bad sequence gives False.

    Args:
        input_lengths: [B] or [B, 1] integers: the frames after the encoder's subsampling.
        classes: The number of classes. Without it, no label is too large, and `blank` cannot be
            negative.

    Returns:
        Booleans [B], in the array type of the first argument that is a framework's array.
    """
    if classes is not None and as_integer("classes", classes) < 1:
        raise ValueError(f"classes must be positive; got {classes}")
    arrays = [x for x in leaves([labels, input_lengths, label_lengths]) if not isinstance(x, int)]
    frontend = frontend_for(*arrays)
    targets = {"labels": labels, "input_lengths": input_lengths, "label_lengths": label_lengths}
    options = options_from(blank=blank, on_invalid=on_invalid, classes=classes or -1)
    return frontend.call(_feasible, targets, options)


def _feasible(frontend: Frontend, targets: Targets, options: Options) -> Any:
    if targets["input_lengths"] is None:
        raise TypeError("input_lengths must be given")
    named = converted(frontend, targets, options.classes if options.classes >= 0 else None)
    single = any(len(x.shape) == 0 for x in named.values())
    named = with_batch_axes(FEASIBILITY, named) if single else named
    _, feasible = frontend.run(FEASIBILITY, FEASIBILITY.ordered(named), options)
    return for_user(frontend, feasible, single)


def validate(
    logits: Any,
    labels: Any,
    input_lengths: Any = None,
    label_lengths: Any = None,
    *,
    blank: int = 0,
    time_major: bool = False,
    normalize: bool = True,
    frame_mask: Any = None,
) -> None:
    """Raises what [`ctc_loss`][ctcx.ctc_loss] would raise on the CPU for the same arguments.

    It waits for the device, and so finds the bad label or length behind a NaN from a GPU.
    """
    frontend = frontend_for(logits)
    targets = named_targets(labels, input_lengths, label_lengths, frame_mask)
    options = options_from(blank=blank, time_major=time_major, normalize=normalize)
    frontend.call(_validate, logits, targets, options)


def _validate(frontend: Frontend, logits: Any, targets: Targets, options: Options) -> None:
    inputs, options, _ = arguments_for(frontend, LOSS, logits, targets, options)
    frontend.validate(inputs, options)


def workspace_size(
    *,
    batch: int,
    frames: int,
    classes: int,
    max_label_length: int,
    dtype: Any,
    device: Any,
    gradient: bool = True,
) -> int:
    """The size of the `workspace` of [`ctc_loss_and_grad`][ctcx.ctc_loss_and_grad].

    Args:
        batch: The most sequences in a call.
        frames: The most frames in a sequence.
        classes: The most classes, with the blank.
        max_label_length: The longest of `label_lengths` where those are given in host memory, and
            otherwise the size of the last axis of `labels`.
        dtype: The type of the logits, from any framework, or its name.
        device: Any framework's device, or `"cpu"` or `"cuda"`.
        gradient: False gives the scratch memory that the loss alone takes.

    Returns:
        A number of bytes that serves these sizes and all smaller ones.
    """
    sizes = dict(batch=batch, frames=frames, classes=classes, max_label_length=max_label_length)
    batch, frames, classes, width = [as_integer(name, size) for name, size in sizes.items()]
    _core.check_logits_type(dtype_name(dtype))
    if width < 0:
        raise ValueError(f"max_label_length must not be negative; got {width}")
    described = {
        "logits": _core.Buffer.described([batch, frames, classes], dtype_name(dtype)),
        "labels": _core.Buffer.described([batch, width], "int32"),
        "label_lengths": _core.Buffer.described([batch], "int32"),
    }
    operation = REDUCED_LOSS_AND_GRADIENT if gradient else REDUCED_LOSS
    inputs = operation.ordered(described)
    return _core.workspace_bytes(operation.name, inputs, Options(), is_cuda(device))


def build_info() -> dict[str, Any]:
    """Describes this build of ctcx.

    Returns:
        The `version`, the `cpu_isa` in use, and the `cuda_archs` built (none without CUDA).
    """
    return {
        "version": _core.version,
        "cpu_isa": _core.cpu_isa,
        "cuda_archs": _core.cuda_architectures(),
    }

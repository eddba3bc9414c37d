"""The loss, its gradient, and the posteriors that they come from."""

from typing import Any

from ctcx._api.routing import framework_of, frontend_for
from ctcx._ops import (
    FORWARD,
    GRADIENT,
    LOSS,
    LOSSES_AND_GRADIENT,
    POSTERIORS,
    PRIORS,
    REDUCED_LOSS_AND_GRADIENT,
    Inputs,
    Operation,
    Options,
)
from ctcx._ops.options import OnInvalid, Reduction, options_from
from ctcx.frontends._shared.arguments import Targets, arguments_for, for_user, named_targets
from ctcx.frontends._shared.frontend import Frontend
from ctcx.frontends._shared.loss import differentiable_loss
from ctcx.frontends._shared.reduction import averaged, reduced


def ctc_loss(
    logits: Any,
    labels: Any,
    input_lengths: Any = None,
    label_lengths: Any = None,
    *,
    blank: int = 0,
    time_major: bool = False,
    normalize: bool = True,
    reduction: Reduction = "none",
    zero_infinity: bool = False,
    frame_mask: Any = None,
    on_invalid: OnInvalid = "raise",
    delay_penalty: float = 0.0,
) -> Any:
    """The CTC loss: minus the log of the total probability of the paths that spell the labels.

    It is differentiable twice in torch, JAX, TensorFlow, MLX and Paddle, and a third derivative
    raises. The gradient has the type and layout of the logits. A sequence's upstream weight is
    applied before the gradient is rounded to a half type, and a weight of 0 gives exactly 0.
    [The shared rules][ctcx._api] cover errors, accuracy, determinism and size limits.

    No sequence affects another's loss or gradient, and B and T may be 0. With `normalize` and no
    delay penalty, a loss is never negative. These are the special cases:

    | Input | Loss | Gradient |
    |---|---|---|
    | too few frames, or a needed class always at -inf | inf, or 0 with `zero_infinity` | 0 |
    | no labels | that of the path of blanks | as usual |
    | no frames | 0 with no labels, and otherwise inf | 0 |
    | other classes at -inf, -1e9 or the type's minimum | as if they were absent | finite |
    | a finite mask that every path must cross | huge, but finite | finite, but may be inexact |
    | anything in a frame that does not count | unaffected | exactly 0 there |
    | NaN or +inf in a frame that counts | NaN, even with `zero_infinity` | NaN |

    Args:
        logits: [B, T, V], or [T, B, V] with `time_major`. For one sequence they may be [T, V], and
            B is then dropped from every argument and result. They are float32, float64, float16 or
            bfloat16, with any strides, and may be read-only.
        labels: Padded [B, L], flat with `label_lengths`, a list of lists, or a ragged form: sparse
            or ragged in TensorFlow, nested in torch, masked in NumPy. They are integers of any
            type, or floats that hold whole numbers. They may come from any framework, on the host
            or on the device of `logits`.
        input_lengths: [B] or [B, 1] integers, by default T for all. Later frames are never read.
        label_lengths: [B] or [B, 1] integers. With them, padding may hold anything. Without them,
            trailing negatives and blanks are padding.
        blank: The blank's class. A negative one counts from the end.
        time_major: Whether frames are the first axis of `logits`.
        normalize: Whether to apply a softmax, so that logits and log-probabilities both work.
            Probabilities need a log first. With False, the scores are used as given, and the
            gradient is minus the posteriors.
        reduction: `"none"` gives each loss, `"sum"` their sum, and `"mean"` their plain mean.
            `"mean_volume"` divides the sum by the total number of labels.
            `"mean_length_normalized"` is the mean of each loss over its label length, which is
            what torch calls `"mean"`. A divisor of no labels counts as 1.
        zero_infinity: Whether a sequence that cannot be aligned gets the loss 0, and not inf. NaN
            is kept, so that a loss scaler sees an overflow.
        frame_mask: [B, T] whatever `time_major` says, true or 1 for the frames that count. With
            lengths too, a frame must pass both. The other frames are never read, wherever they
            stand, and get the results of frames past the length.
        on_invalid: `"raise"`, or `"skip"` to treat a sequence with a bad label, length or mask as
            one that cannot be aligned.
        delay_penalty: A plain number, at most 1e6 in size, that rewards emitting sooner, as in k2.
            With n frames that count, numbered from 0, a path gains `delay_penalty * (n // 2 - t)`
            each time it enters a label at frame t. Staying on a label or a blank gains nothing. The
            loss may then be negative, and a negative penalty delays the labels. Each new value
            makes a compiled program compile again.

    Returns:
        The losses [B], or their reduction, in float32, or in float64 for float64 logits.

    Raises:
        ValueError: A shape, a label, a length or an option is wrong.
        TypeError: An argument has the wrong type, or the logits belong to the autodiff graph of a
            library that ctcx cannot extend.
    """
    frontend = frontend_for(logits)
    targets = named_targets(labels, input_lengths, label_lengths, frame_mask)
    options = options_from(
        blank=blank,
        time_major=time_major,
        normalize=normalize,
        reduction=reduction,
        zero_infinity=zero_infinity,
        on_invalid=on_invalid,
        delay_penalty=delay_penalty,
    )
    return frontend.call(differentiable_loss, logits, targets, options)


def ctc_loss_and_grad(
    logits: Any,
    labels: Any,
    input_lengths: Any = None,
    label_lengths: Any = None,
    *,
    blank: int = 0,
    time_major: bool = False,
    normalize: bool = True,
    reduction: Reduction = "none",
    zero_infinity: bool = False,
    out: Any = None,
    workspace: Any = None,
    frame_mask: Any = None,
    on_invalid: OnInvalid = "raise",
    delay_penalty: float = 0.0,
) -> tuple[Any, Any]:
    """The loss and its gradient, without autodiff.

    This is the way to train with NumPy, CuPy or any other array that has `__dlpack__`. The
    arguments not listed here are those of [`ctc_loss`][ctcx.ctc_loss]. With both `out` and
    `workspace`, a call allocates nothing that grows with T or V. Both are refused in JAX and
    TensorFlow, whose arrays are immutable.

    Args:
        out: Where to write the gradient, with the shape and type of `logits`. It may be `logits`
            itself, and must otherwise share no element with an input. Bad input raises before
            anything is written, but Ctrl-C may leave it partly written.
        workspace: Contiguous scratch memory of any float or integer type, on the device of
            `logits`, with at least [`workspace_size`][ctcx.workspace_size] bytes.

    Returns:
        The loss as `ctc_loss` gives it, and the gradient of its sum. Both are constants.
    """
    frontend = frontend_for(logits)
    targets = named_targets(labels, input_lengths, label_lengths, frame_mask)
    options = options_from(
        blank=blank,
        time_major=time_major,
        normalize=normalize,
        reduction=reduction,
        zero_infinity=zero_infinity,
        on_invalid=on_invalid,
        delay_penalty=delay_penalty,
    )
    return frontend.call(_loss_and_grad, logits, targets, options, out, workspace)


def _loss_and_grad(
    frontend: Frontend, logits: Any, targets: Targets, options: Options, out: Any, workspace: Any
) -> tuple[Any, Any]:
    arguments = arguments_for(frontend, LOSS, logits, targets, options, workspace is not None)
    (logits, *others), options, single = arguments
    inputs = frontend.math.constant(logits), *others
    operation = REDUCED_LOSS_AND_GRADIENT if options.reduction else LOSSES_AND_GRADIENT
    for name, x in (("out", out), ("workspace", workspace)):
        if x is None:
            continue
        if not frontend.has_mutable_arrays or framework_of(x) in ("jax", "tensorflow"):
            raise TypeError(f"{name}= cannot be used with a framework whose arrays are immutable")

    if out is not None or workspace is not None:
        arguments = arguments._replace(inputs=inputs)
        loss, gradient = frontend.loss_and_grad_into(operation, arguments, out, workspace)
    elif frontend.runs_eagerly(operation, inputs):
        loss, gradient = frontend.run(operation, inputs, options)
    else:
        loss, gradient = _in_two_operations(frontend, inputs, options)
    gradient = for_user(frontend, gradient, single) if out is None else gradient
    return for_user(frontend, loss, single and not options.reduction), gradient


def _in_two_operations(frontend: Frontend, inputs: Inputs, options: Options) -> tuple[Any, Any]:
    """The loss and its gradient, with the reduction in between in the framework's own ops."""
    math, unreduced = frontend.math, options._replace(reduction=0)
    losses, label_lengths, saved = frontend.run(FORWARD, inputs, unreduced)
    weights = averaged(math, math.ones_like(losses), label_lengths, options)
    (gradient,) = frontend.run(GRADIENT, (inputs[0], saved, weights), unreduced)
    return reduced(math, losses, label_lengths, options), gradient


def posteriors(
    logits: Any,
    labels: Any,
    input_lengths: Any = None,
    label_lengths: Any = None,
    *,
    blank: int = 0,
    time_major: bool = False,
    normalize: bool = True,
    frame_mask: Any = None,
    on_invalid: OnInvalid = "raise",
    delay_penalty: float = 0.0,
) -> Any:
    """The probability that frame t emits class v, given the labels.

    The arguments are those of [`ctc_loss`][ctcx.ctc_loss]. The posteriors are 0 in frames that do
    not count, and for a sequence that cannot be aligned.

    Returns:
        An array with the shape of `logits` and the type of the loss.
    """
    frontend = frontend_for(logits)
    targets = named_targets(labels, input_lengths, label_lengths, frame_mask)
    options = options_from(
        blank=blank,
        time_major=time_major,
        normalize=normalize,
        on_invalid=on_invalid,
        delay_penalty=delay_penalty,
    )
    return frontend.call(_from_saved, POSTERIORS, logits, targets, options)


def priors(
    logits: Any,
    labels: Any,
    input_lengths: Any = None,
    label_lengths: Any = None,
    *,
    blank: int = 0,
    time_major: bool = False,
    normalize: bool = True,
    frame_mask: Any = None,
    on_invalid: OnInvalid = "raise",
    delay_penalty: float = 0.0,
) -> Any:
    """The [`posteriors`][ctcx.posteriors] summed over frames: each class's expected frame count.

    The arguments are those of [`ctc_loss`][ctcx.ctc_loss]. A row sums to the number of frames that
    count, and is exactly 0 at the classes that its labels lack, other than the blank. The call
    needs memory for only [B, T, min(V, L + 1)] numbers. This is not the prior of label-prior CTC,
    which averages the softmax.

    Returns:
        An array [B, V] with the type of the loss.
    """
    frontend = frontend_for(logits)
    targets = named_targets(labels, input_lengths, label_lengths, frame_mask)
    options = options_from(
        blank=blank,
        time_major=time_major,
        normalize=normalize,
        on_invalid=on_invalid,
        delay_penalty=delay_penalty,
    )
    return frontend.call(_from_saved, PRIORS, logits, targets, options)


def _from_saved(
    frontend: Frontend, operation: Operation, logits: Any, targets: Targets, options: Options
) -> Any:
    """The result of an operation that reads what FORWARD has saved."""
    (logits, *others), options, single = arguments_for(frontend, FORWARD, logits, targets, options)
    logits = frontend.math.constant(logits)
    _, _, saved = frontend.run(FORWARD, (logits, *others), options)
    return for_user(frontend, frontend.run(operation, (logits, saved), options)[0], single)

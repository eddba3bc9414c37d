"""The best paths: the one that spells given labels, the best of all, and the best labellings."""

from typing import Any

from ctcx._api.routing import frontend_for
from ctcx._ops import ALIGN, BEAM_DECODE, BEST_PATH, GREEDY, Operation, Options
from ctcx._ops.options import OnInvalid, options_from
from ctcx._ops.results import Alignment, Beams, BestPath
from ctcx.frontends._shared.arguments import Targets, arguments_for, for_user, named_targets
from ctcx.frontends._shared.frontend import Frontend

_MAX_BEAM_WIDTH = 2**20


def _constants(
    frontend: Frontend, operation: Operation, logits: Any, targets: Targets, options: Options
) -> list[Any]:
    """The results of an operation that has no derivative."""
    (logits, *others), options, single = arguments_for(
        frontend, operation, logits, targets, options
    )
    results = frontend.run(operation, (frontend.math.constant(logits), *others), options)
    return [for_user(frontend, result, single) for result in results]


def align(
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
) -> Alignment:
    """The most probable path that spells the labels, and the frames that each label takes.

    The arguments are those of [`ctc_loss`][ctcx.ctc_loss]. Of equally probable paths, every device
    takes the one that is furthest through the labels at every frame. A sequence that cannot be
    aligned gets the scores -inf, and -1 for its path, starts and ends.

    With N flat labels, L in the result is the longest label length if the host can see the lengths
    and N, and otherwise min(N, T). For text in place of labels, see
    [`align_words`][ctcx.align_words].
    """
    frontend = frontend_for(logits)
    targets = named_targets(labels, input_lengths, label_lengths, frame_mask)
    options = options_from(
        blank=blank, time_major=time_major, normalize=normalize, on_invalid=on_invalid
    )
    return Alignment(*frontend.call(_constants, ALIGN, logits, targets, options))


def greedy_decode(
    logits: Any,
    input_lengths: Any = None,
    *,
    blank: int = 0,
    time_major: bool = False,
    frame_mask: Any = None,
) -> tuple[Any, Any]:
    """Takes each frame's best class, merges repeats and drops blanks.

    The arguments are those of [`ctc_loss`][ctcx.ctc_loss]. A tie goes to the lowest class, and
    repeats also merge across frames that `frame_mask` hides. A sequence with NaN in a frame that
    counts gets no labels and the length -1.

    Returns:
        The labels [B, T], padded with -1, and their lengths [B], both int32.
    """
    frontend = frontend_for(logits)
    targets = {"input_lengths": input_lengths, "frame_mask": frame_mask}
    options = options_from(blank=blank, time_major=time_major)
    labels, lengths = frontend.call(_constants, GREEDY, logits, targets, options)
    return labels, lengths


def best_path(
    logits: Any,
    input_lengths: Any = None,
    *,
    blank: int = 0,
    time_major: bool = False,
    normalize: bool = True,
    frame_mask: Any = None,
) -> BestPath:
    """The labels of [`greedy_decode`][ctcx.greedy_decode], with their frames and confidences.

    The arguments are those of [`ctc_loss`][ctcx.ctc_loss]. Take the log of probabilities first, or
    they get a second softmax, and every confidence falls to about 1 / V. A sequence with NaN in a
    frame that counts gets no labels, the length -1 and the score NaN.

    It runs where the logits are. The results have fixed shapes, so a compiled program can hold it.
    """
    frontend = frontend_for(logits)
    targets = {"input_lengths": input_lengths, "frame_mask": frame_mask}
    options = options_from(blank=blank, time_major=time_major, normalize=normalize)
    return BestPath(*frontend.call(_constants, BEST_PATH, logits, targets, options))


def beam_decode(
    logits: Any,
    input_lengths: Any = None,
    *,
    beam_width: int = 100,
    top: int = 1,
    blank: int = 0,
    time_major: bool = False,
    normalize: bool = True,
    frame_mask: Any = None,
) -> Beams:
    """The most probable labellings that a prefix beam search finds.

    The search adds up the paths of each labelling. It prunes by `beam_width` alone, so a beam that
    is wide enough gives the exact answer. For text, a language model or hotwords, see
    [`Decoder`][ctcx.Decoder].

    The arguments not listed here are those of [`ctc_loss`][ctcx.ctc_loss]. Take the log of
    probabilities first, or they get a second softmax, and the search reads the wrong labels. A
    sequence with NaN or +inf in a frame that counts gets the lengths -1 and the scores NaN.

    The results have fixed shapes, so a compiled program can hold the call. But it runs on the CPU.
    A GPU's arrays are copied there and back, so the host waits, and a CUDA graph cannot capture it.

    Args:
        beam_width: The most prefixes to keep after each frame, from 1 to 2^20.
        top: How many labellings to return, at most `beam_width`. Where there are fewer, the rest
            have the length 0 and the score -inf.
    """
    frontend = frontend_for(logits)
    targets = {"input_lengths": input_lengths, "frame_mask": frame_mask}
    options = options_from(
        beam_width=beam_width, top=top, blank=blank, time_major=time_major, normalize=normalize
    )
    # The core checks these too, but only once a framework has allocated the results.
    width, top = options.beam_width, options.top
    if not 1 <= width <= _MAX_BEAM_WIDTH:
        raise ValueError(f"beam_width must be from 1 to {_MAX_BEAM_WIDTH}; got {width}")
    if not 1 <= top <= width:
        raise ValueError(f"top must be from 1 to beam_width, {width}; got {top}")
    return Beams(*frontend.call(_constants, BEAM_DECODE, logits, targets, options))

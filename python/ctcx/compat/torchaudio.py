"""Drop-ins for `forced_align` and `merge_tokens` of torchaudio, which need not be installed.

torchaudio's `ctc_decoder` has no drop-in. It reads only its lexicon's words, and by default scores
a text by its best path, where ctcx adds up all of them. These settings of
[`ctcx.Decoder`][ctcx.Decoder] come nearest, and the weights are worth tuning again.

| torchaudio | ctcx |
|---|---|
| `tokens`, `blank_token` | `ctcx.Alphabet(tokens, blank=tokens.index(blank_token))` |
| `lm` | `ctcx.NGramModel(lm)` |
| `lexicon` | its words as `vocabulary`, with `unknown_word_cost=math.inf`; spellings are not read |
| `lm_weight`, which multiplies log10 | `lm_weight` divided by `math.log(10)` |
| `word_score` | `word_bonus` |
| `beam_size`, `beam_threshold` | `beam_width`, `beam_margin` |
| `beam_size_token` | `class_margin`, which is in nats |
| `nbest` | `top`, of `decode` |
| a hypothesis's `tokens`, `words` and `timesteps` | its `labels`, and its `words` with frames |
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

import ctcx
from ctcx.extend import as_array, as_runtime_error

__all__ = ["TokenSpan", "forced_align", "merge_tokens"]


def forced_align(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor | None = None,
    target_lengths: Tensor | None = None,
    blank: int = 0,
) -> tuple[Tensor, Tensor]:
    """`torchaudio.functional.forced_align`, for any batch size.

    Of equally probable paths, it takes the one that is furthest through the targets at every frame.
    torchaudio may take another.

    Args:
        log_probs: [B, T, V]. They are used as given, with no softmax.
        targets: [B, L]. Past its length, a row may hold anything.
        input_lengths: Each sequence's number of frames, by default T.
        target_lengths: Each sequence's number of targets, by default L.
        blank: The blank's class.

    Returns:
        The best path [B, T], and each of its frames' scores. Frames past an input length get the
            token -1 and the score 0. In a batch of several, a sequence that cannot be aligned or
            has NaN gets a path of -1, and the others are aligned.

    Raises:
        RuntimeError: For bad input, as in torchaudio. It is also a `ValueError` or a `TypeError`.
            A batch of one raises if it has NaN or +inf in a frame that counts, or with torchaudio's
            "targets length is too long for CTC" if it cannot be aligned.
    """
    try:
        return _forced_align(log_probs, targets, input_lengths, target_lengths, blank)
    except (ValueError, TypeError) as error:
        raise as_runtime_error(error) from None


def _forced_align(
    log_probs: Tensor, targets: Tensor, input_lengths: Any, target_lengths: Any, blank: int
) -> tuple[Tensor, Tensor]:
    if log_probs.ndim != 3:
        raise ValueError(f"log_probs must have shape [B, T, V]; got {list(log_probs.shape)}")
    targets = as_array("labels", targets, log_probs)
    if targets.ndim != 2:
        raise ValueError(f"targets must have shape [B, L]; got {list(targets.shape)}")
    if target_lengths is None:  # or a trailing blank would pass for padding, and lose its span
        target_lengths = targets.new_full(targets.shape[:1], targets.shape[1], dtype=torch.int64)
    arguments = log_probs, targets, input_lengths, target_lengths
    alignment = ctcx.align(*arguments, blank=blank, normalize=False)
    if len(log_probs) == 1 and not alignment.score.isfinite():
        ctcx.validate(*arguments, blank=blank)  # on a GPU, a bad target gives NaN too
        raise ValueError(_why_no_path(*arguments))
    path = alignment.path.long() if targets.dtype == torch.int64 else alignment.path
    return path, alignment.frame_scores.to(log_probs.dtype)


def _why_no_path(
    log_probs: Tensor, targets: Tensor, input_lengths: Any, target_lengths: Any
) -> str:
    frames = log_probs.shape[1]
    if input_lengths is not None:
        frames = int(as_array("input_lengths", input_lengths, log_probs))
    count = int(as_array("target_lengths", target_lengths, log_probs))
    repeats = int((targets[0, :count][1:] == targets[0, :count][:-1]).sum())
    if count + repeats > frames:  # callers match these words, and read the numbers from them
        return (
            f"targets length is too long for CTC. Found log_probs length: {frames}, "
            f"targets length: {count}, and number of repeats: {repeats}"
        )
    spoiled = (log_probs[0, :frames].isnan() | log_probs[0, :frames].isposinf()).any(1)
    if spoiled.any():
        return f"log_probs must have no NaN or +inf; frame {int(spoiled.nonzero()[0])} has one"
    return (
        f"targets length is too long for CTC, given the scores of -inf: every path through the "
        f"{frames} frames that spells the {count} targets, with {repeats} repeats, meets one"
    )


@dataclass
class TokenSpan:
    """One run of equal tokens in a path. Its `len` is its number of frames.

    Attributes:
        token: The class.
        start: The first frame.
        end: The frame after the last.
        score: The mean of the frames' scores.
    """

    token: int
    start: int
    end: int
    score: float

    def __len__(self) -> int:
        return self.end - self.start


def merge_tokens(tokens: Tensor, scores: Tensor, blank: int = 0) -> list[TokenSpan]:
    """One sequence's runs of equal tokens, without those of the blank and of the padding, -1.

    Args:
        tokens: A path [T] from `forced_align`.
        scores: Its frames' scores [T].
        blank: The blank's class, which must not be negative here.
    """
    if tokens.ndim != 1 or scores.shape != tokens.shape:
        raise ValueError(
            "tokens and scores must both have shape [T]; "
            f"got {list(tokens.shape)} and {list(scores.shape)}"
        )
    if blank < 0:
        raise ValueError(f"blank must not be negative, since a path has no last class; got {blank}")
    runs, lengths = tokens.cpu().unique_consecutive(return_counts=True)
    frame_scores = scores.tolist()
    spans, end = [], 0
    for token, length in zip(runs.tolist(), lengths.tolist(), strict=True):
        start, end = end, end + length
        if token not in (blank, -1):
            spans.append(TokenSpan(token, start, end, sum(frame_scores[start:end]) / length))
    return spans

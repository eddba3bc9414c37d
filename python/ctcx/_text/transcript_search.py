"""Calls the core to find the best path through a transcript, within a band that is wide enough."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctcx import _core
from ctcx._text.mismatch_prices import prices_of
from ctcx._text.speech import Speech
from ctcx._text.transcript import Transcript

# In letters, on each side of the anchors. The dearer it is to leave the transcript, the further a
# path will stray from them to avoid it, so the margin gains a letter for each nat.
_LEAST_MARGIN, _GREATEST_MARGIN = 32, 512
_FIRST_FORCED_MARGIN = 32
_SMALL_LATTICE = 1 << 24  # frames times letters, or about three minutes of speech


class Path(NamedTuple):
    """What happens in each frame. native/transcript/search.h describes the fields."""

    score: float
    words: NDArray[np.int32]
    labels: NDArray[np.int32]
    probabilities: NDArray[np.float32]


def best_path(speech: Speech, transcript: Transcript, mismatch_cost: float) -> Path:
    if mismatch_cost == math.inf:
        return _forced_path(speech, transcript)
    margin = int(min(_LEAST_MARGIN + mismatch_cost, _GREATEST_MARGIN))
    return path_in_band(speech, transcript, mismatch_cost, margin)


def _forced_path(speech: Speech, transcript: Transcript) -> Path:
    """The best path that places every word.

    Words that are never spoken can then push others any distance from their anchors. So the band
    is widened until a wider one gives the same score.
    """
    labels, letters = transcript.fewest_labels(), len(transcript.letters)
    frames = len(speech.scores)
    margin = _FIRST_FORCED_MARGIN + letters * (frames * letters <= _SMALL_LATTICE)
    score = -math.inf
    while labels <= frames:
        path = path_in_band(speech, transcript, math.inf, margin)
        if path.score > -math.inf and (margin >= letters or path.score == score):
            return path
        if margin >= letters:
            break
        margin, score = 4 * margin, path.score
    raise ValueError(
        f"the transcript's {labels} labels cannot be forced onto {frames} frames: there are too "
        "few, or a class is -inf throughout. Give a finite mismatch_cost"
    )


def path_in_band(speech: Speech, transcript: Transcript, mismatch_cost: float, margin: int) -> Path:
    """With a margin as long as the transcript, the band is the whole lattice."""
    reading = speech.letters, speech.starts, len(speech.scores)
    is_forced = mismatch_cost == math.inf
    band, unread = _core.transcript_band(*reading, transcript.letters, margin, is_forced)
    graphs, numbers = transcript.graphs(unread)
    prices = prices_of(speech, len(transcript.letters), mismatch_cost)
    arguments: list[Any] = [speech.scores, *speech.quiet, *graphs, *prices, band]
    path = Path(*_core.transcript_path(*arguments))
    on_words = path.words >= 0
    path.words[on_words] = numbers[path.words[on_words]]
    return path

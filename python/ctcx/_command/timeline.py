"""What a command found, in seconds."""

import unicodedata
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import ctcx
from ctcx._text.scripts import is_punctuation, is_read_out
from ctcx.speech import Scores
from ctcx.speech._boundaries import Interval, true_times, with_margins

DOUBTFUL = 0.5  # a confidence below this


class Timed(NamedTuple):
    text: str
    start: float
    end: float
    confidence: float
    clip: Interval  # what to cut out, so that none of its sound is lost
    is_wildcard: bool = False  # The model cannot spell it, so any speech would have matched.


class Untimed(NamedTuple):
    """A word that is not spoken, or punctuation that stands alone."""

    text: str
    is_direction: bool = False  # or a speaker's name. It was not searched for.


Word = Timed | Untimed


class Gap(NamedTuple):
    start: float
    end: float
    heard: str  # the model's own reading
    clip: Interval


class Timeline(NamedTuple):
    text: str  # that the words come from, with its own spacing
    words: list[Word]
    gaps: list[Gap]
    seconds: float  # when the sound ends
    # The time of each letter that the model reads, except where the text has other letters for it.
    letters_heard: NDArray[np.float64] = np.empty(0)

    @property
    def placed(self) -> list[Timed]:
        return [word for word in self.words if isinstance(word, Timed)]

    def places(self) -> Iterator[tuple[int, int]]:
        """Where each word starts and ends in the text."""
        end = 0
        for word in self.words:
            start = self.text.index(word.text, end)
            end = start + len(word.text)
            yield start, end


def timeline_of(
    text: str,
    found: ctcx.WordAlignment,
    scores: Scores,
    offset: float,
    wildcards: Container[int] = (),
    readings: Container[str] = (),
) -> Timeline:
    """Turns frames into seconds on the file's clock.

    Args:
        offset: Where in the file the scores start.
        wildcards: The indices of the words that matched any speech.
        readings: The words that were searched for by their readings, and not by their letters.
    """

    def on_the_clock(span: Interval) -> Interval:
        return round(offset + span[0], 3), round(offset + span[1], 3)

    times = true_times(found.words, found.gaps, scores.frame_seconds, scores.levels, scores.seconds)
    clips = dict(zip(times, with_margins([*times.values()], scores.seconds), strict=True))
    letters = _letters_by_frame(scores)
    words: list[Word] = []
    for index, (typed, start, end, confidence) in enumerate(found.words):
        if start is None or end is None:
            words.append(Untimed(typed))
            continue
        span, clip = on_the_clock(times[start, end]), on_the_clock(clips[start, end])
        words.append(Timed(typed, *span, confidence, clip, index in wildcards))
        if index in wildcards or typed in readings:
            letters[start:end] = 0
    gaps = [
        Gap(*on_the_clock(times[gap]), _reading(scores, *gap), on_the_clock(clips[gap]))
        for gap in found.gaps
    ]

    frames = np.arange(len(letters)).repeat(letters)
    # A word's letters move as its boundaries do.
    marked = np.ravel([(0, 0), *times, (len(letters), len(letters))])
    true = np.ravel([(0, 0), *times.values(), (scores.seconds, scores.seconds)])
    heard = np.interp(frames + 0.5, marked, true)
    return Timeline(text, words, gaps, round(offset + scores.seconds, 3), offset + heard)


def _reading(scores: Scores, start: int, end: int) -> str:
    labels, length = ctcx.greedy_decode(scores.logits[start:end], blank=scores.alphabet.blank)
    return str(scores.alphabet.decode(labels[:length]))


def _letters_by_frame(scores: Scores) -> NDArray[np.intp]:
    best = scores.logits.argmax(axis=1)
    classes, numbers = np.unique(best, return_inverse=True)
    counts = np.array([*map(count_letters, scores.alphabet.decode(classes[:, None]))], np.intp)
    return np.where(np.diff(best, prepend=-1) != 0, counts[numbers], 0)


def count_letters(text: str) -> int:
    """Counts letters and digits. A Korean syllable counts as the letters that it is made of."""
    return sum(map(str.isalnum, unicodedata.normalize("NFD", text)))


def is_sign(word: Word) -> bool:
    """Whether it is punctuation that stands alone, and is not read out as & or + may be."""
    is_spoken = isinstance(word, Timed) and any(map(is_read_out, word.text))
    return is_punctuation(word.text) and not is_spoken


def mean_confidence(words: Sequence[Timed]) -> float:
    """Each word counts by its letters."""
    weights = [count_letters(word.text) or 1 for word in words]
    return sum(n * word.confidence for n, word in zip(weights, words, strict=True)) / sum(weights)


def clock(seconds: float, point: str = ".") -> str:
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    whole, fraction = divmod(milliseconds, 1000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{whole:02}{point}{fraction:03}"

"""Finds each word of a transcript in a recording that need not match it."""

import math
import numbers
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctcx import _core
from ctcx._text.alphabet import Alphabet, orthography_of
from ctcx._text.orthography import Speller
from ctcx._text.readings import Readings
from ctcx._text.sequences import sequence_of
from ctcx._text.speech import Speech
from ctcx._text.transcript import Transcript
from ctcx._text.transcript_search import Path, best_path
from ctcx._text.word import Word


class WordAlignment(NamedTuple):
    """What [`align_words`][ctcx.align_words] returns. Frames are the unit of time.

    Attributes:
        words: One for each word of the transcript, in order.
        gaps: For each stretch of speech that the transcript lacks, its first frame and one past its
            last.
    """

    words: list[Word]
    gaps: list[tuple[int, int]]


WordAlignment.__module__ = "ctcx"  # so that pickles hold the public name

DEFAULT_MISMATCH_COST = 20.0


def align_words(
    logits: Any,
    transcript: str | Iterable[str],
    alphabet: Alphabet,
    *,
    mismatch_cost: float = DEFAULT_MISMATCH_COST,
    spell: Speller | None = None,
    readings: Readings | None = None,
) -> WordAlignment:
    """Finds when each word is spoken, which never are, and the speech that the transcript lacks.

    **Words.** Case, accents and punctuation are reduced as in
    [`Alphabet.encode`][ctcx.Alphabet.encode], and a word may be spelled by any of the pieces that
    make it. A word with a digit or letter that the alphabet lacks, and with no readings, is a
    wildcard. It matches any speech, and its confidence is the model's in whatever it heard there.
    Other words hold it in place, but a transcript of numbers alone drifts, at a high confidence.

    **Mismatches.** The path may leave the transcript between any two words, and come back at the
    same word or a later one. So passages that are read in another order cannot both be placed. A
    small fault may cost less than leaving does. A short word that is never spoken may then be
    placed, with a confidence near 0, and a short word that the transcript lacks may make no gap.

    **The search.** It finds runs of letters that the model's greedy reading shares with the
    transcript, chains them in order, and takes the Viterbi path within a band around that chain.
    Its time is nearly linear in the speech and the text, even with the wrong text. Unlike that of
    [`align`][ctcx.align], the path is not proved to be the best of the whole lattice, though
    the tests compare the two. Amid other speech, a passage of under about ten words may not be
    found in a long book, since chance would match as much. The call runs on one CPU core, and
    Ctrl-C stops it.

    Args:
        logits: `[T, V]` logits or log-probabilities, from any framework and device. Final rows of
            equal scores are padding. A class that writes nothing, such as `<s>`, counts as a blank.
        transcript: A string, which is split into words at white space. For other units, such as
            characters or lines, give a list of strings. Each is placed, or found unspoken, as a
            whole, so it must not end within one of the model's pieces.
        alphabet: The model's tokens.
        mismatch_cost: The price, in nats, of leaving the transcript at punctuation. Leaving within
            a phrase costs more. Passing a few stray words, such as a speaker's name, costs less
            where the model hears clearly. `math.inf` forces every word onto the speech and finds
            no gaps. The band then widens until that gains nothing, which is slow if the transcript
            is far from true.
        spell: A function from a word to its classes, which are then its only spelling. It serves
            where the tokens are not the text's letters, as with a model of phones. It gets the word
            in the alphabet's case, less the punctuation that the alphabet lacks.
        readings: A dict from a word as typed to a list of the ways in which it may be spoken, or a
            function that gives such a list or None. The one that fits best is taken, and an empty
            string lets the word be silent. A dict's entry also serves the word with punctuation
            around it, but not with a symbol that is read out, such as `$` or `%`. An entry in small
            letters serves the word in any case.

    Returns:
        The place of each word, and the gaps.

    Raises:
        ValueError: If the logits hold NaN or +inf, are probabilities, or have another V than the
            alphabet. Also if the alphabet has none of the transcript's letters or cannot spell a
            reading, or if the words are to be forced onto too few frames.
    """
    return align_with_wildcards(
        logits, transcript, alphabet, mismatch_cost=mismatch_cost, spell=spell, readings=readings
    )[0]


def align_with_wildcards(
    logits: Any,
    transcript: str | Iterable[str],
    alphabet: Alphabet,
    *,
    mismatch_cost: float = DEFAULT_MISMATCH_COST,
    spell: Speller | None = None,
    readings: Readings | None = None,
) -> tuple[WordAlignment, frozenset[int]]:
    """What `align_words` gives, and the indices of the words that were placed as wildcards."""
    if isinstance(mismatch_cost, bool) or not isinstance(mismatch_cost, numbers.Real):
        raise TypeError(f"mismatch_cost must be a number; got {mismatch_cost!r}")
    if not mismatch_cost >= 0:
        raise ValueError(f"mismatch_cost must be 0 or more; got {mismatch_cost}")
    cost, orthography = float(mismatch_cost), orthography_of(alphabet)
    speech = Speech(sequence_of(logits, alphabet), orthography)
    text = Transcript(transcript, orthography, spell, readings)
    path = best_path(speech, text, cost)
    words = _words(text.texts, path, speech.is_speech, is_forced=cost == math.inf)
    on_wildcards = np.unique(path.words[path.labels == _core.wildcard]).tolist()
    wildcards = frozenset(index for index in on_wildcards if words[index].start is not None)
    return WordAlignment(words, _gaps(words, path, speech, cost)), wildcards


def _words(
    texts: list[str], path: Path, is_speech: NDArray[np.bool_], is_forced: bool
) -> list[Word]:
    """The words on a path. A wildcard keeps only its frames of speech.

    The exception is a forced path, on which a wildcard with no speech keeps its silent frames.
    """
    frames = np.flatnonzero(path.words >= 0)
    owners = path.words[frames]
    counts = is_speech[frames] | (path.labels[frames] != _core.wildcard)
    if is_forced:
        counts |= ~np.isin(owners, owners[counts])
    frames, owners = frames[counts], owners[counts]

    words = [Word(text, None, None, 0.0) for text in texts]
    placed, firsts, sizes = np.unique(owners, return_index=True, return_counts=True)
    means = np.bincount(owners, path.probabilities[frames])[placed] / sizes
    columns = placed, frames[firsts], frames[firsts + sizes - 1] + 1, means
    for number, start, end, mean in zip(*(x.tolist() for x in columns), strict=True):
        words[number] = Word(texts[number], start, end, mean)
    return words


def _gaps(words: list[Word], path: Path, speech: Speech, cost: float) -> list[tuple[int, int]]:
    """The speech between two words is a gap if the path leaves there, or if there is much of it."""
    edges = [edge for word in words for edge in (word.start, word.end) if edge is not None]
    frames = np.flatnonzero(speech.is_speech)
    bounds = np.searchsorted(frames, [0, *edges, len(speech.scores)]).reshape(-1, 2)
    return [
        (int(between[0]), int(between[-1]) + 1)
        for between in (frames[first:last] for first, last in bounds[bounds[:, 0] < bounds[:, 1]])
        if _core.on_detour in path.words[between] or speech.leads[between].sum(dtype=float) > cost
    ]

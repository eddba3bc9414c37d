"""The hypotheses that a decoder returns, and how they are made from the core's tuples."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

from ctcx._text.word import Word

_FoundWord = tuple[str, int, int, float]


class Hypothesis(NamedTuple):
    """One text that the frames may say. Scores are in nats.

    Attributes:
        text: The words, with one space between them if the alphabet writes spaces. Tokens such as
            `<s>` and `<unk>` never reach it.
        labels: What the text's most probable path spells.
        words: Each word, with its frames and confidence on that path.
        score: `acoustic_score`, plus what the language model and the hotwords add.
        acoustic_score: The log of the total probability of the text's paths, as far as the search
            kept them.
    """

    text: str
    labels: list[int]
    words: list[Word]
    score: float
    acoustic_score: float


Hypothesis.__module__ = "ctcx"  # so that pickles hold the public name


def words_from(found: Iterable[_FoundWord]) -> list[Word]:
    # `Word._make` does the same, but takes three times as long.
    return list(map(tuple.__new__, itertools.repeat(Word), found))


def hypotheses_from(
    readings: Iterable[tuple[list[int], list[_FoundWord], float, float]], space: str
) -> list[Hypothesis]:
    return [
        Hypothesis(space.join([x[0] for x in words]), labels, words_from(words), score, acoustic)
        for labels, words, score, acoustic in readings
    ]

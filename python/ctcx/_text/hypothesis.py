"""The hypotheses that a decoder returns, and how they are made from the core's tuples."""

from collections.abc import Iterable
from typing import NamedTuple

from ctcx._text.word import Word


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


def words_from(found: Iterable[tuple[str, int, int, float]]) -> list[Word]:
    return list(map(Word._make, found))


def hypothesis_from(
    reading: tuple[list[int], list[tuple[str, int, int, float]], float, float], space: str
) -> Hypothesis:
    labels, found, score, acoustic_score = reading
    words = words_from(found)
    return Hypothesis(space.join([x.text for x in words]), labels, words, score, acoustic_score)

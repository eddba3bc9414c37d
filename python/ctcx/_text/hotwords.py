"""Compiles hotwords, as people type them, into the automaton that the core matches."""

import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ctcx import _core
from ctcx._text.lexicon import strings
from ctcx._text.matching import characters_of, decomposed, folding_of, mark_orders
from ctcx._text.orthography import Orthography
from ctcx._text.scripts import ZERO_WIDTH_SPACE
from ctcx._text.settings import as_weight

HotwordList = Iterable[str] | Mapping[str, float] | None

# In a Turkish alphabet, a capital I is most likely the dotless letter, but in "Intel" it is not.
_SHARE_OF_A_FOREIGN_READING = 0.5


class HotwordCompiler:
    """Compiles lists of hotwords, with a cache: lists recur, and compiling outlasts a search."""

    def __init__(self, orthography: Orthography, segmenter: _core.Segmenter) -> None:
        self._orthography, self._segmenter = orthography, segmenter
        self._compiled = functools.lru_cache(16)(self._compile)
        self._latest: tuple[HotwordList, float, _core.Hotwords | None] = None, 0, None

    def __call__(self, hotwords: HotwordList, weight: Any) -> _core.Hotwords | None:
        weight = as_weight("hotword_weight", weight)
        # Even checking and hashing a long list would take as long as a short search.
        latest, latest_weight, compiled = self._latest
        if type(hotwords) is type(latest) and weight == latest_weight and hotwords == latest:
            return compiled
        phrases = strings("hotwords", () if hotwords is None else hotwords)
        if isinstance(hotwords, Mapping):
            weights = tuple(as_weight("a hotword's weight", x) for x in hotwords.values())
            latest = dict(zip(phrases, weights, strict=True))
            compiled = self._compiled(phrases, weights)
        else:
            latest = list(phrases) if isinstance(hotwords, list) else phrases
            compiled = self._compiled(phrases, weight) if phrases else None
        self._latest = latest, weight, compiled
        return compiled

    @functools.cached_property
    def _folding(self) -> _core.Folding:
        return folding_of(characters_of(self._orthography), decomposed)

    def _compile(
        self, phrases: tuple[str, ...], weights: float | tuple[float, ...]
    ) -> _core.Hotwords | None:
        each = weights if isinstance(weights, tuple) else [weights] * len(phrases)
        texts: dict[str, float] = {}
        other_readings: dict[str, float] = {}
        for phrase, weight in zip(phrases, each, strict=True):
            if not phrase.strip():  # such as an empty line of a file
                continue
            if not self._orthography.can_spell(phrase):
                raise ValueError(
                    f"the alphabet cannot spell the hotword {phrase!r}; write it as the model "
                    "would, with numbers as words"
                )
            text = self._text(phrase)
            if (earlier := texts.setdefault(text, weight)) != weight:
                raise ValueError(
                    f"the hotword {phrase!r} has two weights, {earlier} and {weight}, since the "
                    "alphabet spells another alike"
                )
            for other, share in self._other_readings(phrase, text):
                other_readings.setdefault(other, weight * share)
        for text, weight in other_readings.items():
            texts.setdefault(text, weight)
        weighted = [
            (form.encode(), weight)
            for text, weight in texts.items()
            for form in mark_orders(text)
            if form
        ]
        if not weighted:
            return None
        return _core.Hotwords(self._segmenter, self._folding, *zip(*weighted, strict=True))

    def _other_readings(self, phrase: str, text: str) -> Iterator[tuple[str, float]]:
        """What a model may write for the phrase besides `text`, each with a share of the weight."""
        yield self._text(phrase, plain=True), 1
        if self._orthography.letter_case.is_turkic:
            yield self._text(phrase, foreign=True), _SHARE_OF_A_FOREIGN_READING
        if phrase.replace(" ", "").isalnum():
            return
        spaces = dict.fromkeys(map(ord, self._orthography.lacking_joiners), " ")
        yield self._text(phrase.translate(spaces)), 1
        # Bytes or a longer piece may write a sign that has no class of its own, so the phrase also
        # counts as typed. The exception is where that contains the reduced text, as "C++" contains
        # "C", since the phrase would then earn its weight twice.
        if text not in (verbatim := self._joined(self._orthography.in_case(phrase).split())):
            yield verbatim, 1

    def _text(self, phrase: str, **reading: bool) -> str:
        return self._joined(self._orthography.reduce(phrase, **reading))

    def _joined(self, words: list[str]) -> str:
        return decomposed(self._orthography.space.join(words)).strip(ZERO_WIDTH_SPACE)

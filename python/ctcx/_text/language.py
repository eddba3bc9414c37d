"""Turns a decoder's language model and vocabulary into the tables that its searches share."""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any

from ctcx import _core
from ctcx._text.alphabet import Alphabet, orthography_of
from ctcx._text.lexicon import LexiconAdapter, UnlistedLexiconAdapter, context_words
from ctcx._text.lm_unit import chosen_unit, token_model_of
from ctcx._text.ngram_model import NGramModel
from ctcx._text.word_lists import closed_vocabulary_of, with_reduced_forms


class Language:
    """A decoder's tables. None depends on its settings, so `Decoder.replace` can share them."""

    def __init__(
        self,
        alphabet: Alphabet,
        segmenter: _core.Segmenter,
        lm: NGramModel | None,
        lm_unit: str,
        vocabulary: Iterable[str] | None,
    ) -> None:
        self._orthography, self._segmenter, self._lm = orthography_of(alphabet), segmenter, lm
        self._words = None if vocabulary is None else " ".join(vocabulary).split()
        self.unit = chosen_unit(lm_unit, alphabet, lm)
        self._word_model = lm if self.unit == "word" else None
        self._tokens = None
        if lm is not None and self.unit != "word":
            self._tokens = token_model_of(self.unit, alphabet, lm)

    def prepare(self, unknown_word_cost: float) -> None:
        """Makes the tables for this cost, so that what is wrong shows before the first search."""
        _, lexicon = self._tables(unknown_word_cost)
        lacks_all = lexicon is not None and lexicon.is_empty and self._word_model is not None
        if lacks_all and unknown_word_cost < math.inf:
            raise ValueError(f"vocabulary has no word that {self._lm!r} knows")

    def search_keywords(self, settings: dict[str, Any]) -> dict[str, Any]:
        """The keywords for `_core.SearchPlan`, which include the settings."""
        closed, lexicon = self._tables(settings["unknown_word_cost"])
        # A model of tokens can score any word.
        has_unknown_words = closed is None and (self._tokens is None or self._words is not None)
        return settings | {
            "lexicon": None if lexicon is None else lexicon.native,
            "tokens": self._tokens,
            "closed_vocabulary": closed,
            "word_bonus": 0.0 if self._lm is None else settings["word_bonus"],
            "unknown_word_cost": settings["unknown_word_cost"] if has_unknown_words else 0.0,
        }

    def spelled_context(
        self, settings: dict[str, Any], context: str | Iterable[str]
    ) -> tuple[list[bytes], list[int]]:
        """The context as the lexicon spells it, and as labels for a model of tokens."""
        if isinstance(context, str) and not context:
            return [], []
        _, lexicon = self._tables(settings["unknown_word_cost"])
        words = context_words(self._orthography, context)
        return (
            [] if lexicon is None else list(map(lexicon.spelled, words)),
            [] if self._tokens is None else self._labels(words),
        )

    def _tables(
        self, unknown_word_cost: float
    ) -> tuple[_core.ClosedVocabulary | None, LexiconAdapter | UnlistedLexiconAdapter | None]:
        closed = self._closed_vocabulary if unknown_word_cost == math.inf else None
        has_scores = self._lm is not None or (self._words is not None and closed is None)
        return closed, self._lexicon if has_scores else None

    @functools.cached_property
    def _closed_vocabulary(self) -> _core.ClosedVocabulary:
        return closed_vocabulary_of(
            self._orthography, self._segmenter, self._word_model, self._words
        )

    @functools.cached_property
    def _lexicon(self) -> LexiconAdapter | UnlistedLexiconAdapter:
        lm = self._word_model
        if lm is not None and not lm._native.lists_words and self._words is None:
            return UnlistedLexiconAdapter(self._orthography, lm)
        words = self._words and with_reduced_forms(self._orthography, lm, self._words)
        return LexiconAdapter(self._orthography, self._segmenter, lm, words)

    def _labels(self, words: Sequence[str]) -> list[int]:
        spelled = " ".join(word for word in words if self._orthography.labels(word))
        return self._orthography.labels(spelled) or []

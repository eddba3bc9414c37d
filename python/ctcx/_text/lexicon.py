"""Joins an alphabet to a language model, whose words may be in another case or Unicode form."""

import itertools
import unicodedata
from collections.abc import Callable, Iterable, Sequence

from ctcx import _core
from ctcx._text.letter_case import CaseFolding, capital
from ctcx._text.matching import characters_of, decomposed, folding_of, mark_orders
from ctcx._text.ngram_files import MARKS
from ctcx._text.ngram_model import NGramModel
from ctcx._text.orthography import Orthography
from ctcx._text.scripts import STANDALONE_JAMO, clusters

_LETTERS_TO_PAIR = 128


def strings(name: str, values: Iterable[str]) -> tuple[str, ...]:
    if isinstance(values, (str, bytes)) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a list of strings; got {type(values).__name__}")
    values = tuple(values)
    for kind in set(map(type, values)):
        if not issubclass(kind, str):
            raise TypeError(f"{name} must hold strings; got {kind.__name__}")
    return values


class LexiconAdapter:
    """Builds the core's lexicon, and spells words in the form in which it compares them with text.

    The known words are the model's, or those of them that are in the vocabulary. With no model
    they are the vocabulary's, and have no probabilities.
    """

    def __init__(
        self,
        orthography: Orthography,
        segmenter: _core.Segmenter,
        lm: NGramModel | None,
        vocabulary: Sequence[str] | None,
    ) -> None:
        self._orthography = orthography
        words = [word for word in _listed_words(lm, vocabulary) if word not in MARKS]
        characters = set(characters_of(orthography))
        self._case = CaseFolding(characters, "".join(words))
        self._jamo = STANDALONE_JAMO if orthography.writes_standalone_jamo else {}
        spellings = list(map(self._spelling, words))
        if lm is not None and lm._native.lists_words:
            self._check_some_are_spelled(spellings, repr(lm))
        elif lm is None and vocabulary is not None:
            self._check_some_are_spelled(spellings, "the vocabulary")
        allowed = None if lm is None or vocabulary is None else set(map(self._spelling, vocabulary))
        listed, forms = [], []
        for word, spelling in zip(words, spellings, strict=True):
            if allowed is None or spelling in allowed:
                for form in self._forms(spelling):
                    listed.append(word.encode(errors="surrogateescape"))
                    forms.append(_encoded(form))
        del words, spellings  # they would add to the peak of memory while the trie is built
        self.is_empty = not listed
        folding = folding_of(characters, self._written_form)
        self.native = _core.Lexicon(
            None if lm is None else lm._native, segmenter, folding, listed, forms
        )

    def spelled(self, word: str) -> bytes:
        return _encoded(self._spelling(word))

    def _spelling(self, word: str) -> str:
        spelling = decomposed(self._case.of_word(word))
        return spelling.translate(self._jamo) if self._jamo else spelling

    def _written_form(self, character: str) -> str:
        return decomposed(self._case.of_character(character))

    def _forms(self, spelling: str) -> list[str]:
        """Each form that this word can have in a text that is folded one character at a time."""
        if spelling.isascii():
            return [spelling]
        return [form for x in self._case.with_capital_sigmas(spelling) for form in mark_orders(x)]

    def _check_some_are_spelled(self, spellings: list[str], source: str) -> None:
        if self._orthography.splits_characters:
            return
        known = set("".join(map(self._written_form, self._orthography.characters)))
        if not any(map(known.issuperset, spellings)):
            raise ValueError(
                f"the alphabet can spell none of the words of {source}, which begin with "
                f"{spellings[:3]}"
            )


class UnlistedLexiconAdapter:
    """The same for a model that holds only its words' hashes. Text takes the model's case."""

    is_empty = False

    def __init__(self, orthography: Orthography, lm: NGramModel) -> None:
        self._form = _form_of_words(orthography, lm)
        folding = folding_of(characters_of(orthography), self._form)
        self.native = _core.UnlistedLexicon(lm._native, folding)

    def spelled(self, word: str) -> bytes:
        return _encoded(self._form(word))


def context_words(orthography: Orthography, context: str | Iterable[str]) -> Sequence[str]:
    """The words of a context. A string is reduced to the alphabet, and a list is only split."""
    if not isinstance(context, str):
        return " ".join(strings("context", context)).split()
    words = orthography.reduce(context, plain=True) if context else []
    return words if orthography.space else clusters("".join(words))


def _listed_words(lm: NGramModel | None, vocabulary: Sequence[str] | None) -> Iterable[str]:
    if lm is None:
        return vocabulary or ()
    if lm._native.lists_words:
        return lm.words()
    composed = (unicodedata.normalize("NFC", word) for word in vocabulary or ())
    guesses = (x for word in composed for x in (word, word.lower(), word.upper(), word.title()))
    return [word for word in dict.fromkeys(guesses) if word in lm]


def _form_of_words(orthography: Orthography, lm: NGramModel) -> Callable[[str], str]:
    """Asks the model for short words in each letter case, to learn which cases it has."""
    letters = sorted({c.lower() for c in orthography.characters if c.swapcase() != c})
    pairs = map("".join, itertools.product(letters[:_LETTERS_TO_PAIR], repeat=2))
    triples = map("".join, itertools.product(filter(str.isascii, letters), repeat=3))
    short = [*letters, *pairs, *triples]
    small, capitals = (sum(form(x) in lm for x in short) for form in (str.lower, str.upper))
    has_both = any(x.title() in lm for x in short if len(x) > 1)

    def form_of(text: str) -> str:
        if not (has_both and _has_both_cases(orthography)):
            text = "".join(map(capital, text)) if capitals > small else text.lower()
        return unicodedata.normalize("NFC", text).replace("\u2019", "'")

    return form_of


def _has_both_cases(orthography: Orthography) -> bool:
    return orthography.letter_case.apply("aA") == "aA"


def _encoded(spelling: str) -> bytes:
    """Bytes of a model that are not UTF-8 become escapes, so that they match no text."""
    return spelling.encode(errors="backslashreplace")

"""Turns a decoder's `vocabulary`, as people type it, into the words that the model would write."""

import warnings
from collections.abc import Iterable, Sequence

from ctcx import _core
from ctcx._text.matching import characters_of, decomposed, folding_of, mark_orders
from ctcx._text.ngram_files import MARKS
from ctcx._text.ngram_model import NGramModel
from ctcx._text.orthography import Orthography
from ctcx._text.scripts import UNSPACED, kind_of


def with_reduced_forms(
    orthography: Orthography, lm: NGramModel | None, vocabulary: Sequence[str]
) -> list[str]:
    """The vocabulary, and the forms in which a search would meet its words.

    A language model's own words are left as they are, since a list of them may pick "well-known"
    and mean to leave "well" out. For another word, the model may know its parts: the word without
    its punctuation, or each of its Chinese characters.
    """
    words = list(vocabulary)
    for typed in vocabulary:
        differs_in_case_at_most = typed.isascii() and typed.isalpha()
        if differs_in_case_at_most or typed in MARKS or (lm is not None and typed in lm):
            continue
        written = _written(orthography, typed)
        words += written
        if lm is not None and not all(map(_is_bare, written)):
            words += filter(None, orthography.model_words(typed))
    return list(dict.fromkeys(words))


def _is_bare(word: str) -> bool:
    """A fast path for the usual word, which has no parts."""
    return word.isalpha() and kind_of(word[0]) not in UNSPACED


def closed_vocabulary_of(
    orthography: Orthography,
    segmenter: _core.Segmenter,
    lm: NGramModel | None,
    vocabulary: Iterable[str] | None,
) -> _core.ClosedVocabulary:
    """The words are the vocabulary's, as the alphabet writes them, or else those of `lm`."""
    if vocabulary is not None:
        words = [x for word in vocabulary if word not in MARKS for x in _written(orthography, word)]
    elif lm is not None and lm._native.lists_words:
        words = [_in_case(orthography, word) for word in lm.words() if word not in MARKS]
    else:
        raise ValueError(
            "unknown_word_cost=inf reads only known words, so it needs vocabulary, or a language "
            "model that lists its words"
        )
    if not any(map(orthography.labels, words)):
        raise ValueError(f"the alphabet can spell no word of the vocabulary; got {words[:3]}")
    if vocabulary is not None:
        _warn_of_unspellable(orthography, words)
    forms = [form for word in words for form in mark_orders(decomposed(word))]
    return _core.ClosedVocabulary(
        orthography.native,
        segmenter,
        folding_of(characters_of(orthography), decomposed),
        [form.encode(errors="backslashreplace") for form in forms],
    )


def _warn_of_unspellable(orthography: Orthography, words: list[str]) -> None:
    """It is no error, since a large dictionary always has a few such words."""
    unusual = (word for word in words if not orthography.characters.issuperset(word))
    if lost := [word for word in unusual if not orthography.can_spell(word)]:
        warnings.warn(
            f"the alphabet cannot spell {len(lost):,} of the vocabulary's words, such as "
            f"{lost[0]!r}, so they will never be read. Write them as the model would, with numbers "
            "as words",
            stacklevel=1,
        )


def _written(orthography: Orthography, word: str) -> list[str]:
    plain = _with_own_letters(orthography, word)
    return [plain] if plain else orthography.reduce(word)


def _in_case(orthography: Orthography, word: str) -> str:
    return _with_own_letters(orthography, word) or orthography.in_case(word)


def _with_own_letters(orthography: Orthography, word: str) -> str | None:
    """A fast path: the word if a change of case is all that it needs, and otherwise None."""
    if not orthography.characters.issuperset(word):
        word = orthography.letter_case.apply(word)
    return word if orthography.characters.issuperset(word) else None

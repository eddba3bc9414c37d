"""From logits to the best text that matches a regular expression, or is on a list."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any, NamedTuple

from ctcx import _core
from ctcx._api.host import thread_count
from ctcx._text.alphabet import Alphabet, orthography_of
from ctcx._text.hypothesis import words_from
from ctcx._text.lexicon import strings
from ctcx._text.orthography import Orthography
from ctcx._text.pattern_automaton import tables_of
from ctcx._text.sequences import sequences_of
from ctcx._text.settings import as_count
from ctcx._text.word import Word


class Match(NamedTuple):
    """One text that a pattern allows.

    Attributes:
        text: What `alphabet.decode(labels)` gives.
        labels: What the text's most probable path spells.
        words: Each word, with its frames and confidence on that path.
        score: The log of the total probability of the text's paths, in all its spellings.
        probability: The text's share of the probability of all texts that match. For a long list it
            is the share among those that the search found, so it may be a few percent too high, and
            more where the line is unreadable.
    """

    text: str
    labels: list[int]
    words: list[Word]
    score: float
    probability: float


Match.__module__ = "ctcx"  # so that pickles hold the public name


class Pattern:
    r"""Reads only texts of a known form, on the CPU.

    A text matches if `re.fullmatch`, with `re.ASCII`, accepts what `alphabet.decode` gives. Such a
    text has no spaces at its ends, and never two in a row. Letter case counts. `\w`, `\d`, `\b` and
    `(?i)` know only ASCII, so write other letters out, as in `[a-zéè]`.

    A pattern never changes, so threads may share one. It can be pickled.

    Args:
        alphabet: The model's letters, word pieces or bytes.
        expression: A string in the syntax of `re`, or a compiled expression. It may have flags,
            anchors, `\b` and look-aheads. It becomes an automaton, and the time of a search grows
            with the pairs of a state and a class that may follow it. So with a large alphabet, `.+`
            is much quicker than `.{1,100}`.

    Raises:
        ValueError: If the expression has a back-reference, a look-behind, a conditional or atomic
            group, or a possessive quantifier; if the alphabet can spell no match; or if the
            automaton needs over 20,000 states or 10 million such pairs.
    """

    __module__ = "ctcx"  # so that pickles hold the public name

    def __init__(self, alphabet: Alphabet, expression: str | re.Pattern[str]) -> None:
        orthography = orthography_of(alphabet)
        source, flags = _source_and_flags(expression)
        self._alphabet, self._expression = alphabet, expression
        self._lines: bytes | None = None  # a list's texts, in place of an expression
        self._native = _core.Pattern.of_expression(orthography.native, *tables_of(source, flags))
        if self._native.matches_nothing():
            raise ValueError(
                f"the alphabet can spell no text that matches {source!r}. "
                f"{_advice(orthography, source, flags)}"
            )

    @classmethod
    def one_of(cls, alphabet: Alphabet, texts: Iterable[str]) -> "Pattern":
        """A pattern that only the texts of a list match.

        A line that is unreadable, or not on the list, takes much longer to read than a clear one.

        Args:
            alphabet: The model's letters, word pieces or bytes.
            texts: The list, which may have millions of texts. They are put in the alphabet's letter
                case and Unicode form, with one space between words, or none if it writes none. A
                curly apostrophe that it lacks becomes a straight one. A `Match` has the texts in
                that form. An empty string lets an empty field match.

        Raises:
            ValueError: If the alphabet cannot spell one of them.
        """
        orthography, texts = orthography_of(alphabet), strings("texts", texts)
        if not texts:
            raise ValueError("texts must not be empty")
        pattern = object.__new__(cls)
        pattern.__setstate__({"alphabet": alphabet, "lines": _as_written(orthography, texts)})
        if places := pattern._native.unspellable():
            examples = ", ".join(repr(str(texts[place])) for place in places[:3])
            raise ValueError(
                f"the alphabet cannot spell {len(places):,} of the texts, such as {examples}. "
                "To drop signs that it lacks, use alphabet.decode(alphabet.encode(text))"
            )
        return pattern

    @property
    def alphabet(self) -> Alphabet:
        """The alphabet that it was made with."""
        return self._alphabet

    def decode(
        self, logits: Any, input_lengths: Any = None, *, top: int = 1, time_major: bool = False
    ) -> list[Any]:
        """Finds the best matches of a sequence, or of each in a batch.

        A search finds the texts, and each one's score is then computed exactly. The search can miss
        the best text, but only where the model is very unsure.

        Args:
            logits: A sequence or a batch, as [`Decoder.decode`][ctcx.Decoder.decode] takes it.
            input_lengths: How many frames of each sequence count. By default they all do.
            top: The most matches to give for a sequence.
            time_major: Whether a batch in one array is `[T, B, V]`.

        Returns:
            A list of [`Match`][ctcx.Match], best first, which is empty if no match fits in the
                frames. A batch gives such a list for each sequence.
        """
        top = as_count("top", top)
        sequences, is_batch = sequences_of(logits, input_lengths, self._alphabet, time_major)
        text_of = orthography_of(self._alphabet).text
        batch = [
            [
                Match(text_of(labels), labels, words_from(words), score, _share(score, total))
                for labels, words, score in readings
            ]
            for readings, total in self._native.decode(
                sequences, top, thread_count() if is_batch else 1
            )
        ]
        return batch if is_batch else batch[0]

    def score(self, logits: Any, input_lengths: Any = None, *, time_major: bool = False) -> Any:
        """The log of the probability that the text matches, or for a batch a list of those.

        It is exact for an expression and for a short list. For a long list it counts the texts that
        the search finds. The arguments are those of [`decode`][ctcx.Pattern.decode].
        """
        sequences, is_batch = sequences_of(logits, input_lengths, self._alphabet, time_major)
        scores = self._native.score(sequences, thread_count() if is_batch else 1)
        return scores if is_batch else scores[0]

    def __getstate__(self) -> dict[str, Any]:
        if self._lines is None:
            return {"alphabet": self._alphabet, "expression": self._expression}
        return {"alphabet": self._alphabet, "lines": self._lines}

    def __setstate__(self, parts: dict[str, Any]) -> None:
        if "expression" in parts:
            Pattern.__init__(self, **parts)
            return
        self._alphabet, self._lines = parts["alphabet"], parts["lines"]
        self._native = _core.Pattern.of_lines(orthography_of(self._alphabet).native, parts["lines"])

    def __repr__(self) -> str:
        if self._lines is None:
            return f"ctcx.Pattern({self._alphabet}, {self._expression!r})"
        count = self._lines.count(b"\n") + 1
        return f"<ctcx.Pattern of {count:,} texts>"


def _share(score: float, total: float) -> float:
    return math.exp(min(score - total, 0))


def _source_and_flags(expression: Any) -> tuple[str, int]:
    source, flags = expression, 0
    if isinstance(expression, re.Pattern):
        source, flags = expression.pattern, expression.flags & ~re.UNICODE
    if not isinstance(source, str):
        raise TypeError(
            f"the expression must be a string; got {type(source).__name__}. For a list of texts, "
            "use Pattern.one_of"
        )
    return source, flags


def _advice(orthography: Orthography, source: str, flags: int) -> str:
    """For an expression that nothing matches."""
    tables = tables_of(source, flags | re.IGNORECASE)
    if not _core.Pattern.of_expression(orthography.native, *tables).matches_nothing():
        return "Its letters are in the other case: change them, or begin the pattern with (?i)"
    spaces = "at its ends or two in a row" if orthography.space else "at all"
    advice = f"Check that it has each character. Its texts have no spaces {spaces}"
    if all(map(str.isascii, orthography.characters)):
        return advice
    return rf"{advice}, and \w, \d and (?i) cover only ASCII"


def _as_written(orthography: Orthography, texts: Iterable[str]) -> bytes:
    """A line for each text, as the alphabet would write it."""
    lines = unicodedata.normalize(
        "NFC", "\n".join([orthography.space.join(x.split()) for x in texts])
    )
    lines = lines.removeprefix("\ufeff")  # the byte-order mark of a file's first line
    if "\u2019" not in orthography.characters and not orthography.splits_characters:
        lines = lines.replace("\u2019", "'")
    table = {ord(c): orthography.in_case(c) for c in set(lines) - {" ", "\n"}}
    if any(chr(code) != written for code, written in table.items()):
        # Beyond ASCII, a character's form may depend on its neighbours, and that is slower.
        lines = "\n".join(
            [
                x.translate(table) if x.isascii() else orthography.in_case(x)
                for x in lines.split("\n")
            ]
        )
    return lines.encode()

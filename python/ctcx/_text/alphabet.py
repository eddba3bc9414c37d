"""A model's tokens, and the way between its labels and text."""

import functools
import os
from collections.abc import Iterable, Mapping
from typing import Any

from ctcx._api.host import host_integers
from ctcx._text.orthography import Orthography
from ctcx._text.pieces import word_mark_of
from ctcx._text.tokens import tokens_and_blank
from ctcx._text.vocabulary_files import read_vocabulary


class Alphabet:
    """What a model's classes mean as text. Its tokens may be letters, word pieces, bytes or phones.

    `len(alphabet)` is the number of classes, with the blank. A token in angle or square brackets,
    such as `<s>` or `[UNK]`, writes nothing.

    Args:
        tokens: A list of strings in the order of their classes, or a dict from token to class such
            as `tokenizer.get_vocab()`.
        blank: The blank's class. A negative one counts from the end, and `len(tokens)` is one class
            past the list. By default it is the token with one of these names, in any case and in
            this order of preference: `<blank>`, `[blank]`, `<blk>` or `<ctc_blank>`; `<b>` or the
            empty string; `<pad>` or `[pad]`; `<eps>` or `<epsilon>`.
        word_mark: How the tokens show where words end. A token of white space parts words, whatever
            the mark.

            - `"auto"`: it is guessed from the tokens. Where they include a space, `|` and a lone
              `▁` are taken for ordinary characters. `"each"` is never guessed.
            - `"▁"`: a word's first piece starts with it, as in SentencePiece and in icefall's byte
              pieces.
            - `"Ġ"`: the same, and the pieces are bytes, as in byte-level BPE.
            - `"##"`: every piece of a word but the first starts with it, as in WordPiece.
            - `"@@"`: every piece of a word but the last ends with it, as in subword-nmt.
            - Any other token, such as `"|"` or `" "`: that token stands between words.
            - `"each"`: every token is a word, as phones are.
            - None: the tokens simply join, as Chinese characters do.

    Raises:
        ValueError: If `blank` is not given, and no token or more than one could be the blank.
    """

    __module__ = "ctcx"  # so that pickles hold the public name

    def __init__(
        self,
        tokens: Iterable[str] | Mapping[str, int],
        blank: int | None = None,
        *,
        word_mark: str | None = "auto",
    ) -> None:
        self._tokens, blank = tokens_and_blank(tokens, blank)
        word_mark = word_mark_of(self._tokens, blank, word_mark)
        self._orthography = Orthography(self._tokens, blank, word_mark)

    @classmethod
    def from_file(
        cls,
        path: str | os.PathLike[str],
        blank: int | None = None,
        *,
        word_mark: str | None = "auto",
        prepend: Iterable[str] = (),
        append: Iterable[str] = (),
    ) -> "Alphabet":
        """Reads a model's vocabulary from a file.

        The file is UTF-8. It may have any line ends, a byte-order mark, and blank lines at its end.

        | The file holds | A token's class is |
        |---|---|
        | JSON: a dict from token to id, or a list | its id, or its place in the list |
        | a token on each line | its line's place |
        | "token id" lines in any order, with ids from 0 to n - 1 | its id |
        | "token count" or "token score" lines, as in SentencePiece's `.vocab` | its line's place |

        With a token on each line, an empty line between two tokens is a class with no text. The
        `#0`, `#1` and so on that end icefall's lists are not classes, and are dropped.

        Args:
            path: The file.
            blank: As for [`Alphabet`][ctcx.Alphabet]. It counts the tokens of `prepend`.
            word_mark: As for `Alphabet`.
            prepend: Tokens that the model has before those of the file.
            append: Tokens that it has after them. For PaddleOCR, pass `prepend=["<blank>"]` and
                `append=[" "]`.
        """
        return cls(read_vocabulary(path, prepend, append), blank, word_mark=word_mark)

    @property
    def tokens(self) -> tuple[str, ...]:
        """The tokens, in the order of their classes."""
        return self._tokens

    @property
    def blank(self) -> int:
        """The blank's class, which is never negative."""
        return self._orthography.blank

    @property
    def word_mark(self) -> str | None:
        """The word mark that was given, or else the one that was guessed."""
        return self._orthography.word_mark

    def encode(self, text: str) -> list[int]:
        """The labels of a text, to train on.

        Each word gets the fewest pieces that spell it, which need not be those that a tokenizer
        would choose. First the text is reduced to what the alphabet can write. Transcripts and
        hotwords are reduced in the same way.

        - Letters take the alphabet's case. The Turkish dotless i and the Greek final sigma stay
          apart from their neighbours where the alphabet has them.
        - Composed and decomposed letters, and Korean syllables, take the alphabet's form.
        - Accents, ligatures and curly quotes that it lacks become the nearest that it has.
        - An apostrophe that it lacks is dropped. Transcripts and hotwords also match a space there.
        - Other punctuation that it lacks becomes a break between words.
        - Where it has fallback bytes such as `<0xE9>`, they spell the letters that it lacks.

        Args:
            text: The text, as people type it.

        Raises:
            ValueError: If the alphabet still lacks one of the text's letters or digits.
        """
        if not isinstance(text, str):
            raise TypeError(f"text must be a string; got {type(text).__name__}")
        labels = self._orthography.labels(text)
        if labels is None:
            raise ValueError(f"the alphabet cannot spell {self._orthography.obstacle(text)}")
        return labels

    def decode(self, labels: Any) -> Any:
        """The text that labels spell.

        These are labels and not a path, so repeats are not merged. Negative padding, the blank and
        tokens such as `<s>` write nothing. An accent that is a token of its own is not composed
        with its letter.

        Args:
            labels: `[L]` or `[B, L]` integers from any framework, or a list of rows of any lengths.

        Returns:
            A string for one row, and a list of strings for a batch.
        """
        if isinstance(labels, (list, tuple)) and labels and _is_a_row(labels[0]):
            return [self._text(host_integers("labels", row)) for row in labels]
        array = host_integers("labels", labels)
        return list(map(self._text, array)) if array.ndim == 2 else self._text(array)

    def _text(self, labels: Any) -> str:
        if labels.ndim != 1:
            raise ValueError(f"labels must have shape [L] or [B, L]; got {list(labels.shape)}")
        if labels.size and labels.max() >= len(self):
            raise ValueError(
                f"labels must be below the alphabet's {len(self)} classes; got {labels.max()}"
            )
        return self._orthography.text(labels[labels >= 0].tolist())

    def __len__(self) -> int:
        return len(self._orthography.pieces)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Alphabet) and self._definition() == other._definition()

    def __hash__(self) -> int:
        return hash(self._definition())

    def _definition(self) -> tuple[tuple[str, ...], int, str | None]:
        return self._tokens, self.blank, self.word_mark

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Alphabet, word_mark=self.word_mark), (self._tokens, self.blank)

    def __repr__(self) -> str:
        return (
            f"<ctcx.Alphabet of {len(self)} classes, with the blank at {self.blank} and "
            f"word_mark={self.word_mark!r}>"
        )


def orthography_of(alphabet: Alphabet) -> Orthography:
    """What the rest of ctcx asks about an alphabet. It is not public, so that it may change."""
    if not isinstance(alphabet, Alphabet):
        raise TypeError(f"alphabet must be a ctcx.Alphabet; got {type(alphabet).__name__}")
    return alphabet._orthography


def _is_a_row(item: Any) -> bool:
    return isinstance(item, (list, tuple, range)) or len(getattr(item, "shape", ())) > 0

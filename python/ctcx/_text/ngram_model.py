"""An n-gram language model, from a file or from text."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ctcx import _core
from ctcx._text.alphabet import Alphabet
from ctcx._text.compression import read_chunks, write_chunks
from ctcx._text.estimate import estimate_model
from ctcx._text.ngram_files import FileVersion, read_model


class NGramModel:
    """A back-off n-gram language model, of order 1 to 20. Threads may share it.

    It reads these files:

    - ARPA in UTF-8, which is compressed if its name ends in `.gz`, `.bz2` or `.xz`. It is read into
        memory.
    - KenLM's probing binary, or any of its four tries. A binary is mapped into memory, so it opens
        at once and processes share it. It must not change while the model is in use.
    - A binary that was built with `-v`, such as a DeepSpeech `.scorer`. It does not list its words,
        so give them to the [`Decoder`][ctcx.Decoder] as `vocabulary` if you can. The search is then
        quicker, and can judge a word before it ends.

    A pickle holds the path, and not the contents, so each process reads the file once. A model from
    `estimate` has no path, so its pickle holds all of it.

    Args:
        path: The model's file.

    Raises:
        ValueError: For KenLM's rest-probing binary, Sphinx's binary and other formats, and for a
            damaged file, with its line or byte. A binary's n-grams are read only as they are
            needed, so damage among them may raise later, or pass for a probability.
    """

    __module__ = "ctcx"  # so that pickles hold the public name

    def __init__(self, path: str | bytes | os.PathLike[str]) -> None:
        file = FileVersion.of(Path(os.fsdecode(path)).absolute())
        self._file: FileVersion | None = file
        self._native = read_model(file, reuse=False)

    @classmethod
    def estimate(
        cls,
        sentences: Iterable[str],
        order: int = 4,
        *,
        prune: Iterable[int] | None = None,
        alphabet: Alphabet | None = None,
    ) -> "NGramModel":
        """Makes a model from text, by interpolated modified Kneser-Ney smoothing.

        The probabilities are those of KenLM's `lmplz`. Where a text is too small to give an order
        its discounts, they are 0.5, 1 and 1.5.

        Args:
            sentences: Any iterable of strings, such as an open file. It is read once. Words are
                parted by ASCII's white space, and an empty string is a sentence of no words.
                `<s>` and `</s>` are skipped, and n-grams with `<unk>` in them are left out.
            order: The length of the longest n-grams, from 1 to 20.
            prune: For each order from the 1-grams up, a count. An n-gram that comes no more often
                than that is left out. The counts must never fall, and the last serves the orders
                that have none.
            alphabet: Reduces case and punctuation to what this alphabet can write. A word that it
                cannot spell counts as `<unk>`, and sentences with no words are dropped.

        Raises:
            MemoryError: If the counting would need more memory than is free. It takes 20 bytes for
                each word of the text, and 16 for each different n-gram, pruned or not.
        """
        model = object.__new__(cls)
        model._file, model._native = None, estimate_model(sentences, order, prune, alphabet)
        return model

    def save(self, path: str | bytes | os.PathLike[str]) -> None:
        """Writes the model as ARPA.

        Args:
            path: The file, which is compressed if its name ends in `.gz`, `.bz2` or `.xz`.

        Raises:
            ValueError: For a probing binary, and for one that was built with `-v`, since they lack
                the words of their n-grams. A model that was read from ARPA is copied from its file,
                so it also raises if that has changed since.
        """
        target, chunks = Path(os.fsdecode(path)), arpa_chunks(self)
        # Copying the file over itself would only make it look changed to the next call.
        if not (self._native.is_from_arpa and target.absolute() == self.path):
            write_chunks(target, chunks)

    @property
    def path(self) -> Path | None:
        """The file that it was read from. A model from `estimate` has none."""
        return None if self._file is None else self._file.path

    @property
    def order(self) -> int:
        """The length of its longest n-grams."""
        return len(self._native.counts)

    @property
    def counts(self) -> tuple[int, ...]:
        """How many n-grams of each order it has, from the 1-grams up."""
        return tuple(self._native.counts)

    def words(self) -> list[str]:
        """The vocabulary, with `<unk>`, `<s>` and `</s>`.

        Raises:
            ValueError: For a binary that was built with `-v`, which has no list of its words.
        """
        return [
            word.decode(errors="surrogateescape") for word in dict.fromkeys(self._native.words())
        ]

    def __contains__(self, word: str) -> bool:
        """Whether the model knows the word, in this very case. `<unk>` is not a known word."""
        return self._native.knows(_encoded(word))

    def score(self, sentence: str | Iterable[str], bos: bool = True, eos: bool = True) -> float:
        """The log10 probability of a sentence, as KenLM gives it.

        Args:
            sentence: A string, which is split at ASCII's white space, or a list of words. Each word
                is looked up as it is written, and counts as `<unk>` if the model lacks it.
            bos: Whether the words follow `<s>`.
            eos: Whether `</s>` follows them.
        """
        return sum(self.word_scores(sentence, bos, eos), 0.0)

    def word_scores(
        self, sentence: str | Iterable[str], bos: bool = True, eos: bool = True
    ) -> list[float]:
        """The terms of [`score`][ctcx.NGramModel.score], which takes the same arguments.

        There is one for each word, and with `eos` one more for `</s>`.
        """
        if isinstance(sentence, str):
            words = _encoded(sentence).split()
        else:
            words = [_encoded(word) for word in sentence]
        return self._native.scores([*words, b"</s>"] if eos else words, bool(bos))

    def __getstate__(self) -> str | bytes:
        return self._native.binary() if self.path is None else str(self.path)

    def __setstate__(self, state: str | bytes) -> None:
        if isinstance(state, bytes):
            self._file, self._native = None, _core.read_binary(state)
        else:
            self._file = FileVersion.of(Path(state))
            self._native = read_model(self._file, reuse=True)

    def __repr__(self) -> str:
        source = "made in memory" if self.path is None else f"from {str(self.path)!r}"
        return f"<ctcx.NGramModel of order {self.order}, {source}>"


def arpa_chunks(lm: NGramModel) -> Iterator[bytes]:
    # The tables that ARPA is read into keep only hashes, so such a model is copied from its file.
    if lm.path is not None and lm._native.is_from_arpa:
        if FileVersion.of(lm.path) != lm._file:
            raise ValueError(
                f"this model cannot be saved: it would be copied from {lm.path}, which has changed "
                "since it was read"
            )
        return read_chunks(lm.path)
    try:
        return iter(_core.ArpaWriter(lm._native).next_chunk, b"")
    except ValueError as error:
        raise ValueError(f"{lm.path} cannot be saved as ARPA: {error}") from None


def _encoded(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"a word must be a string; got {type(text).__name__}")
    return text.encode(errors="surrogateescape")

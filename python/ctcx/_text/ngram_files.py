"""Opens a language model's file, and remembers which files are open."""

import mmap
import warnings
import weakref
from pathlib import Path
from typing import NamedTuple

from ctcx import _core
from ctcx._text.compression import decompressed, is_compressed, read_chunks

MARKS = ("<s>", "</s>", "<unk>", "<UNK>")  # a model's entries that are no words


class FileVersion(NamedTuple):
    """A file, with what would show that it has changed."""

    path: Path
    inode: int
    size: int
    modified: int

    @classmethod
    def of(cls, path: Path) -> "FileVersion":
        status = path.stat()
        return cls(path, status.st_ino, status.st_size, status.st_mtime_ns)


_in_use: weakref.WeakValueDictionary[FileVersion, _core.NGramModel] = weakref.WeakValueDictionary()


def read_model(file: FileVersion, *, reuse: bool) -> _core.NGramModel:
    """Reads a model. With `reuse`, it returns one already in use if the file is unchanged."""
    if reuse and (model := _in_use.get(file)) is not None:
        return model
    path = file.path
    try:
        if not path.is_file():
            raise ValueError("a language model must be a file, not a folder or a pipe")
        if file.size == 0:
            raise ValueError("the file is empty")
        model = _in_use[file] = _map_binary(path) or _read_arpa(path, file.size)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return model


def _map_binary(path: Path) -> _core.NGramModel | None:
    with path.open("rb") as file:
        if not file.peek().startswith(_core.kenlm_binary_mark):
            return None
        return _core.read_binary(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _read_arpa(path: Path, size: int) -> _core.NGramModel:
    reader = _core.ArpaReader(size, is_compressed(path))
    for chunk in read_chunks(path):
        reader.read(chunk)
    model = reader.finish()
    _warn_unless_utf8(path, model.words())
    return model


def _warn_unless_utf8(path: Path, words: list[bytes]) -> None:
    text = b"\n".join(words)
    try:
        text.decode()
    except UnicodeDecodeError as error:
        word = words[text.count(b"\n", 0, error.start)]
        warnings.warn(
            f"{path}: line {_line_of_unigram(path, word)}: the word {word!r} is not UTF-8, so no "
            "text will match it or others like it. Convert the file to UTF-8",
            UnicodeWarning,
            stacklevel=5,
        )


def _line_of_unigram(path: Path, word: bytes) -> int:
    with path.open("rb") as file, decompressed(file, path) as contents:
        lines = enumerate(contents, 1)
        next(line for _, line in lines if line.strip() == b"\\1-grams:")
        return next(number for number, line in lines if word in line)

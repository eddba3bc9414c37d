"""Reads and writes files that are compressed if their suffix says so."""

import contextlib
import importlib
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

# Each is imported only when it is needed, since a build of Python may lack it.
_MODULES = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_CHUNK_BYTES = 1 << 18


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in _MODULES


def _contents(
    file: IO[bytes], path: Path, mode: str
) -> contextlib.AbstractContextManager[IO[bytes]]:
    if not is_compressed(path):
        return contextlib.nullcontext(file)
    contents: IO[bytes] = importlib.import_module(_MODULES[path.suffix.lower()]).open(file, mode)
    return contents


@contextlib.contextmanager
def decompressed(file: IO[bytes], path: Path) -> Iterator[IO[bytes]]:
    """The contents of the open file at `path`. Damage to them raises ValueError."""
    with _contents(file, path, "rb") as contents:
        try:
            yield contents
        except (MemoryError, ValueError):
            raise
        except Exception as error:  # each module has its own kinds
            if not is_compressed(path):
                raise
            raise ValueError(f"it cannot be decompressed: {error}") from None


def read_chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file, decompressed(file, path) as contents:
        while chunk := contents.read(_CHUNK_BYTES):
            yield chunk


def write_chunks(path: Path, chunks: Iterable[bytes]) -> None:
    """Replaces the file atomically, since the old one may be mapped, or be the chunks' source."""
    with _replacement(path) as file, _contents(file, path, "wb") as contents:
        for chunk in chunks:
            contents.write(chunk)


@contextlib.contextmanager
def _replacement(path: Path) -> Iterator[IO[bytes]]:
    if path.exists() and not path.is_file():  # a pipe or a device
        with path.open("wb") as file:
            yield file
        return
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"{path} must name a file in a folder that exists")
    # The new file has its final name already, since gzip records that and archivers unpack to it.
    # A folder from `tempfile` would not do: on Windows, the file would keep its private rights.
    folder = target.with_name(f"{uuid.uuid4().hex}.part")
    folder.mkdir()
    unfinished = folder / target.name
    try:
        with unfinished.open("xb") as file:
            yield file
        if target.exists():
            shutil.copymode(target, unfinished)
        os.replace(unfinished, target)
    finally:
        shutil.rmtree(folder)

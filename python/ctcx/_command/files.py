"""Reads and writes the commands' files."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from ctcx._text.compression import write_chunks

STANDARD_OUTPUT = Path("-")


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Checks the outputs' paths. Call it before the model runs, since that may take hours."""
    taken = [path for path in inputs if path and path.exists()]
    for path in filter(None, outputs):
        if path.exists() and any(map(path.samefile, taken)):
            raise ValueError(f"{path} is an input, and would be overwritten")
        if path.is_dir() or not path.parent.is_dir():
            raise ValueError(f"{path} must name a file in a folder that exists")
        # A file is written beside the old one and then takes its place. A pipe is written to.
        needed = [path] * path.exists() + [path.parent] * (path.is_file() or not path.exists())
        if not all(os.access(x, os.W_OK) for x in needed):
            raise PermissionError(f"{path} may not be written")


def read_text(path: Path, encoding: str) -> str:
    """Reads a text file, and leaves its line endings as they are."""
    try:
        text = path.read_bytes().decode(encoding)
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"{path} cannot be read: {error}. Give its --encoding") from error
    if "\0" in text:
        raise ValueError(f"{path} has NUL characters. Save it as text, or give its --encoding")
    return text


def read_json_text(path: Path) -> str:
    """JSON is UTF-8 by its standard, so --encoding, which is for the texts, does not apply."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeError as error:
        raise ValueError(f"{path} cannot be read: {error}. Save it as UTF-8") from error


def write(path: Path, data: bytes) -> None:
    """An older file stays until the new one is whole."""
    if path == STANDARD_OUTPUT:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    else:
        write_chunks(path, [data])

"""Makes an n-gram language model from text files."""

import argparse
import contextlib
import io
import sys
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path

import ctcx
from ctcx._command.files import check_outputs
from ctcx._text.compression import decompressed, write_chunks
from ctcx._text.ngram_model import arpa_chunks

_STANDARD_STREAM = Path("-")
_CHARACTERS_AT_ONCE = 1 << 18

Advance = Callable[[int], object]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "The model is interpolated modified Kneser-Ney, with the probabilities of KenLM's lmplz. "
        "The counting is done in memory, with 20 bytes for each word of the text and 16 for each "
        "different n-gram, and a text that will not fit is refused."
    )
    add = parser.add_argument
    add(
        "texts",
        type=Path,
        nargs="+",
        metavar="TEXT",
        help="a file with one sentence on each line, maybe .gz, .bz2 or .xz; - is standard input",
    )
    add(
        "-o",
        "--output",
        type=Path,
        default=_STANDARD_STREAM,
        metavar="FILE",
        help="the ARPA file, compressed if it ends in .gz, .bz2 or .xz; by default standard output",
    )
    add("--order", type=int, default=4, metavar="N", help="the longest n-grams; by default 4")
    add(
        "--prune",
        type=int,
        nargs="+",
        metavar="COUNT",
        help="for each order, leave out the n-grams that come this often or less, as in 0 0 1; "
        "the counts must never fall, and the last serves the higher orders",
    )
    add(
        "--alphabet",
        type=Path,
        metavar="FILE",
        help="the acoustic model's vocabulary, such as a vocab.json; the text's case and "
        "punctuation are reduced to it, and a word that it cannot spell counts as <unk>",
    )
    add("--blank", type=int, metavar="CLASS", help="that alphabet's blank, if no name shows it")
    add("--encoding", default="utf-8", help="of the texts; by default UTF-8")
    add("-q", "--quiet", action="store_true", help="show no progress")


def run(options: argparse.Namespace) -> None:
    files = [path for path in options.texts if path != _STANDARD_STREAM]
    size = sum(path.stat().st_size for path in files)
    if options.output != _STANDARD_STREAM:
        check_outputs([options.output], [*files, options.alphabet])
    if options.blank is not None and not options.alphabet:
        raise ValueError("--blank is a class of --alphabet, so it needs that")
    alphabet = options.alphabet and ctcx.Alphabet.from_file(options.alphabet, options.blank)

    with _progress("Reading", size or None, "B", options.quiet) as advance:
        lines = (x for path in options.texts for x in _lines(path, options.encoding, advance))
        lm = ctcx.NGramModel.estimate(lines, options.order, prune=options.prune, alphabet=alphabet)
    with _progress("Writing", _count_lines(lm), " lines", options.quiet) as advance:
        chunks = _reported(arpa_chunks(lm), advance)
        if options.output == _STANDARD_STREAM:
            sys.stdout.buffer.writelines(chunks)
            sys.stdout.buffer.flush()
        else:
            write_chunks(options.output, chunks)
    if not options.quiet:
        counts = (f"{count:,} {length}-grams" for length, count in enumerate(lm.counts, 1))
        print(", ".join(counts), file=sys.stderr)


@contextlib.contextmanager
def _progress(title: str, total: int | None, unit: str, quiet: bool) -> Iterator[Advance]:
    """The bar is tqdm's. Without it the command still works, so that it needs no extra."""
    if quiet or not find_spec("tqdm"):
        if not quiet:
            print(f"{title}... (pip install tqdm to see a progress bar)", file=sys.stderr)
        yield lambda _: None
        return
    from tqdm import tqdm

    with tqdm(desc=title, total=total, unit=unit, unit_scale=True) as bar:
        yield bar.update


def _lines(path: Path, encoding: str, advance: Advance) -> Iterator[str]:
    is_standard = path == _STANDARD_STREAM
    with open(sys.stdin.fileno() if is_standard else path, "rb", closefd=not is_standard) as file:
        try:
            with decompressed(file, path) as contents:
                text, done = io.TextIOWrapper(contents, encoding), 0
                while lines := text.readlines(_CHARACTERS_AT_ONCE):
                    yield from lines
                    place = file.tell() if file.seekable() else done + sum(map(len, lines))
                    advance(place - done)
                    done = place
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"{path} cannot be read: {error}. Give its --encoding") from None
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None


def _count_lines(lm: ctcx.NGramModel) -> int:
    """Beside its n-grams, ARPA has three lines for each order, and three more."""
    return sum(lm.counts) + 3 * lm.order + 3


def _reported(chunks: Iterator[bytes], advance: Advance) -> Iterator[bytes]:
    for chunk in chunks:
        yield chunk
        advance(chunk.count(b"\n"))

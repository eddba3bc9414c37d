"""The arguments that `align` and `transcribe` share."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path

from ctcx._command.cues import Limits
from ctcx._command.formats import FORMATS
from ctcx._command.recordings import is_corpus
from ctcx._command.result import Style
from ctcx._command.segments import UNITS
from ctcx.speech._model import DEFAULT_MODEL
from ctcx.speech._sound import Sound


def number(least: float, most: float = math.inf, kind: type = float) -> Callable[[str], float]:
    """An argparse type for a number from `least` to `most`, both included."""

    def parse(text: str) -> float:
        try:
            if least <= kind(text) <= most:
                return kind(text)
        except ValueError:
            pass
        what = "a whole number" if kind is int else "a number"
        limits = f"{least:g} or more" if most == math.inf else f"from {least:g} to {most:g}"
        raise argparse.ArgumentTypeError(f"must be {what}, {limits}; got {text!r}")

    return parse


def add_shared_arguments(parser: argparse.ArgumentParser, default_format: str, rules: str) -> None:
    """`rules` end the help, and keep their own line breaks."""
    parser.epilog, parser.formatter_class = rules, argparse.RawDescriptionHelpFormatter
    add = parser.add_argument
    add(
        "sound", type=Path, help="a sound or video file, a folder of them, or a JSON Lines manifest"
    )
    add(
        "-o",
        "--output",
        type=Path,
        action="append",
        metavar="FILE",
        help="where to write, which may be a folder for many recordings; repeatable; by default "
        "standard output, which is also called -",
    )
    add(
        "-f",
        "--format",
        type=str.lower,
        action="append",
        choices=FORMATS,
        metavar="FORMAT",
        help=f"one of the formats below; repeatable for a folder; by default the output's suffix, "
        f"or else {default_format}",
    )
    add(
        "--encoding",
        default="utf-8-sig",
        help="the encoding of transcripts and hotwords; by default UTF-8, as JSON always is",
    )
    add("-q", "--quiet", action="store_true", help="show no progress")
    parser.set_defaults(default_format=default_format)
    _add_listening(parser.add_argument_group("listening").add_argument)
    _add_limits(parser.add_argument_group("cues").add_argument)
    _add_corpora(parser.add_argument_group("corpora").add_argument)


def _add_listening(add: Callable[..., object]) -> None:
    add(
        "--track",
        type=number(0, kind=int),
        metavar="N",
        help="the sound track to hear, counted from 0; by default the first",
    )
    add(
        "--channel",
        type=number(0, kind=int),
        metavar="N",
        help="the channel to hear, counted from 0; by default all are mixed",
    )
    add(
        "--model",
        default=DEFAULT_MODEL,
        help="a CTC model of transformers, by name or folder; by default %(default)s, for English",
    )
    add(
        "--language",
        metavar="CODE",
        help="the language, such as deu, for a model with adapters, as MMS has",
    )
    add("--device", default="cpu", help="where the model runs, such as cuda")
    add(
        "--cache",
        type=Path,
        metavar="FOLDER",
        help="keep the model's scores here, by the sound and the model, for later runs",
    )
    add("--hear-all", action="store_true", help="run the model over long silences too")
    add(
        "--scores",
        type=Path,
        metavar="FILE",
        help="run no model, and take logits of shape [T, V] from this .npy file; for many "
        "recordings, a folder with a file of each recording's name",
    )
    add(
        "--vocabulary", type=Path, metavar="FILE", help="the tokens of --scores, as in a vocab.json"
    )
    add(
        "--blank",
        type=int,
        metavar="CLASS",
        help="the blank of --scores, if no token's name shows it",
    )
    add(
        "--frame-seconds",
        type=number(0.001, 10),
        metavar="X",
        help="the time from one frame of --scores to the next; by default the multiple of 10 ms "
        "that fits the sound",
    )


def _add_limits(add: Callable[..., object]) -> None:
    seconds = number(0, 3600)
    limits = {
        "line_length": (
            number(1, kind=int),
            "N",
            "the most characters on a line, where a Chinese one counts as two",
        ),
        "max_lines": (number(1, 3, int), "N", "the most lines in a cue"),
        "min_duration": (seconds, "SECONDS", "how long a cue stays at least, if there is room"),
        "max_duration": (number(0.1), "SECONDS", "how long a cue may last"),
        "reading_speed": (number(1), "N", "the most characters a second, if there is room"),
        "min_gap": (seconds, "SECONDS", "the least time between two cues"),
    }
    for name, (kind, metavar, about) in limits.items():
        flag, default = f"--{name.replace('_', '-')}", getattr(Limits(), name)
        add(
            flag, type=kind, default=default, metavar=metavar, help=f"{about}; by default {default}"
        )


def _add_corpora(add: Callable[..., object]) -> None:
    add(
        "--by",
        choices=UNITS,
        help="what makes a segment; by default a sentence, or a cue of subtitles",
    )
    add("--clips", type=Path, metavar="FOLDER", help="cut a WAV file for each segment")
    add(
        "--min-score",
        type=number(0, 1),
        default=0.0,
        metavar="X",
        help="leave segments with a lower score out of the clips and the manifest",
    )
    add(
        "--strict-ctm",
        action="store_true",
        help="reduce a CTM file's names and words to what NIST's validator allows",
    )


def check_shared_arguments(options: argparse.Namespace) -> None:
    """Checks the arguments that the commands share, and sets `options.is_corpus`."""
    options.is_corpus = is_corpus(options.sound)
    if not options.scores:
        if options.vocabulary or options.blank is not None or options.frame_seconds:
            raise ValueError(
                "--vocabulary, --blank and --frame-seconds need the --scores they describe"
            )
    elif not options.vocabulary:
        raise ValueError("--scores needs their --vocabulary")
    elif options.model != DEFAULT_MODEL or options.language or options.cache:
        raise ValueError(
            "--scores takes the place of a model, so give no --model, --language or --cache"
        )
    elif options.is_corpus and not options.scores.is_dir():
        raise ValueError("for many recordings, --scores must be a folder with a .npy for each")
    if options.min_duration > options.max_duration:
        raise ValueError("--min-duration must not be more than --max-duration")


def sound_of(options: argparse.Namespace) -> Sound:
    return Sound(options.sound, options.track, options.channel)


def style_of(options: argparse.Namespace) -> Style:
    limits = Limits(*(getattr(options, name) for name in Limits._fields))
    return Style(limits, **{x: getattr(options, x) for x in Style._fields if x in options})

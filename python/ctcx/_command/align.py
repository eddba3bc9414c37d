"""Finds when each word of a transcript is spoken, and lists where the two differ."""

import argparse
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import ctcx
from ctcx._command import corpus, doubts, help_texts, outputs, picture
from ctcx._command.cues import is_too_fast
from ctcx._command.files import check_outputs
from ctcx._command.formats import SUBTITLES
from ctcx._command.listener import Listener
from ctcx._command.messages import say
from ctcx._command.options import (
    add_shared_arguments,
    check_shared_arguments,
    number,
    sound_of,
    style_of,
)
from ctcx._command.readings import Readings, read_readings, readings_for
from ctcx._command.recordings import Recording
from ctcx._command.result import Result
from ctcx._command.timeline import timeline_of
from ctcx._command.transcripts import SUBTITLE_SUFFIXES, Transcript, read_transcript
from ctcx._text.align_words import DEFAULT_MISMATCH_COST, align_with_wildcards
from ctcx._text.scripts import is_punctuation
from ctcx.speech import Scores


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared_arguments(parser, default_format="srt", rules=help_texts.ALIGN)
    add = parser.add_argument
    # With nargs="?", Python before 3.12 would refuse a transcript that comes after a flag.
    about = "a text, or subtitles to re-time; see below for a folder or a manifest"
    add("transcript", type=Path, help=about).required = False
    add(
        "--script",
        action="store_true",
        help="take NAME:, (directions) and lines in capitals as never spoken",
    )
    add(
        "--readings",
        type=Path,
        metavar="FILE",
        help='how some words are spoken, in JSON: {"1984": ["nineteen eighty four"]}',
    )
    add(
        "--mismatch-cost",
        type=number(0),
        default=DEFAULT_MISMATCH_COST,
        metavar="NATS",
        help="the price of leaving the transcript; by default %(default)g; inf forces every word",
    )
    add(
        "--picture",
        type=Path,
        metavar="FILE",
        help=f"draw {picture.SECONDS} s of the alignment, as PNG, SVG or PDF",
    )
    add(
        "--picture-from",
        type=number(0),
        default=0.0,
        metavar="SECONDS",
        help="where the picture starts",
    )


def run(options: argparse.Namespace) -> None:
    check_shared_arguments(options)
    readings = read_readings(options.readings) if options.readings else {}
    if not options.is_corpus:
        _run_on_one(options, readings)
        return
    if options.picture:
        raise ValueError("--picture draws one recording, and not many")

    def start() -> corpus.Work:
        listener = Listener(options)
        return lambda x: _aligned(x, _transcript(x, options), listener, readings, options)[0]

    corpus.run(options, start)


def _run_on_one(options: argparse.Namespace, readings: Readings) -> None:
    # Whatever can be wrong is found before the model listens, which may take hours.
    if not options.transcript:
        raise ValueError(f"{options.sound} needs a transcript. Without one, use `ctcx transcribe`")
    recording = Recording(options.sound.stem, sound_of(options), options.transcript)
    own_format = SUBTITLE_SUFFIXES.get(options.transcript.suffix.lower())
    wanted = outputs.outputs_of(options, own_format or options.default_format)
    outputs.check(wanted, recording, options)
    check_outputs([options.picture], recording.files)
    if options.picture and options.picture.suffix.lower() not in picture.SUFFIXES:
        raise ValueError(f"{options.picture} must end in one of {', '.join(picture.SUFFIXES)}")
    recording.sound.header()
    transcript = _transcript(recording, options)
    formats = {format for _, format in wanted if format in SUBTITLES}
    if transcript.subtitles and transcript.subtitles.has_markup and formats - {own_format}:
        warnings.warn(f"tags and styles are kept only in {own_format}", stacklevel=1)

    result, scores = _aligned(recording, transcript, Listener(options), readings, options)
    cues = result.shown_cues if formats and result.style.by != "word" else []
    hurried = [cue for cue in cues if is_too_fast(cue, result.style.limits)]
    try:
        outputs.write_result(result, wanted)
    finally:  # These show why nothing was placed.
        say(doubts.report(result.timeline, hurried))
        if options.picture:
            picture.draw(
                options.picture, options.picture_from, recording.sound, scores, result.timeline
            )


def _transcript(recording: Recording, options: argparse.Namespace) -> Transcript:
    source = recording.transcript
    if source is None:
        raise ValueError(f"{recording.sound.path} has no transcript")
    if isinstance(source, Path):
        transcript = read_transcript(source, options.encoding, options.script)
    else:
        transcript = Transcript.of_text(source, options.script)
    if not any(map(str.isalnum, transcript.text)):
        raise ValueError(f"{source if isinstance(source, Path) else 'its text'} has no words")
    return transcript


def _aligned(
    recording: Recording,
    transcript: Transcript,
    listener: Listener,
    all_readings: Readings,
    options: argparse.Namespace,
) -> tuple[Result, Scores]:
    alphabet, words = listener.alphabet, transcript.words(listener.alphabet)
    spoken = [word.text for word in words if not word.is_direction]
    readings = readings_for(spoken, all_readings, alphabet)
    _check_phones([word for word in spoken if word not in readings], alphabet)
    ctcx.align_words(np.empty((0, len(alphabet)), np.float32), spoken, alphabet, readings=readings)

    scores = listener.scores(recording)
    found, wildcards = align_with_wildcards(
        scores.logits, spoken, alphabet, mismatch_cost=options.mismatch_cost, readings=readings
    )
    offset = recording.sound.offset
    timeline = timeline_of(transcript.text, found, scores, offset, wildcards, readings)
    searched = iter(timeline.words)
    timeline = timeline._replace(words=[x if x.is_direction else next(searched) for x in words])
    return Result(recording, timeline, alphabet, style_of(options), transcript.subtitles), scores


def _check_phones(words: Sequence[str], alphabet: ctcx.Alphabet) -> None:
    """Checks that a model of phones is given a transcript of phones.

    Many phones look like letters, so ordinary words would be spelled with them, and match nothing.
    """
    if alphabet.word_mark != "each":
        return
    tokens, words = set(alphabet.tokens), [word for word in words if not is_punctuation(word)]
    others = [word for word in words if word not in tokens]
    if 2 * len(others) > len(words):
        raise ValueError(
            f"the model writes phones, and {others[0]!r} is not one. Write the transcript in its "
            "phones with spaces between them, or give each word's phones in --readings"
        )

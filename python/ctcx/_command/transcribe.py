"""Writes down what is said, as text or subtitles."""

import argparse
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import ctcx
from ctcx._command import corpus, help_texts, outputs
from ctcx._command.files import read_text
from ctcx._command.formats import SUBTITLES
from ctcx._command.listener import Listener
from ctcx._command.options import (
    add_shared_arguments,
    check_shared_arguments,
    number,
    sound_of,
    style_of,
)
from ctcx._command.recordings import Recording
from ctcx._command.result import Result
from ctcx._command.timeline import clock, timeline_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared_arguments(parser, default_format="txt", rules=help_texts.TRANSCRIBE)
    add = parser.add_argument
    add("--lm", type=Path, metavar="FILE", help="an n-gram model: ARPA, or a binary of KenLM")
    add(
        "--lm-weight",
        type=float,
        metavar="X",
        help="how far --lm is trusted against the sound; by default 0.5",
    )
    add(
        "--word-bonus",
        type=float,
        metavar="NATS",
        help="what each word earns, since --lm favours fewer words; by default 1.5",
    )
    add("--beam-width", type=int, metavar="N", help="the most hypotheses to keep; by default 100")
    add("--hotword", action="append", metavar="TEXT", help="a word or phrase to favour; repeatable")
    add("--hotwords", type=Path, metavar="FILE", help="a file with a hotword on each line")
    add(
        "--hotword-weight",
        type=float,
        metavar="NATS",
        help="what a hotword earns when it is read whole; by default 10",
    )
    add(
        "--min-confidence",
        type=number(0, 1),
        default=0.7,
        metavar="X",
        help="leave out of subtitles the cues with a lower confidence, which are mostly music or "
        "noise; by default %(default)g",
    )


def run(options: argparse.Namespace) -> None:
    # Whatever can be wrong is found before the model listens, which may take hours.
    check_shared_arguments(options)
    if not options.lm and _given(options, "lm_weight", "word_bonus"):
        raise ValueError("--lm-weight and --word-bonus weigh a language model, so they need --lm")
    if options.is_corpus:
        corpus.run(options, lambda: _transcriber(options))
        return
    recording = Recording(options.sound.stem, sound_of(options))
    wanted = outputs.outputs_of(options, options.default_format)
    outputs.check(wanted, recording, options)
    recording.sound.header()

    result = _transcriber(options)(recording)
    unsure = [cue for cue in result.cues if cue.confidence < options.min_confidence]
    if unsure and any(format in SUBTITLES for _, format in wanted):
        warnings.warn(
            f"{len(unsure):,} of {len(result.cues):,} cues are below --min-confidence and are left "
            f"out, first at {clock(unsure[0].start)}",
            stacklevel=1,
        )
    outputs.write_result(result, wanted)


def _given(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: x for name in names if (x := getattr(options, name)) is not None}


def _transcriber(options: argparse.Namespace) -> corpus.Work:
    hotwords = [*(options.hotword or [])]
    if options.hotwords:
        hotwords += read_text(options.hotwords, options.encoding).splitlines()
    lm = options.lm and ctcx.NGramModel(options.lm)
    listener = Listener(options)
    alphabet, settings = listener.alphabet, _given(options, "lm_weight", "word_bonus", "beam_width")
    decoder = ctcx.Decoder(alphabet, lm, **settings)
    search = {"hotwords": hotwords, **_given(options, "hotword_weight")}
    decoder.decode(np.empty((0, len(alphabet)), np.float32), **search)

    def transcribed(recording: Recording) -> Result:
        scores = listener.scores(recording)
        (best,) = decoder.decode(scores.logits, **search)
        found = ctcx.WordAlignment(best.words, gaps=[])
        timeline = timeline_of(best.text, found, scores, recording.sound.offset)
        return Result(recording, timeline, alphabet, style_of(options))

    return transcribed

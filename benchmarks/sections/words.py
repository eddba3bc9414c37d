"""Word alignment with a transcript that does not match the speech: accuracy, time and memory."""

import collections
import math
from collections.abc import Sequence
from typing import NamedTuple

import ctcx
import recordings
from costs import cost_of, in_a_fresh_process
from harness import Record, Settings
from recordings import NAMES, Prompt, Recording
from tables import MISSING, mb, number, table

RECORDINGS = 10
# Each model's prompts, and the seconds of a recording in which each prompt comes once at most.
MODELS = {"letters": (recordings.load_prompts, 340), "pieces": (recordings.load_pieces, 70)}
# The share of the prompts that each side lacks, and the names before the lines.
TRANSCRIPTS = {"true": (0, ()), "faulty": (0.1, ()), "names before lines": (0, NAMES)}
BOOK_WORDS_A_MINUTE = 10_000  # of a chapter's speech


class LongCall(NamedTuple):
    model: str
    transcript: str
    minutes: int


LONG = [
    *(LongCall("letters", name, 60) for name in ("true", "a quarter lacking on each side")),
    *(
        LongCall(model, transcript, scale * minutes)
        for model, transcript, minutes in (
            ("letters", "faulty", 60),
            ("pieces", "faulty", 60),
            ("letters", "names before lines", 60),
            ("letters", "its whole book", 40),
            ("letters", "the wrong book", 4),
        )
        for scale in (1, 10)
    ),
]


def accuracy(
    prompts: Sequence[Prompt],
    alphabet: ctcx.Alphabet,
    transcript: str,
    cost: float,
    smoke: bool,
    seconds: float = MODELS["letters"][1],
) -> Record:
    faults, names = TRANSCRIPTS[transcript]
    counts = collections.Counter[str]()
    for seed in range(1 if smoke else RECORDINGS):
        recording = recordings.shuffled(prompts, 30 if smoke else seconds, faults, seed, names)
        found = ctcx.align_words(
            recording.logits, recording.transcript, alphabet, mismatch_cost=cost
        )
        counts.update(recordings.judged(recording, found))
    return {"transcript": transcript, "cost": f"{cost:g}", **counts}


def _long_recording(prompts: Sequence[Prompt], transcript: str, minutes: float) -> Recording:
    if transcript in TRANSCRIPTS:
        faults, names = TRANSCRIPTS[transcript]
        return recordings.shuffled(prompts, 60 * minutes, faults, seed=0, names=names)
    if transcript == "a quarter lacking on each side":
        return recordings.with_long_faults(prompts, 60 * minutes, seed=0)
    chapter = recordings.shuffled(prompts, 60 * minutes, faults=0, seed=0)
    if transcript == "the wrong book":
        chapter = chapter._replace(words=[], uncovered=[(0, len(chapter.logits))])
    book = recordings.made_up_book(prompts, round(BOOK_WORDS_A_MINUTE * minutes), seed=0)
    return recordings.in_a_book(chapter, book)


def _one_call(call: LongCall, smoke: bool) -> Record:
    alphabet, prompts = MODELS[call.model][0]()
    recording = _long_recording(prompts, call.transcript, call.minutes / (200 if smoke else 1))
    transcript = recording.transcript
    found, seconds, peak = cost_of(lambda: ctcx.align_words(recording.logits, transcript, alphabet))
    record = call._asdict() | {"words": len(found.words), "seconds": seconds, "peak_bytes": peak}
    return record | recordings.judged(recording, found)


def measure(settings: Settings) -> dict[str, list[Record]]:
    records = []
    cases = [*((transcript, 20.0) for transcript in TRANSCRIPTS), ("faulty", math.inf)]
    for model, (load, seconds) in MODELS.items():
        alphabet, prompts = load()
        for case in cases:
            counts = accuracy(prompts, alphabet, *case, settings.smoke, seconds)
            records.append({"model": model} | counts)
    calls = [in_a_fresh_process(_one_call, call, settings.smoke) for call in LONG]
    return {"accuracy": records, "calls": calls}


def percent(record: Record, part: str, whole: str) -> str:
    return f"{record[part] / record[whole]:.1%}" if record[whole] else MISSING


def _shares(record: Record) -> list[str]:
    pairs = ("right", "spoken"), ("found", "unspoken"), ("reported", "uncovered")
    return [percent(record, *pair) for pair in pairs]


def tables(results: dict[str, list[Record]]) -> dict[str, str]:
    shares = ["spoken words right", "unspoken words found", "uncovered speech found"]
    return {
        "words": table(
            ["model", "transcript", "mismatch_cost", *shares],
            ([x["model"], x["transcript"], x["cost"], *_shares(x)] for x in results["accuracy"]),
        ),
        "long-words": table(
            ["model", "transcript", "minutes", "words", "CPU s", "peak MB", *shares],
            (
                [
                    x["model"],
                    x["transcript"],
                    str(x["minutes"]),
                    f"{x['words']:,}",
                    number(x["seconds"]),
                    mb(x["peak_bytes"]),
                    *_shares(x),
                ]
                for x in results["calls"]
            ),
        ),
    }

"""Word alignment on noisy speech. It runs a model, on Debian's asterisk-core-sounds-en-wav."""

import collections
import itertools
import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import ctcx
import recordings
from ctcx._text.alphabet import orthography_of
from ctcx.speech import Model, read_sound
from harness import Record, Settings, debian_data
from prompts import published_lines
from recordings import Prompt
from sections.words import accuracy, percent
from tables import select, table

DECIBELS = (20, 10, 5, 0)
COSTS = (20.0, 40.0, math.inf)


def _sounds(model: Model, prompts: list[Prompt]) -> list[NDArray[np.float32]]:
    """The files that calls.npz was made from, known by their text and their length."""
    names = collections.defaultdict(list)
    folder = debian_data("asterisk/sounds/en_US_f_Allison", "asterisk-core-sounds-en-wav")
    for name, _, text in (line.partition(":") for line in published_lines()):
        names[tuple(text.split())].append(folder / f"{name}.wav")
    sounds = []
    for prompt in prompts:
        paths = filter(Path.exists, names[tuple(word.text for word in prompt.words)])
        candidates = [read_sound(path, model.rate) for path in paths]
        length = len(prompt.logits) * model.frame_seconds * model.rate
        sounds.append(min(candidates, key=lambda x: abs(len(x) - length)))
    return sounds


def noisy_logits(prompts: list[Prompt], decibels: float) -> list[NDArray[np.float32]]:
    model, random = Model(), np.random.default_rng(0)
    noisy = (
        x + x.std() / 10 ** (decibels / 20) * random.standard_normal(len(x), x.dtype)
        for x in _sounds(model, prompts)
    )
    return [model.listen(sound, skip_silence=False).logits for sound in noisy]


def _misread(prompts: list[Prompt], alphabet: ctcx.Alphabet) -> float:
    """The share of the words without digits that their prompt's greedy reading lacks."""
    lacking = []
    for logits, words, _ in prompts:
        labels, length = ctcx.greedy_decode(logits)
        heard = alphabet.decode(labels[:length]).split()
        said = [part for word in words for part in orthography_of(alphabet).reduce(word.text)]
        lacking += [part not in heard for part in said if not any(map(str.isdigit, part))]
    return float(np.mean(lacking))


def measure(settings: Settings) -> list[Record]:
    alphabet, clean = recordings.load_prompts()
    clean, records = clean[:5] if settings.smoke else clean, []
    for decibels in (None, *DECIBELS):
        prompts = clean
        if decibels is not None:  # the words still lie where they do in the clean sound
            logits = noisy_logits(clean, decibels)
            prompts = [x._replace(logits=y) for x, y in zip(clean, logits, strict=True)]
        common = {"decibels": decibels, "misread": _misread(prompts, alphabet)}
        for cost, transcript in itertools.product(COSTS, ("true", "faulty")):
            records.append(common | accuracy(prompts, alphabet, transcript, cost, settings.smoke))
    return records


def tables(records: list[Record]) -> dict[str, str]:
    pairs = zip(*(select(records, transcript=name) for name in ("true", "faulty")), strict=True)
    rows = (
        [
            "clean" if faulty["decibels"] is None else f"{faulty['decibels']} dB",
            f"{faulty['misread']:.0%}",
            faulty["cost"],
            percent(faulty, "right", "spoken"),
            percent(faulty, "dropped", "spoken"),
            percent(faulty, "found", "unspoken"),
            percent(true, "right", "spoken"),
        ]
        for true, faulty in pairs
    )
    header = ["signal to noise", "words misread", "mismatch_cost", "spoken words right"]
    header += ["taken for unspoken", "unspoken words found", "right, with a true transcript"]
    return {"noise": table(header, rows)}

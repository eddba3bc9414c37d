"""Recordings joined from telephone prompts, with transcripts whose faults are known."""

import collections
import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

import ctcx

DATA = Path(__file__).parents[1] / "tests" / "data"
TOLERANCE = 0.1  # seconds, at each end of a word
NAMES = ("JOHN:", "MARY:", "DR. SMITH:", "(laughs)", "[A door slams.]", "OPERATOR:", "AL:")

Role = Literal["both", "speech only", "text only"]


class Prompt(NamedTuple):
    logits: NDArray[np.float32]
    words: list[ctcx.Word]  # where they lie when it is aligned alone
    frame_rate: float


class Recording(NamedTuple):
    logits: NDArray[np.float32]
    words: list[ctcx.Word]  # the truth
    uncovered: list[tuple[int, int]]  # the speech of each prompt that the transcript lacks
    frame_rate: float

    @property
    def transcript(self) -> str:
        return " ".join(word.text for word in self.words)


def load_prompts() -> tuple[ctcx.Alphabet, list[Prompt]]:
    """As a model of letters hears them."""
    with np.load(DATA / "calls.npz") as file:
        data = dict(file)
    alphabet = ctcx.Alphabet(data["alphabet"])
    return alphabet, _prompts(data, alphabet, frame_rate=50)


def load_pieces() -> tuple[ctcx.Alphabet, list[Prompt]]:
    """Fewer prompts, as a model of word pieces hears them."""
    with np.load(DATA / "pieces.npz") as file:
        data = dict(file)
    alphabet = ctcx.Alphabet(data["tokens"], int(data["blank"]))
    return alphabet, _prompts(data, alphabet, frame_rate=12.5)


def _prompts(
    data: dict[str, NDArray[Any]], alphabet: ctcx.Alphabet, frame_rate: float
) -> list[Prompt]:
    clips = np.split(data["logits"].astype(np.float32), np.cumsum(data["lengths"])[:-1])
    return [
        Prompt(x, ctcx.align_words(x, text, alphabet, mismatch_cost=math.inf).words, frame_rate)
        for x, text in zip(clips, data["texts"].tolist(), strict=True)
    ]


def unspoken(text: str) -> list[ctcx.Word]:
    return [ctcx.Word(word, None, None, 0.0) for word in text.split()]


def joined(parts: Sequence[tuple[Prompt, Role]], names: Sequence[str] = ()) -> Recording:
    """The `names` take turns to stand before each prompt's text, as in a script."""
    words, uncovered, offset, turns = [], [], 0, itertools.cycle(names)
    for prompt, role in parts:
        if role != "speech only":
            words += unspoken(next(turns, ""))
        spoken = [word for word in prompt.words if word.start is not None]  # less the punctuation
        if role == "text only":
            words += [ctcx.Word(word.text, None, None, 0.0) for word in spoken]
            continue
        if role == "both":
            words += [x._replace(start=x.start + offset, end=x.end + offset) for x in spoken]
        else:
            uncovered.append((spoken[0].start + offset, spoken[-1].end + offset))
        offset += len(prompt.logits)
    logits = np.concatenate([prompt.logits for prompt, role in parts if role != "text only"])
    return Recording(logits, words, uncovered, parts[0][0].frame_rate)


def _parts(
    prompts: Sequence[Prompt], seconds: float, faults: float, seed: int
) -> list[tuple[Prompt, Role]]:
    random = np.random.default_rng(seed)
    count = round(faults * len(prompts))
    roles = ["speech only", "text only"] * count + ["both"] * (len(prompts) - 2 * count)
    parts, frames = [], 0
    while True:
        for prompt, role in zip(*(random.permutation(len(prompts)) for _ in range(2)), strict=True):
            if frames >= seconds * prompts[0].frame_rate:
                return parts
            parts.append((prompts[prompt], roles[role]))
            frames += len(prompts[prompt].logits) * (roles[role] != "text only")


def shuffled(
    prompts: Sequence[Prompt], seconds: float, faults: float, seed: int, names: Sequence[str] = ()
) -> Recording:
    """A share of `faults` of the prompts is left out of the text, and as many are never spoken."""
    return joined(_parts(prompts, seconds, faults, seed), names)


def with_long_faults(prompts: Sequence[Prompt], seconds: float, seed: int) -> Recording:
    """The text lacks the speech's first quarter, and as much from its middle is never spoken."""
    parts = _parts(prompts, seconds * 5 / 4, 0, seed)
    fifths: list[Role] = ["speech only", "both", "both", "text only", "both"]
    return joined([(x, fifths[5 * index // len(parts)]) for index, (x, _) in enumerate(parts)])


def in_a_book(chapter: Recording, book: Sequence[str]) -> Recording:
    """The chapter's text stands in the middle of the book's words, none of which are spoken."""
    words, middle = unspoken(" ".join(book)), len(book) // 2
    return chapter._replace(words=words[:middle] + chapter.words + words[middle:])


def made_up_book(prompts: Sequence[Prompt], length: int, seed: int) -> list[str]:
    """Words whose frequencies follow Zipf's law, with about as many distinct ones as a novel has.

    The commonest are the prompts' own, so that the book is easily confused with their speech. Each
    of the others is the first half of one of those and the second half of another.
    """
    random = np.random.default_rng(seed)
    said = (word.text.lower() for prompt in prompts for word in prompt.words)
    common = [word for word, _ in collections.Counter(filter(str.isalpha, said)).most_common()]
    halves = [a[: len(a) // 2 + 1] + b[len(b) // 2 :] for a in common for b in common]
    vocabulary = np.array([*common, *random.permutation(halves)[:20_000]], object)
    weights = 1 / np.arange(2, len(vocabulary) + 2)
    words = random.choice(vocabulary, length, p=weights / weights.sum())
    signs = random.choice(np.array(["", ",", "."], object), length, p=[0.87, 0.08, 0.05])
    return list(words + signs)


def judged(recording: Recording, found: ctcx.WordAlignment) -> dict[str, int]:
    """Counts of words, and of the frames in gaps."""
    pairs = list(zip(recording.words, found.words, strict=True))
    spoken = [(true, word) for true, word in pairs if true.start is not None]
    placed = [(true, word) for true, word in spoken if word.start is not None]
    uncovered, reported = (np.zeros(len(recording.logits), bool) for _ in range(2))
    for mask, spans in ((uncovered, recording.uncovered), (reported, found.gaps)):
        for start, end in spans:
            mask[start:end] = True
    tolerance = TOLERANCE * recording.frame_rate
    return {
        "spoken": len(spoken),
        "right": sum(
            max(abs(a.start - b.start), abs(a.end - b.end)) <= tolerance for a, b in placed
        ),
        "dropped": len(spoken) - len(placed),
        "unspoken": len(pairs) - len(spoken),
        "found": sum(true.start is None and word.start is None for true, word in pairs),
        "uncovered": int(uncovered.sum()),
        "reported": int((uncovered & reported).sum()),
    }

"""Real scores to decode, from tests/data, and what they say. Most are of telephone prompts."""

import collections
import gzip
import re
import string
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

import ctcx
from ctcx.extend import as_array
from harness import debian_data

_DATA = Path(__file__).parents[1] / "tests" / "data"
_DIGITS = ("ZERO", "ONE", "TWO", "THREE", "FOUR", "FIVE", "SIX", "SEVEN", "EIGHT", "NINE")
# Settings are chosen on the first of these alone.
HALVES = {"tuning": slice(0, None, 2), "held out": slice(1, None, 2)}


class Prompts(NamedTuple):
    tokens: list[str]
    scores: list[NDArray[np.float32]]  # log-probabilities, [T, V] each
    texts: list[str]
    blank: int = 0
    unit: Literal["word", "character"] = "word"  # in which errors are counted

    @property
    def alphabet(self) -> ctcx.Alphabet:
        return ctcx.Alphabet(self.tokens, self.blank)

    def part(self, which: slice) -> "Prompts":
        return self._replace(scores=self.scores[which], texts=self.texts[which])

    def errors(self, readings: list[str]) -> int:
        units = sum(len(text.split() if self.unit == "word" else text) for text in self.texts)
        return round(units * ctcx.error_rate(self.texts, readings, unit=self.unit))

    def errors_of(self, decoder: ctcx.Decoder) -> int:
        return self.errors([best.text for (best,) in decoder.decode(self.scores)])


def as_spoken(text: str) -> str:
    text = re.sub(r"\d", lambda digit: f" {_DIGITS[int(digit[0])]} ", text.upper())
    return " ".join(re.findall(r"[A-Z']+", text))


def published_lines() -> list[str]:
    """Asterisk's list of all its prompts. Each has a line, with its name, a colon and its text."""
    package = "asterisk-core-sounds-en"
    path = debian_data(f"doc/{package}/core-sounds-en.txt.gz", package)
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return list(lines)


def _log_softmax(logits: NDArray[np.floating]) -> NDArray[np.float32]:
    logits = logits.astype(np.float32)
    return logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)


def _sequences(
    logits: NDArray[np.floating], lengths: NDArray[np.integer]
) -> list[NDArray[np.float32]]:
    return np.split(_log_softmax(logits), np.cumsum(lengths)[:-1])


def in_letters() -> Prompts:
    with np.load(_DATA / "calls.npz") as data:
        scores = _sequences(data["logits"], data["lengths"])
        return Prompts(data["alphabet"].tolist(), scores, list(map(as_spoken, data["texts"])))


def in_real_pieces() -> Prompts:
    with np.load(_DATA / "pieces.npz") as data:
        scores = _sequences(data["logits"], data["lengths"])
        texts = [as_spoken(text).lower() for text in data["texts"]]
        return Prompts(data["tokens"].tolist(), scores, texts, int(data["blank"]))


def in_chinese() -> Prompts:
    """Blurred lines of print. The file has only the best classes of each frame."""
    with np.load(_DATA / "ocr.npz") as data:
        chosen = data["kinds"] == "chinese"
        frames = np.repeat(chosen, data["lengths"])
        logits = np.full((frames.sum(), len(data["tokens"])), -20, np.float32)
        np.put_along_axis(logits, data["classes"][frames], data["log_probs"][frames], axis=1)
        scores, texts = _sequences(logits, data["lengths"][chosen]), data["texts"][chosen].tolist()
        return Prompts(data["tokens"].tolist(), scores, texts, int(data["blank"]), "character")


def in_pieces(letters: Prompts, lm: ctcx.NGramModel, classes: int = 1024) -> Prompts:
    """The same speech as a model of word pieces might score it, derived from the letters' scores.

    The best path is cut into pieces. Each stretch becomes one frame, in which a piece has the
    probability that the stretch spells it, and then one frame of blank.
    """
    pieces = _common_pieces(lm, classes - 1)
    class_of = {token.replace("|", "▁"): label for label, token in enumerate(letters.tokens)}
    spellings = as_array("labels", [[class_of[c] for c in x] for x in ["", *pieces]])
    scores = []
    for frames in letters.scores:
        mark = np.where(np.arange(len(class_of)) == class_of["▁"], 0, -30).astype(np.float32)
        frames, rows = np.vstack([mark, frames]), []
        for stretch in np.split(frames, _cuts(frames, letters.tokens, set(pieces))):
            row = -ctcx.ctc_loss(np.broadcast_to(stretch, (classes, *stretch.shape)), spellings)
            row = _log_softmax(np.maximum(row, -60))
            rows += [row, np.r_[0, row[1:] - 20]]
        scores.append(_log_softmax(np.array(rows)))
    return Prompts(["<pad>", *pieces], scores, letters.texts)


def _common_pieces(lm: ctcx.NGramModel, count: int) -> list[str]:
    singles = [*"▁'", *string.ascii_uppercase]
    shares: collections.Counter[str] = collections.Counter()
    for word in filter(set(singles).issuperset, lm.words()):
        marked, share = f"▁{word}", 10 ** lm.score(word, bos=False, eos=False)
        for end in range(2, len(marked) + 1):
            for start in range(max(end - 6, 0), end - 1):
                shares[marked[start:end]] += share
    return singles + [piece for piece, _ in shares.most_common(count - len(singles))]


def _cuts(frames: NDArray[np.float32], tokens: list[str], pieces: set[str]) -> list[int]:
    """The frames at which the best path starts a piece, taking the longest piece each time."""
    path = frames.argmax(axis=1)
    starts = np.flatnonzero((path != 0) & (np.diff(path, prepend=0) != 0))
    text = "".join(tokens[label] for label in path[starts]).replace("|", "▁")
    cuts, done = [], 0
    while done < len(text):
        cuts.append(int(starts[done]))
        done += max(n for n in range(1, 7) if text[done : done + n] in pieces)
    return cuts[1:]

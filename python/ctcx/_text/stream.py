"""Decodes one sequence as its frames arrive."""

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctcx import _core
from ctcx._api.host import host_logits
from ctcx._text.alphabet import Alphabet
from ctcx._text.hypothesis import Hypothesis, hypotheses_from, words_from
from ctcx._text.sequences import sequence_of
from ctcx._text.word import Word

_HELD_FRAMES_AT_ONCE = 256


class DecoderStream:
    """One sequence whose frames come in chunks. [`Decoder.stream`][ctcx.Decoder.stream] makes one.

    It keeps its beam and the labels that lead to it, and none of the logits. It cannot be pickled
    or copied.
    """

    __module__ = "ctcx"

    def __init__(self, plan: _core.SearchPlan, alphabet: Alphabet, space: str) -> None:
        self._search = _core.SearchStream(plan)
        self._alphabet, self._space = alphabet, space
        self._labels: list[int] = []
        self._words: list[Word] = []
        self._texts: list[str] = []
        # Trailing frames of equal scores are held back: they are padding unless other frames
        # follow.
        self._held_frames = 0
        self._ended: str | None = None  # why the stream takes no more chunks
        self._lock = threading.Lock()

    def push(self, chunk: Any) -> Hypothesis:
        """Takes the next frames, and gives the best hypothesis so far.

        Args:
            chunk: Logits or log-probabilities, `[T, V]`. Frames at the end in which all classes
                have the same score count only once other frames follow them.

        Returns:
            The whole text so far, so the cost of a push grows with the text. Later frames may
                change it, and its score has an estimate for a word that has not ended.
        """
        padded = host_logits(chunk)
        logits = sequence_of(padded, self._alphabet, "chunk")
        with self._lock:
            self._check_open()
            self._ended = "was stopped in the middle of a chunk"
            if len(logits):
                self._release_held_frames()
            score, acoustic_score = self._advance(logits)
            self._held_frames += len(padded) - len(logits)
            self._ended = None
            text = self._space.join(self._texts)
            return Hypothesis(text, self._labels.copy(), self._words.copy(), score, acoustic_score)

    def finish(self) -> list[Hypothesis]:
        """Ends the stream, and gives what one call of `decode` would for all its frames."""
        with self._lock:
            self._check_open()
            self._ended = "has finished"
            return hypotheses_from(self._search.finish(), self._space)

    def __reduce__(self) -> Any:
        raise TypeError("a stream cannot be pickled or copied, though its decoder can")

    def _release_held_frames(self) -> None:
        """Equal scores mean the same whatever their value, so zeros stand in for them."""
        while frames := min(self._held_frames, _HELD_FRAMES_AT_ONCE):
            self._advance(np.zeros((frames, len(self._alphabet)), np.float32))
            self._held_frames -= frames

    def _advance(self, logits: NDArray[np.float32]) -> tuple[float, float]:
        """Updates the best hypothesis, and gives its score and its acoustic score."""
        labels, words, (new_labels, found, score, acoustic_score) = self._search.push(logits)
        self._labels[labels:] = new_labels
        self._words[words:] = words_from(found)
        self._texts[words:] = [word.text for word in self._words[words:]]
        return score, acoustic_score

    def _check_open(self) -> None:
        if self._ended:
            raise ValueError(f"this stream {self._ended}; start another with decoder.stream()")

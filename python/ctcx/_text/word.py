"""A word with its place in time."""

from typing import NamedTuple


class Word(NamedTuple):
    """A word with its place in time. Frames are the unit of time.

    Attributes:
        text: The word. From `align_words`, it is exactly as the transcript has it.
        start: Its first frame. It is None if the word is not spoken, or is punctuation that the
            model does not read.
        end: One past its last frame, or None where `start` is.
        confidence: The mean probability of its labels over their frames, or 0 with no frames.
    """

    text: str
    start: int | None
    end: int | None
    confidence: float


Word.__module__ = "ctcx"  # so that pickles hold the public name

"""The named tuples that public functions return."""

from typing import Any, NamedTuple


class Alignment(NamedTuple):
    """What [`align`][ctcx.align] returns: batch-major arrays, with classes and frames in int32.

    Attributes:
        path: [B, T], the class that each frame emits, or -1 in a frame that does not count.
        frame_scores: [B, T], the log-probability of that class, or 0 in such a frame.
        score: [B], the log-probability of the path.
        starts: [B, L], each label's first frame, or -1 in padding. Hidden frames are numbered too.
        ends: [B, L], one past each label's last frame, or -1 in padding.
    """

    path: Any
    frame_scores: Any
    score: Any
    starts: Any
    ends: Any


class BestPath(NamedTuple):
    """What [`best_path`][ctcx.best_path] returns: batch-major arrays, with integers in int32.

    Attributes:
        labels: [B, T], what the path spells, padded with -1.
        lengths: [B], how many labels there are.
        starts: [B, T], each label's first frame, or -1 in padding.
        ends: [B, T], one past each label's last frame, or -1 in padding.
        confidences: [B, T], each label's mean probability over its frames, or 0 in padding.
        score: [B], the log-probability of the path.
    """

    labels: Any
    lengths: Any
    starts: Any
    ends: Any
    confidences: Any
    score: Any


class Beams(NamedTuple):
    """What [`beam_decode`][ctcx.beam_decode] returns: batch-major arrays, best first.

    Attributes:
        labels: [B, top, T], the labellings in int32, padded with -1.
        lengths: [B, top], their lengths in int32.
        scores: [B, top], the log of the total probability of the paths that the search kept.
    """

    labels: Any
    lengths: Any
    scores: Any


# What exported programs and pickles call them.
STORED_NAMES = {x: f"ctcx.{x.__name__}" for x in (Alignment, BestPath, Beams)}
for _named_tuple in STORED_NAMES:
    _named_tuple.__module__ = "ctcx"

"""Word and character error rates."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from ctcx import _core


def error_rate(
    references: str | Iterable[str],
    hypotheses: str | Iterable[str],
    *,
    unit: Literal["word", "character"] = "word",
) -> float:
    """The word or character error rate of some texts, taken together.

    Case and punctuation count as they are written. Words are parted by any white space. Characters
    are those of Unicode's composed form, with the spaces between words but none at a text's ends.

    Args:
        references: What was said: a string, or a list of them.
        hypotheses: What was read, with one string for each reference.
        unit: `"word"` or `"character"`.

    Returns:
        All substitutions, deletions and insertions, over all units of the references. Where the
            references have no units at all, it is the number of insertions, as in jiwer.
    """
    if unit not in ("word", "character"):
        raise ValueError(f"unit must be 'word' or 'character'; got {unit!r}")
    said, read = checked_texts("references", references), checked_texts("hypotheses", hypotheses)
    if len(said) != len(read):
        raise ValueError(
            f"there must be one hypothesis for each of the {len(said)} references; got {len(read)}"
        )
    pairs = [_numbered(_units(a, unit), _units(b, unit)) for a, b in zip(said, read, strict=True)]
    return _core.total_edit_distance(pairs) / max(sum(len(reference) for reference, _ in pairs), 1)


def checked_texts(name: str, texts: str | Iterable[str]) -> list[str]:
    if isinstance(texts, str):
        return [texts]
    # A dict would give its keys, and a set has no order to pair its texts by.
    if isinstance(texts, (bytes, Mapping, set, frozenset)) or not isinstance(texts, Iterable):
        raise TypeError(f"{name} must be a string or a list of strings; got {type(texts).__name__}")
    listed = list(texts)
    for place, text in enumerate(listed):
        if not isinstance(text, str):
            raise TypeError(
                f"{name} must be strings; got {type(text).__name__} at place {place}. "
                "alphabet.decode gives the text of labels, and a hypothesis has its .text"
            )
    return listed


def _units(text: str, unit: str) -> Sequence[str]:
    composed = unicodedata.normalize("NFC", text)
    return composed.split() if unit == "word" else composed.strip()


def _numbered(reference: Sequence[str], hypothesis: Sequence[str]) -> tuple[list[int], list[int]]:
    """Gives equal units equal numbers. Units that the reference lacks never match, so all get 0."""
    numbers = {unit: number for number, unit in enumerate(set(reference), 1)}
    return [numbers[unit] for unit in reference], [numbers.get(unit, 0) for unit in hypothesis]

"""Finds the user's readings of a word that is not spoken as it is spelled, such as a number."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ctcx._text.scripts import is_punctuation, is_read_out

Readings = Mapping[str, Iterable[str]] | Callable[[str], Iterable[str] | None]

_MOST_SIGNS_AT_AN_END = 4


def readings_of(words: Iterable[str], readings: Any) -> dict[str, list[str]]:
    """The readings of each word that has any."""
    if readings is None:
        return {}
    if isinstance(readings, Mapping):
        readings = looking_up(readings)
    if not callable(readings):
        raise TypeError(
            "readings must be a dict from a word to a list of strings, or a function that gives "
            f"such a list or None; got {type(readings).__name__}"
        )
    found = {word: _checked_readings(word, readings(word)) for word in words}
    return {word: ways for word, ways in found.items() if ways}


def _checked_readings(word: str, readings: Any) -> list[str]:
    if readings is None:
        return []
    is_list = isinstance(readings, Iterable) and not isinstance(readings, (str, Mapping))
    ways = list(readings) if is_list else []
    if not is_list or not all(isinstance(way, str) for way in ways):
        raise TypeError(f"the readings of {word!r} must be a list of strings; got {readings!r}")
    return ways


def looking_up(readings: Mapping[Any, Any]) -> Callable[[str], Any]:
    """A function that gives a word's entry, or None.

    The entry for "st." also serves "(St.),", unless a closer form of that word has its own.
    """
    for word in readings:
        if not isinstance(word, str):
            raise TypeError(f"the keys of readings must be words as typed; got {word!r}")
    entries = {unicodedata.normalize("NFC", word): ways for word, ways in readings.items()}

    def look_up(word: str) -> Any:
        forms = _trimmed(unicodedata.normalize("NFC", word).strip())
        keys = (key for form in forms for key in (form, form.lower()))
        return next((entries[key] for key in keys if key in entries), None)

    return look_up


def _trimmed(word: str) -> list[str]:
    """The word, and what is left of it without some of the punctuation at its ends, longest first.

    A symbol that is read out stays, since "5%" is not spoken as "5" is.
    """
    counts = range(min(len(word), _MOST_SIGNS_AT_AN_END + 1))
    starts = [n for n in counts if _is_silent(word[:n])]
    ends = [len(word) - n for n in counts if _is_silent(word[len(word) - n :])]
    forms = (word[start:end] for start in starts for end in ends if start < end)
    return sorted(forms, key=len, reverse=True)


def _is_silent(text: str) -> bool:
    return is_punctuation(text) and not any(map(is_read_out, text))

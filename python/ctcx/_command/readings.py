"""The ways to say the words that are not spoken as they are spelled."""

import json
from collections.abc import Iterable
from pathlib import Path

import ctcx
from ctcx._command.files import read_json_text
from ctcx._text.alphabet import orthography_of
from ctcx._text.readings import looking_up

Readings = dict[str, list[str]]

# The default model is English. Each word may still be read as it is spelled, so these do no harm in
# another language.
_ENGLISH = {
    "&": ["and"],
    "capt.": ["captain"],
    "co.": ["company"],
    "corp.": ["corporation"],
    "dr.": ["doctor", "drive"],
    "etc.": ["et cetera"],
    "inc.": ["incorporated"],
    "jr.": ["junior"],
    "ltd.": ["limited"],
    "mr": ["mister"],
    "mrs": ["missus"],
    "mt.": ["mount"],
    "prof.": ["professor"],
    "rev.": ["reverend"],
    "st.": ["saint", "street"],
    "vs.": ["versus"],
}


def read_readings(path: Path) -> Readings:
    try:
        readings = json.loads(read_json_text(path))
    except json.JSONDecodeError as error:
        raise ValueError(f"{path} is not JSON: {error}") from None
    if isinstance(readings, dict):
        readings = {word: x if isinstance(x, list) else [x] for word, x in readings.items()}
        if all(ways and all(isinstance(x, str) for x in ways) for ways in readings.values()):
            return readings
    raise ValueError(f'{path} must give lists of readings, as in {{"St.": ["street", "saint"]}}')


def readings_for(words: Iterable[str], given: Readings, alphabet: ctcx.Alphabet) -> Readings:
    """The readings of each word that has any: the user's, or else the usual English ones."""
    given_for, english_for = looking_up(given), looking_up(_ENGLISH)
    spellings, found = orthography_of(alphabet).spellings, {}
    for word in set(words):
        if ways := given_for(word):
            found[word] = ways
        elif (ways := english_for(word)) and alphabet.word_mark != "each":
            found |= {word: [word, *ways]} if all(map(spellings, [word, *ways])) else {}
    return found

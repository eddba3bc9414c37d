"""The ways in which a word may be spelled: in any pieces, any script, or by its readings."""

# ruff: noqa: RUF001 (letters that look like others are the point here)

import math
import unicodedata

import numpy as np
import pytest
from alignment_cases import LETTERS, said, spans, unspoken

import ctcx
import recordings
from ctcx._text.align_words import align_with_wildcards

COSTS = pytest.mark.parametrize("mismatch_cost", [20, math.inf])


def heard(units, more=(), **keywords):
    """An alphabet, logits and each unit's span, for tokens that have a blank after each.

    `units` is a list of the tokens of each unit. A lone string is a token between units.
    """
    tokens, found = [], []
    for unit in units:
        start = len(tokens)
        tokens += [x for token in ([unit] if isinstance(unit, str) else unit) for x in (token, "_")]
        found += [] if isinstance(unit, str) else [(start, len(tokens) - 1)]
    listed = dict.fromkeys(["<blank>", *(x for x in tokens if x != "_"), *more])
    alphabet = ctcx.Alphabet(list(listed), **keywords)
    return alphabet, said(tokens, alphabet), found


def apart(text):
    return [*unicodedata.normalize("NFD", text)]


def as_bytes(text):
    """The tokens of byte-level BPE, one for each byte."""
    kept = [*range(33, 127), *range(161, 173), *range(174, 256)]
    moved = [byte for byte in range(256) if byte not in kept]
    data = text if isinstance(text, bytes) else text.encode()
    return [chr(byte if byte in kept else 256 + moved.index(byte)) for byte in data]


BYTES = as_bytes(bytes(range(256)))
CHARACTERS = [[character] for character in "我叫章薇"]


@COSTS
@pytest.mark.parametrize(
    ("typed", "units", "more"),
    [
        (list("我叫章薇"), CHARACTERS, " "),
        (list("我叫章薇"), CHARACTERS, "▁"),
        (list("我是你"), [["▁我"], ["▁是"], ["▁你"]], ""),
        (["ผม", "ชื่อ"], [[*"ผม"], [*"ชื่อ"]], "|"),
        (list("abab"), [["a"], ["b"], ["a"], ["b"]], " "),
        ("IŞIK KIZ", [[*"ışık"], "|", [*"kız"]], "i"),
        ("ΟΔΟΣ ΣΟΣ", [[*"οδος"], "|", [*"σος"]], ""),
        ("किताब Łódź", [as_bytes("किताब"), "Ġ", as_bytes("Łódź")], BYTES),
        ("কোন মন", [apart("কোন"), "|", [*"মন"]], ""),
        ("está aquí", [apart("está"), "|", apart("aquí")], ""),
        ("사랑 해", [apart("사랑"), "|", apart("해")], ""),
        ("a▁b ba", [[*"a▁b"], " ", [*"ba"]], ""),
        ("sunny day", [["sun@@", "ny"], ["day"]], ["s@@"]),
        ("playing plays", [["play", "##ing"], ["p", "##lay", "##s"]], ""),
        ("cats cats", [["▁cat", "s"], ["▁c", "at", "s"]], ["▁cats"]),
        ("é a", [["▁", "<0xC3>", "<0xA9>"], ["▁a"]], ["e"]),
    ],
    ids=lambda x: "".join(x) if isinstance(x, str) else "",
)
def test_a_text_is_placed_on_the_scores_that_spell_it(typed, units, more, mismatch_cost):
    alphabet, logits, expected = heard(units, more)
    found, wildcards = align_with_wildcards(logits, typed, alphabet, mismatch_cost=mismatch_cost)
    # A token that is only a word mark may count for the word, or stand before it.
    for (start, end), (first, last) in zip(spans(found), expected, strict=True):
        assert end == last
        assert start == first or logits[min(start, first)].argmax() in marks_of(alphabet)
    assert min(word.confidence for word in found.words) > 0.999
    assert (found.gaps, wildcards) == ([], set())


def marks_of(alphabet):
    return [label for label, token in enumerate(alphabet.tokens) if token in ("▁", "Ġ")]


def test_phones_keep_their_marks_and_spell_gets_them():
    alphabet, logits, expected = heard([["ɑ̃"], ["s."], ["ɑ"], ["s"]], word_mark="each")
    found = ctcx.align_words(logits, "ɑ̃ s. ɑ s", alphabet)
    assert spans(found) == expected
    assert min(word.confidence for word in found.words) > 0.999

    def spell(word):
        return [alphabet.tokens.index(word)]

    assert ctcx.align_words(logits, "ɑ̃ s. ɑ s", alphabet, spell=spell) == found


def test_spell_may_turn_words_into_phones():
    units = [["SH", "IY"], ["S", "IY", "Z"]]
    alphabet, logits, expected = heard(units, word_mark="each")
    phones = dict(zip(("SHE", "SEES"), units, strict=True))
    found = ctcx.align_words(
        logits, "She sees.", alphabet, spell=lambda x: map(alphabet.tokens.index, phones[x])
    )
    assert spans(found) == expected


@COSTS
@pytest.mark.parametrize("padding", [0, -100])
def test_padding_at_the_end_takes_no_word(padding, mismatch_cost):
    logits = said("_one|two|___")
    padded = np.pad(logits, [(0, 30), (0, 0)], constant_values=padding)
    clean, found = (
        ctcx.align_words(x, "one two, six", LETTERS, mismatch_cost=mismatch_cost)
        for x in (logits, padded)
    )
    assert found == clean


def test_the_characters_of_printed_lines():
    with np.load(recordings.DATA / "ocr.npz") as file:
        data = dict(file)
    alphabet = ctcx.Alphabet(data["tokens"], int(data["blank"]))
    lines = zip(data["texts"].tolist(), data["lengths"], np.cumsum(data["lengths"]), strict=True)
    read_right = 0
    for text, length, end in list(lines)[::2]:
        frames = slice(end - length, end)
        logits = np.full((length, len(alphabet)), -20, np.float32)
        np.put_along_axis(logits, data["classes"][frames], data["log_probs"][frames], axis=1)
        labels, count = ctcx.greedy_decode(logits, blank=alphabet.blank)
        characters = list("".join(text.split()))
        if list("".join(alphabet.decode(labels[:count]).split())) == characters:
            read_right += 1
            assert unspoken(ctcx.align_words(logits, characters, alphabet)) == [], text
    assert read_right > 30


@COSTS
def test_a_model_of_word_pieces_needs_no_spell(mismatch_cost):
    alphabet, prompts = recordings.load_pieces()
    recording = recordings.joined([(prompt, "both") for prompt in prompts])
    found = ctcx.align_words(
        recording.logits, recording.transcript, alphabet, mismatch_cost=mismatch_cost
    )
    assert unspoken(found) == []
    assert spans(found) == spans(recording)
    assert np.median([word.confidence for word in found.words]) > 0.95


READINGS = {"St.": ["street", "saint"], "1984": ["nineteen eighty four"], "&": ["and"]}


@COSTS
@pytest.mark.parametrize("readings", [READINGS, lambda word: READINGS.get(word.strip("(),"))])
def test_the_best_reading_is_taken(readings, mismatch_cost):
    logits = said("saint|paul|stre_et|and|nineteen|eighty|four|".replace("teen", "te_en"))
    typed = ["St.", "Paul", "St.,", "&", "(1984)"]
    found, wildcards = align_with_wildcards(
        logits, typed, LETTERS, readings=readings, mismatch_cost=mismatch_cost
    )
    assert [word.text for word in found.words] == typed
    assert spans(found) == [(0, 5), (6, 10), (11, 18), (19, 22), (23, 44)]
    assert min(word.confidence for word in found.words) > 0.999
    assert (found.gaps, wildcards) == ([], set())


def test_a_number_is_checked_only_if_it_has_readings():
    logits = said("_please|hold|the|line|_")
    found, wildcards = align_with_wildcards(logits, "1984", LETTERS)
    assert (spans(found), wildcards) == ([(1, 21)], {0})
    found, wildcards = align_with_wildcards(logits, "1984", LETTERS, readings=READINGS)
    assert (unspoken(found), found.gaps, wildcards) == (["1984"], [(1, 21)], set())


@pytest.mark.parametrize(
    ("typed", "entry", "serves"),
    [
        ('("5"),', "5", True),
        ("5%", "5", False),
        ("$5.", "5", False),
        ("($5).", "$5", True),
        ("5TH", "5th", True),
        ("5th", "5TH", False),
        ("5e\u0301", "5é", True),
    ],
)
def test_the_words_that_an_entry_of_readings_serves(typed, entry, serves):
    _, wildcards = align_with_wildcards(said("five"), typed, LETTERS, readings={entry: ["five"]})
    assert wildcards == (set() if serves else {0})


@COSTS
def test_an_empty_reading_lets_a_word_be_silent(mismatch_cost):
    found = ctcx.align_words(
        said("so|um|we|go"),
        "so um we um go",
        LETTERS,
        readings={"um": ["um", ""]},
        mismatch_cost=mismatch_cost,
    )
    assert spans(found) == [(0, 2), (3, 5), (6, 8), (None, None), (9, 11)]


def test_numbers_alone_are_placed_by_their_readings_though_some_are_misheard():
    digits = ["zero", "one", "two", "thre_e", "four", "five", "six", "seven", "eight", "nine"]
    random = np.random.default_rng(0)
    numbers = [str(x) for x in random.integers(1, 1000, 400)]
    spoken = ["|".join(digits[int(x)] for x in number) for number in numbers]
    logits = said("|".join(spoken))
    misheard = np.flatnonzero(random.random(len(logits)) < 0.02)
    logits[misheard] = said(random.choice([*"|aeiou"], len(misheard)))

    def readings(number):
        return [" ".join(digits[int(x)].replace("_", "") for x in number)]

    found = ctcx.align_words(logits, numbers, LETTERS, readings=readings)
    ends = np.cumsum([len(x) + 1 for x in spoken]) - 1
    assert unspoken(found) == []
    assert np.abs([word.end for word in found.words] - ends).max() <= 1


@pytest.mark.parametrize(
    ("readings", "message"),
    [
        (["one"], "readings must be a dict.*got list"),
        ({"1": "one"}, "readings of '1' must be a list of strings; got 'one'"),
        (lambda word: [1], "readings of 'press' must be a list of strings"),
        ({1: ["one"]}, "keys of readings must be words as typed; got 1"),
        ({"1": ["1st"]}, "cannot spell '1st', which is a reading of '1'"),
    ],
)
def test_bad_readings_are_named(readings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ctcx.align_words(said("pres_s|one"), "press 1", LETTERS, readings=readings)

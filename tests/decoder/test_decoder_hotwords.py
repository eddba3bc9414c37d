"""Hotwords with the usual pruning. test_decoder_scores.py holds their scores to the definition."""

import random
import string

import pytest
from decoder_cases import LETTERS, model_at, spoken, unigrams

import ctcx

PLAIN = ctcx.Decoder(LETTERS)


def earned(text, hotwords):
    (best,) = PLAIN.decode(spoken(text), hotwords=hotwords)
    assert best.text == text
    return round(best.score - best.acoustic_score, 6)


@pytest.mark.parametrize(
    ("text", "hotwords", "reward"),
    [
        ("new york", ["new york"], 10),
        ("new new york and new york", ["new york"], 20),
        ("new york", ["new york", "york", "new"], 30),
        ("new york", ["New  York!", "new york", "", " \n"], 10),
        ("rock 'n roll o'clock", ["O\u2019Clock"], 10),
        ("left hand", ["left-hand"], 10),
        ("new york", {"york": 3, "new": -1}, 2),
        ("new york", iter(["york"]), 10),
        ("new york", None, 0),
        ("new", ["new york"], 0),
        ("york new", ["new york"], 0),
        ("new yorker", ["new york"], 0),
        ("renew york", ["new york"], 0),
    ],
)
def test_only_a_whole_match_earns(text, hotwords, reward):
    assert earned(text, hotwords) == reward


@pytest.mark.parametrize("place", [0, 2, 4])
def test_a_hotword_makes_up_for_as_much_as_its_weight(place):
    heard = list("kathy")
    heard[place] = {"x": 0, heard[place]: -9}
    for weight, wins in [(10, True), (8, False)]:
        (best,) = PLAIN.decode(spoken(heard), hotwords=["kathy"], hotword_weight=weight)
        assert (best.text == "kathy") == wins


def test_a_hotword_need_not_be_in_the_model(tmp_path):
    lm = model_at(tmp_path, unigrams({"call": -1, "cathy": -2, "lee": -2}))
    decoder = ctcx.Decoder(LETTERS, lm, unknown_word_cost=100)
    logits = spoken([*"call ", {"c": 0, "k": -3}, *"athy lee"])
    assert decoder.decode(logits)[0].text == "call cathy lee"
    assert decoder.decode(logits, hotwords=["kathy"])[0].text == "call kathy lee"
    assert decoder.decode(logits, hotwords=["kathy lee"])[0].text == "call kathy lee"
    assert decoder.decode(logits, hotwords=["kathy low"])[0].text == "call cathy lee"


def test_a_negative_weight_keeps_a_word_out():
    logits = spoken([{"d": 0, "b": -8}, *"arn"])
    assert PLAIN.decode(logits, hotwords={"darn": -10})[0].text == "barn"


def test_the_start_of_a_hotword_cannot_push_the_right_text_out():
    logits = spoken([{"c": 0, "k": -1, "q": -1}, *"at"])
    decoder = PLAIN.replace(beam_width=2)
    (best,) = decoder.decode(logits, hotwords=["kathy", "qatar"], hotword_weight=20)
    assert best.text == "cat"


def test_a_thousand_that_are_never_said_change_nothing(decoder, calls):
    rng = random.Random(0)
    hotwords = ["".join(rng.choices(string.ascii_lowercase, k=8)) for _ in range(1000)]
    batch, decoder = calls[1][:20], decoder.replace(class_margin=10)
    for (plain,), (boosted,) in zip(
        decoder.decode(batch), decoder.decode(batch, hotwords=hotwords), strict=True
    ):
        assert (boosted.text, boosted.score) == (plain.text, pytest.approx(plain.score, abs=0.01))


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"hotwords": "kathy"}, TypeError, "hotwords must be a list of strings; got str"),
        ({"hotwords": [("kathy", 3)]}, TypeError, "hotwords must hold strings; got tuple"),
        ({"hotwords": ["R2D2"]}, ValueError, "cannot spell the hotword 'R2D2'"),
        ({"hotwords": ["?!"]}, ValueError, r"cannot spell the hotword '\?!'"),
        ({"hotwords": {"a": 1, "A": 2}}, ValueError, "'A' has two weights"),
        ({"hotwords": {"a": "1"}}, TypeError, "a hotword's weight must be a number"),
        ({"hotword_weight": float("nan")}, ValueError, "hotword_weight must be from"),
    ],
)
def test_errors(keywords, error, message):
    with pytest.raises(error, match=message):
        PLAIN.decode(spoken("a"), **keywords)


@pytest.mark.parametrize(
    ("heard", "text"),
    [
        ([*"call", {"x": 0, " ": -8}, *"kathy"], "call kathy"),
        ([*"kathy", {"x": 0, " ": -8}, *"lee"], "kathy lee"),
        ([*"ka", {"x": 0, "<pad>": -8}, *"thy"], "kathy"),
        ([{"x": 0, "<pad>": -8}, *"kathy"], "kathy"),
        ([*"kathy", {"x": 0, "<pad>": -8}], "kathy"),
        ([{"c": 0, "k": -8}, *"athy and more"], "kathy and more"),
    ],
)
def test_a_hotword_reaches_unlikely_spaces_and_blanks(heard, text):
    assert PLAIN.decode(spoken(heard), hotwords=["kathy"])[0].text == text


@pytest.mark.parametrize("sign", ",-")
def test_a_hotword_may_begin_after_a_sign(sign):
    alphabet = ctcx.Alphabet(["<pad>", " ", sign, *"abcx"])
    for heard in ["x", {"c": 0, sign: -7}, *"ab"], ["x", sign, {"c": 0, "<pad>": -7}, *"ab"]:
        (best,) = ctcx.Decoder(alphabet).decode(spoken(heard, alphabet), hotwords=["ab"])
        assert best.text == f"x{sign}ab"


def test_an_unlikely_piece_may_end_a_hotword():
    alphabet = ctcx.Alphabet(["<pad>", "▁ka", "thy", "▁lee", "s"])
    logits = spoken(["▁ka", "thy", {"s": 0, "▁lee": -8}, "s"], alphabet)
    assert ctcx.Decoder(alphabet).decode(logits, hotwords=["kathy"])[0].text == "kathy lees"


def test_a_hotword_reaches_an_unlikely_blank_after_its_end(tmp_path):
    decoder = ctcx.Decoder(LETTERS, model_at(tmp_path, unigrams({"kathys": -1, "lee": -1})))
    logits = spoken([*"kathy", {"<pad>": 0, " ": -1}, {"s": 0, "<pad>": -6}, *" lee"])
    assert decoder.decode(logits, hotwords=["kathy"])[0].text == "kathy lee"


def test_hotwords_widen_the_search_only_for_themselves(tmp_path):
    decoder = ctcx.Decoder(LETTERS, model_at(tmp_path, unigrams({"cat": -1})), lm_weight=2)
    logits = spoken([*"ca", {"x": 0, "t": -7}])
    assert decoder.replace(class_margin=10).decode(logits)[0].text == "cat"
    assert decoder.decode(logits, hotwords=["kathy"]) == decoder.decode(logits)


def test_a_hotword_that_comes_to_nothing_leaves_a_text(tmp_path):
    """The model lifts the unlikely "k" above the "x", and the hotword then fails."""
    lm = model_at(tmp_path, unigrams({"kit": -1}))
    decoder = ctcx.Decoder(LETTERS, lm, lm_weight=2, beam_width=1, beam_margin=30)
    logits = spoken([{"x": 0, "k": -7}, *"it"])
    assert decoder.decode(logits, hotwords=["kathy"])[0].text == "xit"


def test_a_list_that_is_changed_in_place_counts_anew():
    phrases, weights = ["new"], {"new": 1}
    assert earned("new york", phrases) == 10
    phrases[0] = "old"
    assert earned("new york", phrases) == 0
    assert earned("new york", weights) == 1
    weights["new"] = 2
    assert earned("new york", weights) == 2

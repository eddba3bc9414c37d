"""A vocabulary with no model, and a closed one."""

import math
import pickle
import re

import numpy as np
import pytest
from decoder_cases import EXHAUSTIVE, LETTERS, added, every_text, recorded, spoken

import ctcx

DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "oh"]


def closed(alphabet, words, lm=None, **settings):
    return ctcx.Decoder(alphabet, lm, vocabulary=words, unknown_word_cost=math.inf, **settings)


@pytest.mark.parametrize(
    ("tokens", "words", "pattern"),
    [
        ([" ", "a", "b", ","], ["a", "abb", "ba"], "((a|abb|ba)( |$))*"),
        ([" ", "a", "'", ","], ["a'a", "a'", "a,"], "((a'a|a'|a,)( |$))*"),
        (["▁", "▁a", "b", "ab"], ["ab", "bab"], "((ab|bab)( |$))*"),
        (["a", "b", "c"], ["ab", "abc", "ca"], "(ab|abc|ca)*"),
        ([" ", *"中国人"], ["中国", "中国人", "人中"], "(中国|中国人|人中| )*"),
        (["Ġa", "Ã", "©", "a"], ["é", "aé"], "((é|aé)( |$))*"),
    ],
)
def test_it_finds_every_text_of_its_words_and_no_other(tokens, words, pattern):
    alphabet = ctcx.Alphabet(["<pad>", *tokens])
    logits = np.random.default_rng(0).normal(0, 4, (5, len(alphabet))).astype(np.float32)
    texts = every_text(logits, 0, lambda labels: [alphabet.decode(labels)])
    expected = {text: score for (text,), (score, _) in texts.items() if re.fullmatch(pattern, text)}
    found = closed(alphabet, words, **EXHAUSTIVE).decode(logits, top=10_000)
    assert len(expected) > 3
    assert {x.text: x.score for x in found} == pytest.approx(expected, abs=1e-5)
    assert closed(alphabet, words).decode(logits)[0].text == found[0].text


@pytest.mark.parametrize("name", ["calls", "pieces"])
@pytest.mark.parametrize("model", [None, "of the words", "of other words", "of letters"])
def test_real_speech_of_other_words(name, model):
    alphabet, batch, _ = recorded(name)
    texts = {
        "of the words": DIGITS,
        "of other words": ["press the pound key"],
        "of letters": [" ".join("the|quick|brown|fox|jumps|over|a|lazy|dog")],
    }
    lm = model and ctcx.NGramModel.estimate(texts[model], 2)
    found = closed(alphabet, DIGITS, lm).decode(batch[:8], hotwords=["pound"])
    read = [word for (best,) in found for word in best.text.lower().split()]
    assert len(read) >= 3
    assert set(read) <= set(DIGITS)


def test_a_prohibitive_cost_keeps_to_the_words_too(calls):
    alphabet, batch = calls
    lm = ctcx.NGramModel.estimate(DIGITS, 2)
    finite, infinite = (
        [
            best.text
            for (best,) in ctcx.Decoder(alphabet, lm, unknown_word_cost=x).decode(batch[:20])
        ]
        for x in (1000, math.inf)
    )
    assert finite == infinite
    assert {"ONE", "TWO"} <= set(" ".join(finite).split()) <= set(map(str.upper, DIGITS))


def test_a_class_far_below_the_best_is_read():
    logits = spoken(["o", {"m": 0, "n": -25}, "e", " ", "t", "w", "o"])
    assert closed(LETTERS, DIGITS).decode(logits)[0].text == "one two"


def test_a_stream_shows_only_whole_words_and_ends_as_one_call_does(calls):
    alphabet, batch = calls
    decoder = closed(alphabet, DIGITS)
    stream = decoder.stream(top=3)
    for chunk in np.array_split(batch[0], 30):
        assert set(stream.push(chunk).text.lower().split()) <= set(DIGITS)
    assert stream.finish() == decoder.decode(batch[0], top=3)


@pytest.mark.parametrize("heard", ["cat", "sev", "one x"])
@pytest.mark.parametrize("width", [1, 100])
def test_frames_that_rule_out_every_text(heard, width):
    decoder, logits = closed(LETTERS, DIGITS, beam_width=width), spoken(heard)
    assert math.isfinite(decoder.decode(logits)[0].score)
    logits[logits < 0] = -np.inf
    nothing = ctcx.Hypothesis("", [], [], -math.inf, -math.inf)
    assert decoder.decode(logits) == [nothing]
    stream = decoder.stream()
    assert stream.push(logits) == stream.push(logits) == stream.finish()[0] == nothing


def test_a_word_that_the_model_lacks_counts_as_unk_and_pays_nothing_more():
    lm = ctcx.NGramModel.estimate(["one two", "cat"], 2)
    decoder = closed(LETTERS, ["one", "zed"], lm, lm_weight=1 / math.log(10), word_bonus=2)
    (best,) = decoder.decode(spoken(["o", "n", "e", " ", *"zed"]))
    assert (best.text, added(best)) == ("one zed", pytest.approx(lm.score("one zed") + 4))
    assert decoder.replace(lm_weight=0).decode(spoken("cat"))[0].text == ""


def test_words_as_people_bring_them():
    words = (x for x in ["Café\n", "NEW YORK\r\n", "St.", "\n", "<unk>", "R2D2"])
    with pytest.warns(UserWarning, match="r2d2"):
        decoder = pickle.loads(pickle.dumps(closed(LETTERS, words)))
    assert decoder.decode(spoken("st cafe new york"))[0].text == "st cafe new york"
    assert decoder.decode(spoken("unk"))[0].text == ""


def test_case_counts_where_the_alphabet_has_both():
    alphabet = ctcx.Alphabet(["<pad>", " ", *"osOS"])
    logits = spoken(["S", {"o": 0, "O": -8}, "S"], alphabet)
    assert closed(alphabet, ["SOS"]).decode(logits)[0].text == "SOS"


def test_with_no_model_other_words_pay_until_it_is_closed():
    decoder = ctcx.Decoder(LETTERS, vocabulary=["POUND"])
    (near,), (far,) = decoder.decode([spoken([{"h": 0, "p": x}, *"ound"]) for x in (-2, -9)])
    assert (near.text, added(near), far.text, added(far)) == ("pound", 0, "hound", -5)
    logits = spoken([{"h": 0, "p": -9}, *"ound"])
    assert decoder.replace(unknown_word_cost=math.inf).decode(logits)[0].text == "pound"


@pytest.mark.parametrize("words", [[], ["да", "42"]])
@pytest.mark.parametrize("cost", [10, math.inf])
def test_a_vocabulary_that_cannot_be_read(words, cost):
    with pytest.raises(ValueError, match=r"the alphabet can spell no.* of the vocabulary"):
        ctcx.Decoder(LETTERS, vocabulary=words, unknown_word_cost=cost)

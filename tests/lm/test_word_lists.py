"""A decoder's vocabulary and context, as people type them."""

import math

import numpy as np
import pytest

import ctcx

ALPHABET = ctcx.Alphabet(["<pad>", "|", *"abcdefghijklmnopqrstuvwxyz'"])
TEXT = "one cafe isn't far"
LOGITS = 8 * np.eye(len(ALPHABET))[ALPHABET.encode(TEXT)]
LM = ctcx.NGramModel.estimate([TEXT, "far one", "one-way cafe"], 2)


@pytest.mark.parametrize("cost", [10, math.inf])
@pytest.mark.parametrize("lm", [None, LM], ids=["alone", "with a model"])
@pytest.mark.parametrize(
    "typed",
    [
        ["\ufeffone\r\n", "cafe\r\n", "isn't\r\n", "far"],
        ["One,", "Café", "isn\u2019t", "far."],
        ["one-cafe", "isn't far"],
    ],
    ids=["a Windows file", "accents and punctuation", "phrases"],
)
def test_a_vocabulary_is_reduced_to_the_alphabet(typed, lm, cost):
    def decoded(words):
        decoder = ctcx.Decoder(ALPHABET, lm, vocabulary=words, unknown_word_cost=cost)
        return decoder.decode(LOGITS)

    assert decoded(typed) == decoded(TEXT.split())
    assert decoded(typed)[0].text == TEXT


def test_a_letter_that_only_a_change_of_case_brings_into_the_alphabet():
    alphabet = ctcx.Alphabet(["<pad>", "|", *"IKL"])
    lm = ctcx.NGramModel.estimate(["ILIK"], 2)
    logits = 8 * np.eye(len(alphabet))[alphabet.encode("ILIK")]
    decoder = ctcx.Decoder(alphabet, lm, vocabulary=["\u0131l\u0131k"])
    assert decoder.decode(logits)[0] == ctcx.Decoder(alphabet, lm).decode(logits)[0]


def test_a_word_of_the_model_does_not_bring_its_parts_in():
    def score(*words):
        return ctcx.Decoder(ALPHABET, LM, vocabulary=words).decode(LOGITS)[0].score

    assert score("cafe", "one-way") == score("cafe") < score("cafe", "one")


@pytest.mark.parametrize("cost", [10, math.inf])
@pytest.mark.parametrize("text", ["hi, oh!", "今天 好"])
def test_the_model_scores_the_parts_of_a_word_that_it_lacks(text, cost):
    alphabet = ctcx.Alphabet(["<pad>", " ", *"hio,!今天好"])
    lm = ctcx.NGramModel.estimate([text], 2, alphabet=alphabet)
    logits = 30 * np.eye(len(alphabet))[alphabet.encode(text)]
    decoder = ctcx.Decoder(alphabet, lm, vocabulary=text.split(), unknown_word_cost=cost)
    (best,), (expected,) = decoder.decode(logits), ctcx.Decoder(alphabet, lm).decode(logits)
    assert (best.text, best.score) == (text, pytest.approx(expected.score))


def test_a_closed_vocabulary_warns_of_words_that_it_can_never_read():
    with pytest.warns(UserWarning, match="cannot spell 2 of the vocabulary's words, such as '1'"):
        ctcx.Decoder(ALPHABET, vocabulary=["Café", "1", "R2D2", "-"], unknown_word_cost=math.inf)


def test_a_context_may_be_a_list_of_earlier_texts():
    decoder, logits = ctcx.Decoder(ALPHABET, LM), LOGITS[-3:]
    expected = decoder.decode(logits, context="one cafe isn't")
    assert decoder.decode(logits, context=["one", "cafe isn't", ""]) == expected
    assert decoder.decode(logits)[0].score < expected[0].score

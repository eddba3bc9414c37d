"""Logits and settings as users bring them."""

import math

import numpy as np
import pytest
from decoder_cases import LETTERS, log_softmax, model_at, spoken, unigrams

import ctcx

DECODER = ctcx.Decoder(LETTERS)
CAT, GO = spoken([{"c": 0, "b": -1}, *"at"]), spoken("go")
PADDED = np.stack([CAT, np.vstack([GO, np.full((2, len(LETTERS)), np.nan, np.float32)])])


@pytest.mark.parametrize(
    "form",
    [
        lambda x: x.astype(np.float64),
        lambda x: x.astype(np.float16),
        lambda x: x.astype(">f4"),
        np.asfortranarray,
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: np.broadcast_to(x, x.shape),
        lambda x: x + 1024,
        lambda x: np.where(x < -30, -np.inf, x),
        lambda x: np.where(x < -30, np.finfo(np.float64).min, x.astype(np.float64)),
    ],
)
def test_other_forms_of_the_same_logits(form):
    logits = np.where(CAT < -30, -200, CAT)  # a probability of 0 in float32, which exp(-40) is not
    assert DECODER.decode(form(logits), top=2) == DECODER.decode(logits, top=2)


@pytest.mark.parametrize(
    "lengths", [[6, 4], np.uint8([6, 4]), np.array([[6], [4]]), (np.int64(6), np.array(4))]
)
def test_a_batch_reads_no_padding(lengths):
    expected = [DECODER.decode(CAT), DECODER.decode(GO)]
    assert DECODER.decode(PADDED, lengths) == expected
    assert DECODER.decode(PADDED.swapaxes(0, 1), lengths, time_major=True) == expected
    assert DECODER.decode(list(PADDED), lengths) == expected
    assert DECODER.decode([CAT, GO]) == expected
    assert DECODER.decode(PADDED[1], 4) == expected[1]


def test_torch_tensors_within_a_graph():
    torch = pytest.importorskip("torch")
    logits = torch.from_numpy(PADDED).bfloat16().requires_grad_()
    assert DECODER.decode(logits, torch.tensor([6, 4])) == DECODER.decode([CAT, GO])


def test_no_frames_and_no_sequences(tmp_path):
    assert DECODER.decode(CAT[:0], top=3) == [ctcx.Hypothesis("", [], [], 0, 0)]
    assert DECODER.decode(PADDED[:0], []) == DECODER.decode([]) == []
    (best,) = ctcx.Decoder(LETTERS, model_at(tmp_path, unigrams({"a": -1}))).decode(CAT[:0])
    assert best.score == pytest.approx(-0.5 * math.log(10))


def test_extreme_scores_and_settings_still_give_numbers(tmp_path):
    rng, lm = np.random.default_rng(0), model_at(tmp_path, unigrams({"a": -1, "ab": -2}))
    alphabet = ctcx.Alphabet(["<pad>", "|", "a", "b", "<s>"])
    decoder = ctcx.Decoder(alphabet, lm)
    for _ in range(300):
        logits = rng.choice(np.float32([0, 0, -1, -5, -np.inf, 3e38, -3e38]), (12, 5))
        logits[range(12), rng.integers(5, size=12)] = -2
        weight, bonus, cost, hot = rng.choice([0, 1, -1e6, 1e6], 4)
        beam_margin, class_margin, top_margin = rng.choice([0, 3, math.inf], 3)
        width = rng.integers(1, 6)
        found = decoder.replace(
            lm_weight=abs(weight),
            word_bonus=bonus,
            unknown_word_cost=cost,
            beam_width=width,
            beam_margin=beam_margin,
            class_margin=class_margin,
        ).decode(
            logits,
            top=rng.integers(1, width + 1),
            top_margin=top_margin,
            hotwords=["ba", "a a"],
            hotword_weight=hot,
        )
        assert found
        assert all(math.isfinite(x.score) and x.acoustic_score < 1e-6 for x in found)
        assert all(0 <= word.confidence <= 1 for x in found for word in x.words)


@pytest.mark.parametrize(
    ("arguments", "keywords", "error", "message"),
    [
        ((PADDED,), {}, ValueError, "logits of sequence 1 must be numbers; got nan in frame 4"),
        ((CAT + np.inf,), {}, ValueError, "logits must be numbers; got inf in frame 0"),
        ((CAT - np.inf,), {}, ValueError, "-inf for every class"),
        ((CAT[:, 1:],), {}, ValueError, "the alphabet's 29 classes; got 28"),
        ((np.exp(log_softmax(CAT)),), {}, ValueError, "got probabilities"),
        ((CAT[0],), {}, ValueError, r"shape \[T, V\] or \[B, T, V\]; got \[29\]"),
        ((CAT.astype(int),), {}, TypeError, "logits"),
        ((CAT.tolist(),), {}, TypeError, "logits"),
        ((PADDED, [6, 7]), {}, ValueError, "from 0 to 6, .* got 7 for sequence 1"),
        ((PADDED, [-1, 4]), {}, ValueError, "got -1 for sequence 0"),
        ((PADDED, [1.0, 0.5]), {}, TypeError, "input_lengths must be integers"),
        ((PADDED, [6]), {}, ValueError, r"input_lengths must have shape \[2\]"),
        ((CAT,), {"top": 0}, ValueError, "top must be from 1"),
        ((CAT,), {"top": 101}, ValueError, "top must be at most beam_width, which is 100"),
        ((CAT,), {"context": 3}, TypeError, "context must be"),
    ],
)
def test_bad_input(arguments, keywords, error, message):
    with pytest.raises(error, match=message):
        DECODER.decode(*arguments, **keywords)


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"lm_weight": -1}, ValueError, "lm_weight must be from 0"),
        ({"word_bonus": math.inf}, ValueError, "word_bonus must be from"),
        ({"unknown_word_cost": None}, TypeError, "unknown_word_cost must be a number"),
        ({"unknown_word_cost": -math.inf}, ValueError, "unknown_word_cost must be from"),
        ({"unknown_word_cost": math.inf}, ValueError, "so it needs vocabulary"),
        ({"beam_width": 2**40}, ValueError, "beam_width must be from 1 to 1048576"),
        ({"beam_width": 10.0}, TypeError, "beam_width must be an integer"),
        ({"beam_margin": -10}, ValueError, "beam_margin must be from 0"),
        ({"class_margin": math.nan}, ValueError, "class_margin must be from 0"),
        ({"alpha": 1}, TypeError, "alpha"),
    ],
)
def test_bad_settings(keywords, error, message):
    for make in (lambda: ctcx.Decoder(LETTERS, **keywords), lambda: DECODER.replace(**keywords)):
        with pytest.raises(error, match=message):
            make()


def test_parts_that_do_not_fit(tmp_path):
    with pytest.raises(TypeError, match=r"alphabet must be a ctcx\.Alphabet"):
        ctcx.Decoder(LETTERS.tokens)
    with pytest.raises(TypeError, match=r"lm must be a ctcx.NGramModel\(path\)"):
        ctcx.Decoder(LETTERS, "model.arpa")
    with pytest.raises(ValueError, match=r"can spell none of the words .* \['да'\]"):
        ctcx.Decoder(LETTERS, model_at(tmp_path, unigrams({"да": -1})))
    with pytest.raises(ValueError, match="vocabulary has no word"):
        ctcx.Decoder(LETTERS, model_at(tmp_path, unigrams({"a": -1})), vocabulary=["b"])

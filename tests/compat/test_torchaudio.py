"""The drop-ins for torchaudio's forced alignment."""

import dataclasses
import json
import math
from pathlib import Path

import pytest

import ctcx
import oracle
from compat.torch_cases import described, tensors, torch
from ctcx.compat.torchaudio import TokenSpan, forced_align, merge_tokens

# torchaudio's usual build needs a torch with CUDA, so its outputs are recorded.
RECORDED = Path(__file__).parents[1] / "data" / "torchaudio.jsonl"
SIGNATURES, *CASES = map(json.loads, RECORDED.read_text().splitlines())


def batch(seed, blank=0, dtype=torch.float32, size=1):
    logits, *targets = tensors(seed, blank, dtype, size)
    return logits.log_softmax(-1), *targets


@pytest.mark.parametrize("function", [forced_align, merge_tokens])
def test_the_parameters_are_the_originals(function):
    assert repr(described(function)) == SIGNATURES[function.__name__]


@pytest.mark.parametrize("case", CASES)
def test_against_the_original(case):
    def tensor(name):
        values, dtype = case[name]
        return torch.tensor(values, dtype=getattr(torch, dtype))

    lengths = [None if x is None else torch.tensor([x]) for x in case["lengths"]]
    path, scores = forced_align(tensor("log_probs"), tensor("targets"), *lengths, case["blank"])
    torch.testing.assert_close((path, scores), (tensor("path"), tensor("scores")), rtol=0, atol=0)
    spans = merge_tokens(path[0], scores[0], case["blank"])
    for span, expected in zip(spans, case["spans"], strict=True):
        assert dataclasses.asdict(span) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("labels", [[1, 2], [3, 3], [2, 1, 2], []])
def test_the_path_is_the_best_of_all(labels):
    log_probs = batch(len(labels))[0][:, :5, :4]  # not normalised, and to be used as given
    paths, totals = oracle.paths(log_probs[0].double().numpy(), labels)
    path, scores = forced_align(log_probs, torch.tensor([labels], dtype=torch.int64))
    assert path[0].tolist() == paths[totals.argmax()].tolist()
    assert torch.equal(scores, log_probs.gather(2, path[..., None])[..., 0])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("label_type", [torch.int32, torch.int64])
def test_results_have_the_types_of_the_inputs(label_type, dtype):
    log_probs, targets, *_ = batch(1, dtype=dtype)
    path, scores = forced_align(log_probs, targets.to(label_type))
    assert (path.dtype, scores.dtype) == (label_type, dtype)
    assert path.shape == scores.shape == log_probs.shape[:2]


@pytest.mark.parametrize("blank", [0, 5])
def test_a_ragged_batch_with_a_sequence_that_cannot_be_aligned(blank):
    log_probs, targets, input_lengths, target_lengths = arguments = batch(2, blank, size=6)
    input_lengths[0] = 2
    path, scores = forced_align(*arguments, blank)
    expected = oracle.alignment(*(x.numpy() for x in arguments), blank, normalize=False)
    assert (path.tolist(), scores.tolist()) == (expected[0].tolist(), expected[1].tolist())
    assert merge_tokens(path[0], scores[0], blank) == []
    for b in range(1, len(log_probs)):
        spans = merge_tokens(path[b], scores[b], blank)
        count = target_lengths[b]
        assert [(x.token, x.start, x.end) for x in spans] == list(
            zip(targets[b, :count].tolist(), expected[3][b], expected[4][b], strict=False)
        )


def refusal(*arguments):
    """The message of an error that torchaudio's handlers and ctcx's both catch."""
    with pytest.raises(RuntimeError) as caught:
        forced_align(*arguments)
    assert isinstance(caught.value, ValueError)
    return str(caught.value)


def test_one_sequence_that_cannot_be_aligned_raises():
    lengths = torch.tensor([3]), torch.tensor([3])
    assert refusal(torch.zeros(1, 9, 3), torch.tensor([[1, 1, 2, 2]]), *lengths) == (
        "targets length is too long for CTC. "
        "Found log_probs length: 3, targets length: 3, and number of repeats: 1"
    )
    masked = torch.zeros(1, 9, 3).index_fill(2, torch.tensor(1), -torch.inf)
    assert "scores of -inf" in refusal(masked, torch.tensor([[1]]))
    assert "is the blank" in refusal(masked, torch.tensor([[0]]))


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_one_sequence_with_nan_raises(value):
    log_probs, targets = torch.zeros(1, 5, 3), torch.tensor([[1]])
    log_probs[0, 3, 2] = value
    assert "no NaN or +inf; frame 3 has" in refusal(log_probs, targets)
    assert forced_align(log_probs, targets, torch.tensor([3]))[0].tolist() == [[1, 0, 0, -1, -1]]


def test_the_default_device_takes_no_targets():
    log_probs, targets = torch.zeros(1, 2, 3), torch.tensor([[1, 2]])
    with torch.device("meta"):
        assert forced_align(log_probs, targets)[0].tolist() == [[1, 2]]


@pytest.mark.parametrize("targets", [[0, 1], [1, 0], [1, 3], [1, -1]])
def test_a_bad_target_is_refused(targets):
    with pytest.raises(ValueError, match=r"sequence 0, position \d has the value"):
        forced_align(torch.zeros(1, 4, 3), torch.tensor([targets]))


def test_spans():
    tokens = torch.tensor([2, 2, 0, 2, 1, 1, 1, 0, -1])
    spans = merge_tokens(tokens, torch.arange(9.0))
    assert spans == [TokenSpan(2, 0, 2, 0.5), TokenSpan(2, 3, 4, 3), TokenSpan(1, 4, 7, 5)]
    assert [len(span) for span in spans] == [2, 1, 3]
    assert [span.token for span in merge_tokens(tokens, torch.zeros(9), blank=2)] == [0, 1, 0]
    assert merge_tokens(tokens[:0], torch.zeros(0)) == []


def test_wrong_shapes_are_refused():
    with pytest.raises(ValueError, match=r"log_probs must have shape \[B, T, V\]; got \[4, 3\]"):
        forced_align(torch.zeros(4, 3), torch.tensor([1]))
    with pytest.raises(ValueError, match=r"targets must have shape \[B, L\]; got \[1\]"):
        forced_align(torch.zeros(1, 4, 3), torch.tensor([1]))
    with pytest.raises(ValueError, match=r"must both have shape \[T\]; got \[1, 2\] and \[1, 2\]"):
        merge_tokens(torch.tensor([[1, 2]]), torch.zeros(1, 2))


def test_merge_tokens_cannot_count_a_blank_from_the_end():
    with pytest.raises(ValueError, match="blank must not be negative"):
        merge_tokens(torch.tensor([1, 4]), torch.zeros(2), blank=-1)


def test_the_settings_that_stand_in_for_ctc_decoder(tmp_path):
    """The module's table, for ctc_decoder(lexicon, tokens, lm, lm_weight=2, word_score=0)."""
    arpa = "\\data\\\nngram 1=4\n\\1-grams:\n-99 <s>\n-1 </s>\n-1 hi\n-2 ho\n\\end\\\n"
    (tmp_path / "lm.arpa").write_text(arpa, "utf-8")
    decoder = ctcx.Decoder(
        ctcx.Alphabet(["-", "|", "h", "i", "o"], blank=0),
        ctcx.NGramModel(tmp_path / "lm.arpa"),
        vocabulary=["hi", "ho"],
        unknown_word_cost=math.inf,
        lm_weight=2 / math.log(10),
        word_bonus=0,
    )
    ((best,),) = decoder.decode(20 * torch.eye(5)[None, [2, 3, 1, 0, 2, 4]], torch.tensor([6]))
    assert best.text == "hi ho"
    assert best.score == pytest.approx(2 * (-1 - 2 - 1), abs=1e-4)  # lm_weight times log10 P

"""Holds the functions of docs/recipes.md to the oracle."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import oracle
from cases import random_batch
from test_docs import PAGES

torch = pytest.importorskip("torch")

LOGITS, LABELS, INPUT_LENGTHS, LABEL_LENGTHS = BATCH = random_batch(4, 12, 5, 3)
LISTS = [row[:length].tolist() for row, length in zip(LABELS, LABEL_LENGTHS, strict=True)]
LENGTHS = torch.tensor(INPUT_LENGTHS)


@pytest.fixture(scope="module")
def recipes():
    names = {}
    with torch.random.fork_rng():
        exec(PAGES["docs/recipes.md"], names)
    return SimpleNamespace(**names)


def leaf(values):
    return torch.tensor(values, requires_grad=True)


def test_intermediate_ctc(recipes):
    rng = np.random.default_rng(1)
    layers, weight = rng.standard_normal((3, 4, 12, 7)), rng.standard_normal((7, 5))
    hidden = leaf(layers)
    loss = recipes.intermediate_ctc(lambda x: x @ torch.tensor(weight), hidden, LISTS, LENGTHS)
    loss.backward()

    truths = [oracle.truth(layer @ weight, *BATCH[1:]) for layer in layers]
    shares = np.array([0.15, 0.15, 0.7])
    assert_allclose(loss.item(), shares @ [truth.loss.mean() for truth in truths])
    for gradient, share, truth in zip(hidden.grad, shares, truths, strict=True):
        assert_allclose(gradient, share / 4 * truth.gradient @ weight.T, atol=1e-10)


def test_label_priors(recipes):
    logits = leaf(LOGITS)
    totals = recipes.class_totals(logits, LENGTHS)
    loss = recipes.loss_with_priors(logits, LISTS, LENGTHS, totals)
    loss.backward()

    log_probabilities = oracle.log_softmax(LOGITS.astype(np.float64))
    softmax, counts = np.exp(log_probabilities), np.arange(12) < INPUT_LENGTHS[:, None]
    assert not counts.all()
    scores = log_probabilities - 0.3 * np.log(softmax[counts].mean(0))
    truth = oracle.truth(scores, *BATCH[1:], normalize=False)
    assert_allclose(loss.item(), truth.loss.mean(), rtol=1e-6)
    assert_allclose(logits.grad, (counts[..., None] * softmax + truth.gradient) / 4, atol=1e-6)


def test_a_prior_of_zero_leaves_the_loss_finite(recipes):
    totals = torch.tensor([9.0, 1, 0, 0, 0])
    assert recipes.loss_with_priors(leaf(LOGITS), LISTS, LENGTHS, totals).isfinite()


def test_bad_samples_leave_the_mean_and_the_gradient(recipes):
    logits = leaf(LOGITS)
    loss = recipes.mean_of_good_samples(logits, [LISTS[0], [1] * 7, [99], LISTS[3]], LENGTHS)
    loss.backward()

    truth = oracle.truth(*BATCH)
    shares = np.array([0.5, 0, 0, 0.5])
    assert_allclose(loss.item(), shares @ truth.loss, rtol=1e-6)
    assert_allclose(logits.grad, shares[:, None, None] * truth.gradient, atol=1e-6)


def test_only_bad_samples_give_zero_and_nan_logits_still_show(recipes):
    logits = leaf(LOGITS)
    loss = recipes.mean_of_good_samples(logits, [[99]] * 4, LENGTHS)
    loss.backward()
    assert loss == 0
    assert not logits.grad.any()
    assert recipes.mean_of_good_samples(logits * torch.nan, LISTS, LENGTHS).isnan()


def test_n_best_scores(recipes):
    scores = oracle.log_softmax(recipes.logits.double().numpy())
    expected = [oracle.by_enumeration(scores, labels, 0)[0] for labels in recipes.hypotheses]
    assert expected[-1] == -np.inf
    assert_allclose(recipes.scores, expected, rtol=1e-6)
    assert recipes.best == recipes.hypotheses[np.argmax(expected)]


def test_an_n_best_list_takes_less_memory_than_one_copy_of_the_logits(recipes):
    logits, hypotheses = torch.zeros(100, 2000), [[1, 2, v] for v in range(1, 51)]
    with torch.profiler.profile(profile_memory=True) as profile:
        recipes.log_probabilities(logits, hypotheses)
    allocated = sum(max(event.self_cpu_memory_usage, 0) for event in profile.events())
    assert 0 < allocated < logits.nbytes

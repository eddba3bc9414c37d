"""On the CPU, the eager loss may make its gradient in the forward pass. No result may show it."""

import weakref

import pytest
import torch
from torch.utils.checkpoint import checkpoint

import ctcx
from ctcx import _core
from ctcx.frontends.torch._early_gradient import FORECAST
from torch_frontend.references import assert_same, make_batch, total


@pytest.fixture
def calls(monkeypatch):
    """The names of the operations that the core has run."""
    names, run = [], _core.run
    monkeypatch.setattr(_core, "run", lambda *x: names.append(x[0]) or run(*x))
    return names


def gradient_for(weight, batch, reduction="sum"):
    loss = ctcx.ctc_loss(*batch, reduction=reduction)
    return torch.autograd.grad(loss, batch[0], torch.full_like(loss, weight))[0]


@pytest.mark.parametrize("reduction", ["none", "sum", "mean_volume", "mean_length_normalized"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_a_steady_weight_takes_one_call_and_gives_the_same_bits(calls, reduction, dtype):
    batch = make_batch(classes=50, dtype=dtype)
    wrongly_foreseen = gradient_for(0.3, batch, reduction)
    not_foreseen = gradient_for(0.3, batch, reduction)
    calls.clear()
    foreseen = gradient_for(0.3, batch, reduction)
    assert len(calls) == 1
    assert_same([wrongly_foreseen, not_foreseen], [foreseen, foreseen])


def test_a_weight_of_one_is_foreseen_from_the_start(calls):
    total(*make_batch()).backward()
    assert calls == ["reduced_forward_and_gradient"]


def test_the_early_gradient_is_handed_over_without_a_copy():
    batch = make_batch()
    loss = total(*batch)
    address = loss.grad_fn.early.gradient.data_ptr()
    loss.backward()
    assert batch[0].grad.data_ptr() == address


def test_a_weight_that_varies_wastes_only_the_first_gradient(calls):
    for weight in 2, 3, 2, 3:
        gradient_for(weight, make_batch())
    assert calls.count("reduced_forward_and_gradient") == 1


def test_so_does_a_loop_with_no_backward_pass(calls):
    for _ in range(3):
        total(*make_batch())
    assert calls == ["reduced_forward_and_gradient", "reduced_forward", "reduced_forward"]


def test_weights_that_differ_within_the_batch_are_each_applied():
    batch, weights = make_batch(), torch.tensor([1.0, 2, 1])
    (gradient,) = torch.autograd.grad(ctcx.ctc_loss(*batch), batch[0], weights)
    assert_same(gradient, weights[:, None, None] * gradient_for(1, batch))
    assert FORECAST.take() is None


def test_a_second_backward_pass_does_not_see_changes_to_the_first_gradient():
    batch = make_batch()
    loss = total(*batch)
    for _ in range(3):
        loss.backward(retain_graph=True)
    once = gradient_for(1, batch)
    assert_same(batch[0].grad, once + once + once)


def test_a_change_to_the_logits_still_raises():
    logits, *targets = make_batch()
    scaled = 2 * logits
    loss = total(scaled, *targets)
    scaled.mul_(2)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


@pytest.mark.parametrize("create_graph", [False, True])
def test_a_loss_that_is_kept_holds_no_gradient_after_its_backward_pass(create_graph):
    batch = make_batch()
    loss = total(*batch)
    early = weakref.ref(loss.grad_fn.early.gradient)
    torch.autograd.grad(loss, batch[0], create_graph=create_graph)
    assert early() is None


def test_checkpointing_makes_no_gradient_early(calls):
    for _ in range(2):
        checkpoint(total, *make_batch(), use_reentrant=False).backward()
    assert set(calls) == {"reduced_forward", "reduced_gradient"}


def test_a_weight_of_float64_may_be_too_large_for_the_next_loss():
    expected = gradient_for(1, make_batch())
    for _ in range(2):
        gradient_for(1e60, make_batch(dtype=torch.float64))
    assert_same(gradient_for(1, make_batch()), expected)

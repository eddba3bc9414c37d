import pytest
import torch

import ctcx
from ctcx import _core
from ctcx.frontends.torch._early_gradient import FORECAST
from torch_frontend.references import as_buffer, make_batch


@pytest.fixture
def addresses(monkeypatch):
    """For each operation that ran, the addresses of the core's first input and first result."""
    seen, run = {}, _core.run

    def spy(name, inputs, outputs, *rest):
        inputs, outputs = ([as_buffer(x) for x in side] for side in (inputs, outputs))
        seen[name] = inputs[0].address, outputs[0].address
        run(name, inputs, outputs, *rest)

    monkeypatch.setattr(_core, "run", spy)
    return seen


LAYOUTS = {
    "contiguous": lambda x: x,
    "transposed": lambda x: x.transpose(0, 1).contiguous().transpose(0, 1),
    "sliced": lambda x: x.repeat(1, 2, 2)[:, 1::2, 3:9],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("compiled", [False, True])
def test_the_core_works_in_torchs_memory(addresses, device, layout, dtype, compiled):
    logits, *targets = make_batch(dtype=dtype, device=device)
    logits = LAYOUTS[layout](logits.detach()).requires_grad_()
    function = torch.compile(ctcx.ctc_loss, backend="aot_eager", disable=not compiled)
    FORECAST.take()  # so that no gradient is made early
    losses = function(logits, *targets)
    losses.sum().backward()
    assert addresses["forward"] == (logits.data_ptr(), losses.data_ptr())
    assert addresses["gradient"] == (logits.data_ptr(), logits.grad.data_ptr())


def test_the_gradient_may_replace_the_logits(addresses, batch):
    logits = batch[0].detach()
    expected = ctcx.ctc_loss_and_grad(logits, *batch[1:])[1]
    losses, gradient = ctcx.ctc_loss_and_grad(logits, *batch[1:], out=logits)
    assert gradient is logits
    assert torch.equal(logits, expected)
    assert addresses["losses_and_gradient"] == (logits.data_ptr(), losses.data_ptr())


def test_nothing_is_saved_where_no_gradient_is_wanted(addresses, batch):
    torch.vmap(ctcx.ctc_loss)(batch[0].detach(), *batch[1:])
    with torch.no_grad():
        ctcx.ctc_loss(*batch)
    assert list(addresses) == ["loss"]


def test_the_forward_phase_runs_once_under_vmap(addresses, batch):
    losses = torch.vmap(ctcx.ctc_loss)(*batch)
    assert list(addresses) == ["forward"]
    addresses.clear()
    losses.sum().backward()
    assert list(addresses) == ["gradient"]

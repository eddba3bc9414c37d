import pytest
import torch
from torch.autograd import forward_ad

import ctcx
from ctcx import _core
from ctcx.frontends.torch._early_gradient import FORECAST
from torch_frontend.references import make_batch, total


@pytest.fixture
def small(device):
    return make_batch(2, 5, 4, 2, torch.float64, device)


@pytest.fixture
def squares(small):
    """A function whose upstream weights depend on the logits too."""
    return lambda logits: ctcx.ctc_loss(logits, *small[1:]).square().sum()


def by_differences(function, logits, direction, step=1e-5):
    gradient = torch.func.grad(function)
    return (gradient(logits + step * direction) - gradient(logits - step * direction)) / (2 * step)


def assert_near(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    "options",
    [{}, {"normalize": False}, {"time_major": True}, {"reduction": "mean_volume"}],
    ids=str,
)
def test_gradgradcheck(small, options):
    logits, *targets = small
    logits = logits.transpose(0, 1) if "time_major" in options else logits
    assert torch.autograd.gradgradcheck(
        lambda x: ctcx.ctc_loss(x, *targets, **options), logits, check_batched_grad=True
    )


def test_every_route_gives_the_hessian_product(small, squares):
    logits, direction = small[0].detach(), small[0].detach().flip(1).cos()
    expected = by_differences(squares, logits, direction)

    def slope(x):
        return (torch.func.grad(squares)(x) * direction).sum()

    assert_near(torch.autograd.functional.vhp(squares, logits, direction)[1], expected)
    assert_near(torch.autograd.functional.hvp(squares, logits, direction)[1], expected)
    assert_near(torch.func.grad(slope)(logits), expected)
    compiled = torch.compile(torch.func.grad(slope), fullgraph=True, backend="aot_eager")
    assert_near(compiled(logits), expected)
    hessian = torch.func.jacrev(torch.func.jacrev(squares))(logits)
    assert_near(torch.tensordot(hessian, direction, 3), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
def test_narrow_types(small, dtype):
    logits, direction = small[0].detach().to(dtype), small[0].detach().cos().to(dtype)

    def product(x, v):
        return torch.autograd.functional.vhp(lambda x: total(x, *small[1:]), x, v)[1]

    expected = product(logits.double(), direction.double()).to(dtype)
    torch.testing.assert_close(product(logits, direction), expected)


def test_a_first_derivative_keeps_no_more_than_it_needs(batch):
    kept = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: kept.append(x) or x, lambda x: x):
        (gradient,) = torch.autograd.grad(total(*batch), batch[0])
    assert len(kept) == 2  # the logits, and the forward phase's result
    assert gradient.grad_fn is None


def test_memory_is_planned_for_the_labels_and_not_for_the_frames(small, monkeypatch):
    bounds, run = {}, _core.run
    monkeypatch.setattr(_core, "run", lambda *x: bounds.update({x[0]: x[3].label_bound}) or run(*x))
    FORECAST.take()  # so that no gradient is made early
    for route, forward in ((total, "reduced_forward"), (torch.vmap(total), "forward")):
        bounds.clear()
        function = lambda x, route=route: route(x, *small[1:]).sum()  # noqa: E731
        torch.autograd.functional.vhp(function, small[0], small[0])
        assert bounds == {forward: -1, "gradient": 2, "curvature": 2}


def test_a_third_derivative_raises(small, squares):
    (first,) = torch.autograd.grad(squares(small[0]), small[0], create_graph=True)
    (second,) = torch.autograd.grad(first[0, 0, 0], small[0], create_graph=True)
    with pytest.raises(NotImplementedError, match="no third"):
        second[0, 0, 0].backward()
    grad = torch.func.grad
    with pytest.raises(NotImplementedError, match="no third"):
        grad(grad(grad(lambda scale: squares(scale * small[0]))))(small[0].new_ones(()))


def test_forward_mode_raises(small, squares):
    logits = small[0].detach()

    def jvp(x):
        return torch.func.jvp(squares, (x,), (x.cos(),))

    def dual(x):
        with forward_ad.dual_level():
            return squares(forward_ad.make_dual(x, x.cos()))

    def dual_upstream(x):
        loss = total(x.requires_grad_(), *small[1:])
        with forward_ad.dual_level():
            return torch.autograd.grad(loss, x, forward_ad.make_dual(*x.new_ones(2)))

    compiled = torch.compile(jvp, fullgraph=True, backend="aot_eager")
    for route in (jvp, dual, dual_upstream, torch.func.hessian(squares), compiled):
        with pytest.raises(RuntimeError, match="no forward-mode"):
            route(logits.clone())


def test_compiled_code_refuses_a_double_backward(small, squares):
    loss = torch.compile(squares, fullgraph=True, backend="aot_eager")(small[0])
    with pytest.raises(RuntimeError, match=r"double backward|create_graph"):
        torch.autograd.grad(loss, small[0], create_graph=True)[0].square().sum().backward()

import pytest

torch = pytest.importorskip("torch")


@pytest.fixture
def device(request):
    return request.config.option.device


@pytest.fixture
def batch(device):
    """Logits that need a gradient, labels, input lengths and label lengths."""
    from torch_frontend.references import make_batch

    return make_batch(device=device)


@pytest.fixture(autouse=True)
def _forget_earlier_weights():
    """Which operations an eager loss runs would otherwise depend on the test before."""
    from ctcx.frontends.torch._early_gradient import FORECAST

    FORECAST.__init__()


@pytest.fixture(autouse=True)
def _forget_compiled_code():
    yield
    torch.compiler.reset()

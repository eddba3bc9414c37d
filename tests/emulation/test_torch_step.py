"""torch's GPU route over the emulated kernels. Its tensors of floats and bytes pass for a GPU's."""

from types import SimpleNamespace

import pytest

import fake_gpu
from cases import random_batch
from fake_gpu import controls

pytestmark = pytest.mark.skipif(not fake_gpu.available, reason="run `make sanitize`")

# These only allocate or make a view, and `ones_like` launches through its `fill_`.
LAUNCHLESS = {"empty", "empty_like", "empty_strided", "detach", "ones_like"}


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def uploads(torch):
    """Puts the frontend on the emulated GPU while the list is in use, and notes each upload."""
    from ctcx.frontends.torch import _autograd, _memory

    def to_dlpack(tensor):
        capsule = torch.utils.dlpack.to_dlpack(tensor)
        on_gpu = tensor.is_floating_point() or tensor.dtype == torch.uint8
        return fake_gpu.claimed_for_the_gpu(capsule) if on_gpu else capsule

    def uploaded(source, device):
        noted.append(source.nbytes)
        return torch.from_dlpack(source)

    controls.reset()
    controls.stream, noted = 0x5000, []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_memory, "_NEEDS_CAPSULES", True)
        patch.setattr(_memory, "to_dlpack", to_dlpack)
        patch.setattr(_memory, "uploaded", uploaded)
        patch.setattr(_memory._private, "current_stream", lambda _: controls.stream)
        patch.setattr(_memory.TorchMemory, "cuda", property(lambda _: True, lambda *_: None), False)
        # These tensors still answer to `is_cpu`. A GPU's do not, and so never meet the forecast.
        no_forecast = SimpleNamespace(take=lambda: None, settle=lambda *_: None)
        patch.setattr(_autograd, "FORECAST", no_forecast)
        yield noted


def test_the_drop_in_s_default_step_takes_six_launches_and_one_upload(torch, uploads):
    from ctcx.compat.torch import ctc_loss

    logits, *targets = map(torch.tensor, random_batch(3, 20, 9, 5))
    log_probs = logits.transpose(0, 1).log_softmax(-1).requires_grad_()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        loss = ctc_loss(log_probs, *targets)
        (gradient,) = torch.autograd.grad(loss, log_probs)

    names = [x.name.removeprefix("aten::") for x in profile.events() if x.name.startswith("aten::")]
    assert [name for name in names if name not in LAUNCHLESS] == ["fill_"]  # the upstream 1
    assert (controls.launches, len(uploads), controls.waits) == (5, 1, 0)

    expected = torch.nn.functional.ctc_loss(log_probs.log_softmax(-1), *targets)
    torch.testing.assert_close(loss, expected)
    centered = gradient - log_probs.exp() * gradient.sum(
        -1, keepdim=True
    )  # as behind a log_softmax
    torch.testing.assert_close(centered, *torch.autograd.grad(expected, log_probs))

import ctypes
import functools
import os
import sys
import threading

import pytest
import torch

import ctcx
from cases import run_python
from ctcx import _core
from ctcx.frontends.torch import _memory
from ctcx.frontends.torch._early_gradient import FORECAST
from torch_frontend.references import assert_same, make_batch, value_and_gradient

SIZES = (16, 200, 32, 40)  # enough work to be shared among threads


@pytest.fixture(autouse=True)
def _restore_thread_count():
    count = torch.get_num_threads()
    yield
    torch.set_num_threads(count)


@pytest.mark.usefixtures("many_cores")
@pytest.mark.parametrize("reduction", ["none", "mean_length_normalized"])
def test_the_core_gets_torchs_thread_count_and_gives_the_same_bits(monkeypatch, reduction):
    counts, results, run = [], [], _core.run
    monkeypatch.setattr(_core, "run", lambda *x: counts.append(x[6]) or run(*x))
    loss = functools.partial(ctcx.ctc_loss, reduction=reduction)
    for count in (1, 3, 5):
        torch.set_num_threads(count)
        FORECAST.take()  # so that both passes call the core
        results.append(value_and_gradient(loss, *make_batch(*SIZES, dtype=torch.float64)))
    assert counts == [1, 1, 3, 3, 5, 5]
    assert_same(results[1:], [results[0]] * 2)


def check_whose_threads_work():
    """For a new process, where no other runtime has a team yet."""
    body_type = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
    parallel_type = ctypes.CFUNCTYPE(None, body_type, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint)
    parallel, workers = parallel_type(_memory.GOMP_PARALLEL), set()

    @parallel_type
    def spy(body, *arguments):
        parallel(body_type(lambda x: workers.add(threading.get_native_id()) or body(x)), *arguments)

    def threads():
        return set(map(int, os.listdir("/proc/self/task")))

    torch.set_num_threads(3)
    before = threads()
    torch.ones(1 << 20).sum()
    torchs_team = threads() - before | {threading.get_native_id()}
    assert len(torchs_team) == 3

    _core.assume_cores(3)
    _memory.GOMP_PARALLEL = ctypes.cast(spy, ctypes.c_void_p).value
    value_and_gradient(ctcx.ctc_loss, *make_batch(*SIZES))
    assert workers == torchs_team


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_threads_are_torchs_own():
    run_python("-c", "import torch_frontend.test_torch_threads as t; t.check_whose_threads_work()")


class Losses(torch.utils.data.Dataset):
    def __init__(self, threads):
        self.threads = threads
        self.batches = [[x.detach() for x in make_batch(*SIZES, seed=seed)] for seed in range(4)]

    def __len__(self):
        return len(self.batches)

    def __getitem__(self, index):
        torch.set_num_threads(self.threads)
        return ctcx.ctc_loss(*self.batches[index])


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("threads", [1, 2])
def test_forked_dataloader_workers(threads):
    expected = list(Losses(2))  # the parent's threads have run, and a fork does not copy them
    loader = torch.utils.data.DataLoader(
        Losses(threads), batch_size=None, num_workers=2, multiprocessing_context="fork", timeout=60
    )
    assert_same(list(loader), expected)


def test_a_forked_child_may_be_the_first_to_call():
    script = """
import multiprocessing, torch, ctcx
torch.set_num_threads(2)
logits, labels = torch.randn(16, 200, 32), torch.ones(16, 40)
torch.ones(1 << 20).sum()
def work():
    return len(ctcx.ctc_loss(logits, labels))
with multiprocessing.get_context("fork").Pool(1) as child:
    print(child.apply_async(work).get(timeout=60))
"""
    assert run_python("-c", script) == "16\n"


def test_threads_that_a_long_sequence_starts_keep_their_denormals():
    code = """
import torch, ctcx
torch.set_num_threads(3)
ctcx._core.assume_cores(3)
ctcx.ctc_loss(torch.zeros(1, 2000, 5), 1 + torch.arange(800)[None] % 4)
print(bool((torch.full([300_000], 2e-38) / 16).view(torch.int32).all()))
"""
    assert run_python("-c", code).strip() == "True"

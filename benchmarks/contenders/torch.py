"""Eager PyTorch."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

import ctcx
import ctcx.compat.torch
from contenders import Step, UnavailableError
from contenders.dropins import Dropins
from contenders.heads import Heads
from harness import Trial
from shapes import Batch


class Contenders(Dropins, Heads):
    def __init__(self, batch: Batch, trial: Trial, device: str) -> None:
        self.batch, self.trial, self.device = batch, trial, device
        # torch reads lengths on the host, and would wait for the device to fetch them.
        self.host_lengths = batch.input_lengths.tolist(), batch.label_lengths.tolist()

    def array(self, values: NDArray[Any]) -> Tensor:
        return torch.from_numpy(values).to(
            self.device, copy=True, memory_format=torch.contiguous_format
        )

    def waited(self, call: Callable[[], Any]) -> Callable[[], Any]:
        synchronize = torch.get_device_module(self.device).synchronize

        def call_and_wait() -> Any:
            result = call()
            synchronize()
            return result

        synchronize()  # for the uploads
        return call_and_wait

    def kernels(self, work: Callable[[], Any]) -> list[tuple[str, float]]:
        """With the CPU as the device, these are its ops."""
        activity = getattr(torch.profiler.ProfilerActivity, self.device.upper())
        with torch.profiler.profile(activities=[activity]) as profile:
            work()
        device = getattr(torch.autograd.DeviceType, self.device.upper())
        return [
            (event.name, event.time_range.elapsed_us() / 1e6)
            for event in profile.events()
            if event.device_type == device and event.cpu_parent is None
        ]

    def step(
        self, losses: Callable[..., Tensor], *arguments: NDArray[Any], dtype: str = ""
    ) -> Step:
        logits, *targets = map(self.array, arguments)
        logits = logits.to(getattr(torch, dtype or self.trial.dtype))

        def total() -> Tensor:
            loss = losses(logits, *targets)
            return loss.sum() if loss.ndim else loss

        if not self.trial.gradient:
            return Step(self.waited(total))
        logits.requires_grad_()
        return Step(
            self.waited(lambda: torch.autograd.grad(total(), logits)),
            (lambda results: results[0].cpu().numpy()) if self.trial.checked else None,
            self.kernels,
        )

    def ours(self) -> Step:
        """The loss sums by itself, as in a training script, and so does torch's own."""
        return self.step(functools.partial(ctcx.ctc_loss, reduction="sum"), *self.batch)

    def own(self) -> Step:
        return self._own(self.array(self.batch.labels.astype(np.int64)))

    def own_float64(self) -> Step:
        return self._own(self.array(self.batch.labels.astype(np.int64)), "float64")

    def cudnn(self) -> Step:
        """torch picks this route by itself, for flat int32 labels in host memory."""
        labels = torch.from_numpy(self.batch.flat_labels)
        return self._if_cudnn(self._own(labels), labels, self.host_lengths)

    def _if_cudnn(self, step: Step, labels: Tensor, lengths: Sequence[Any]) -> Step:
        shape = self.batch.shape[:3]
        log_probs = torch.zeros(shape, device=self.device, requires_grad=True).log_softmax(-1)
        losses = functional.ctc_loss(log_probs, labels, *lengths, reduction="none")
        if "cudnn" not in losses.grad_fn.name().lower():
            raise UnavailableError("torch does not use cuDNN for this input")
        return step

    def _own_sum(self, logits: Tensor, labels: Tensor) -> Tensor:
        real = torch.float64 if logits.dtype == torch.float64 else torch.float32  # never a half
        log_probs = logits.log_softmax(-1, dtype=real)
        return functional.ctc_loss(log_probs, labels, *self.host_lengths, reduction="sum")

    def _own(self, labels: Tensor, dtype: str = "") -> Step:
        logits = self.batch.logits.swapaxes(0, 1)
        step = self.step(lambda x: self._own_sum(x, labels), logits, dtype=dtype)
        return step.laid_out_by(lambda gradient: gradient.swapaxes(0, 1))

    # The call that most torch code makes: the default mean, with tensors of lengths on the host.

    def _usual(self, loss: Callable[..., Tensor], labels: Tensor, lengths: list[Tensor]) -> Step:
        step = self.step(
            lambda logits: loss(logits.log_softmax(-1), labels, *lengths), self._time_major
        )
        return step._replace(gradient=None)  # it is not that of the sum

    def _usual_targets(self) -> tuple[Tensor, list[Tensor]]:
        lengths = [torch.from_numpy(x).long() for x in self.batch[2:]]
        return self.array(self.batch.labels).long(), lengths

    def usual_dropin(self) -> Step:
        return self._usual(ctcx.compat.torch.ctc_loss, *self._usual_targets())

    def usual_own(self) -> Step:
        return self._usual(functional.ctc_loss, *self._usual_targets())

    def usual_cudnn(self) -> Step:
        labels, *lengths = map(torch.from_numpy, (self.batch.flat_labels, *self.batch[2:]))
        return self._if_cudnn(self._usual(functional.ctc_loss, labels, lengths), labels, lengths)

    def ours_into_used(self) -> Step:
        logits, *targets = map(self.array, self.batch)
        out = torch.zeros_like(logits)
        return Step(self.waited(lambda: ctcx.ctc_loss_and_grad(logits, *targets, out=out)))

    def copy_into_used(self) -> Step:
        logits = self.array(self.batch.logits)
        out = torch.zeros_like(logits)
        return Step(self.waited(lambda: out.copy_(logits)), kernels=self.kernels)

    # An output layer with its loss.

    def _layer(self) -> list[Tensor]:
        return [self.array(x).to(getattr(torch, self.trial.dtype)) for x in self.batch[:3]]

    def layer_step(self, loss: Callable[..., Tensor]) -> Step:
        layer = [x.requires_grad_() for x in self._layer()]
        targets = [self.array(x) for x in self.batch[3:]]
        return Step(self.waited(lambda: torch.autograd.grad(loss(*layer, *targets), layer)))

    def linear(self, hidden: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return functional.linear(hidden, weight, bias)

    def own_total(self, logits: Tensor, labels: Tensor, *_: Tensor) -> Tensor:
        return self._own_sum(logits.transpose(0, 1), labels.long())

    def head_products(self) -> Step:
        hidden, weight, _ = self._layer()
        hidden = hidden.flatten(0, 1)
        logits = hidden @ weight.T  # used memory, so that the time is the products' alone
        return Step(
            self.waited(
                lambda: (torch.mm(hidden, weight.T, out=logits) @ weight, logits.T @ hidden)
            )
        )

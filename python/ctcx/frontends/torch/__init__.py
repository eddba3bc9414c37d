"""PyTorch, from release 2.9. Import this module before loading a program that holds a ctcx op.

## Transforms

Each of these, and any two together, give exact derivatives or raise. torch itself refuses some
pairs, such as `func.grad` around `checkpoint` or around a compiled function.

- `backward`, `autograd.grad`, `func.grad` and `jacrev` work, and so does a second backward pass
  with `retain_graph`. The backward pass may read the logits again, so changing them in place before
  it raises, as for torch's own ops. The labels and lengths may change.
- Second derivatives, by `create_graph`, `autograd.functional.hvp` or `jacrev(jacrev(f))`, work
  outside `torch.compile`. A third derivative raises `NotImplementedError`.
- Forward mode raises: that is `func.jvp`, `jacfwd`, `func.hessian` and dual tensors.
- `func.vmap` may be nested, over any axes, and with any arguments unmapped. It loops over the
  mapped axis where the labels are flat, or where that saves copying large logits that are shared.
- `torch.compile` takes `fullgraph=True`, dynamic shapes, compiled autograd and NumPy logits. Labels
  that are not tensors, lists or unmasked NumPy arrays break the graph.
- `torch.export` and `torch.jit.trace` keep dynamic sizes and the gradient. A backward pass within
  the traced code raises, so call `ctc_loss_and_grad` there.
- `torch.jit.script` takes a model that holds `CTCLoss`, and keeps the gradient. Labels and lengths
  must be tensors.
- Under `autocast`, float16 and bfloat16 logits are read as they are, and give a float32 loss. An
  overflow reaches a loss scaler as NaN.
- `utils.checkpoint` and saved-tensor hooks work. Under `no_grad` and `inference_mode`, the loss
  alone is computed, and nothing is kept.

## When the gradient is made

On the CPU, an eager loss makes its gradient in the forward pass, which spares a second pass over
the logits. It assumes the upstream weight of the last two backward passes, or at first 1. If the
weight turns out to be another, the backward pass makes the gradient as usual, and the result has
the same bits. No gradient is made early while the weight keeps changing or differs within a batch,
or under `utils.checkpoint` and other saved-tensor hooks. At most one is made for each backward
pass, and the loss holds it until then.

## Writing in place

`out` and `workspace` of `ctc_loss_and_grad` need plain tensors, and raise `TypeError` under
`torch.compile` and `torch.func`. A tensor with a `grad_fn` raises `ValueError`, unless it is the
logits. After `out=logits`, use `logits` only for `logits.backward(gradient)`, since its graph is
that of its old values.

## Bad values

Where all labels and lengths are in host memory, a bad one raises `ValueError`, from a compiled
graph too. Where any is in GPU memory, the sequence gets NaN. Call `validate` outside `torch.func`
and `fullgraph=True`.

Labels or lengths in host memory raise `ValueError` while a CUDA graph is captured, since a replay
would reuse stale values. `torch.compile(mode="reduce-overhead")` does take them, since their upload
is an op of its own that stays out of the CUDA graphs.

## Threads and devices

The core follows `torch.set_num_threads`. Where torch uses GNU OpenMP, as its Linux builds do, the
core runs on torch's own threads and starts none. It works in forked `DataLoader` workers, and in
any fork made after `import ctcx`.

Tensors on a device that ctcx has no kernels for, such as an Apple GPU, are copied to the CPU, and
the results and the gradient are copied back. `out` and `workspace` are refused there.
`linear_ctc_loss` would also multiply on the CPU, so make the logits and call `ctc_loss` instead.

A `DTensor` is refused, since only you know whether to gather it. Pass its `full_tensor()`, or where
only the batch is sharded, the `to_local()` of each argument. FSDP needs neither, since a module's
parameters are plain tensors within its `forward`.

## Stored programs

An exported, traced or scripted program holds ops such as `torch.ops.ctcx.loss_v1`, whose suffix is
the version of their arguments and results. This module defines them in Python, so a runtime without
Python cannot run the program. Only a scripted `ctcx.compat.torch.CTCLoss` loads anywhere.

## Newer releases

The eager loss and its derivatives need only torch's public API. Private names make them faster, and
serve `out`, `torch.func`, `torch.compile` and `torch.export`. If a release drops one, the feature
that needs it raises `NotImplementedError` with that name.
"""

from typing import Any, Optional

import torch
from torch import Tensor

from ctcx._ops import VERSION
from ctcx._ops.options import OnInvalid, Reduction, as_integer, options_from
from ctcx._ops.results import STORED_NAMES
from ctcx.frontends._shared.arguments import named_targets
from ctcx.frontends._shared.loss import differentiable_loss
from ctcx.frontends.torch._frontend import TorchFrontend
from ctcx.frontends.torch._ops import LIBRARY, kernel_of
from ctcx.frontends.torch._private import register_for_export

__all__ = ["CTCLoss"]

_frontend_for = TorchFrontend

for _named_tuple, _name in STORED_NAMES.items():
    register_for_export(_named_tuple, _name)

# The module's keywords, in the spelling of torch's schemas.
_KEYWORDS = {
    "blank": ("int", 0),
    "time_major": ("bool", False),
    "normalize": ("bool", True),
    "reduction": ("str", "none"),
    "zero_infinity": ("bool", False),
    "on_invalid": ("str", "raise"),
    "delay_penalty": ("float", 0.0),
}


def _ctc_loss(
    logits: Tensor,
    labels: Any,
    input_lengths: Any = None,
    label_lengths: Any = None,
    frame_mask: Any = None,
    **keywords: Any,
) -> Tensor:
    if not isinstance(logits, Tensor):
        raise TypeError(f"logits must be a torch tensor; got {type(logits).__name__}")
    targets = named_targets(labels, input_lengths, label_lengths, frame_mask)
    return differentiable_loss(TorchFrontend(logits), logits, targets, options_from(**keywords))


def _loss_of_module(module: torch.nn.Module, *arguments: Any) -> Tensor:
    """This stands apart from `forward`, because TorchScript cannot parse it."""
    return _ctc_loss(*arguments, **{name: getattr(module, name) for name in _KEYWORDS})


def _define_scripted_loss() -> None:
    """TorchScript cannot compile the frontend, and so calls all of it as one op."""
    name = f"scripted_loss_{VERSION}"
    keywords = ", ".join(f"{kind} {keyword}={x!r}" for keyword, (kind, x) in _KEYWORDS.items())
    LIBRARY.define(
        f"{name}(Tensor logits, Tensor labels, Tensor? input_lengths=None, "
        f"Tensor? label_lengths=None, Tensor? frame_mask=None, *, {keywords}) -> Tensor"
    )
    LIBRARY.impl(name, kernel_of(_ctc_loss), "CompositeImplicitAutograd")  # autograd looks inside


_define_scripted_loss()


def _tensor(value: Any) -> Tensor | None:
    if torch.jit.isinstance(value, Optional[Tensor]):  # noqa: UP045 (TorchScript's spelling)
        return value
    raise TypeError("a scripted loss needs its labels and lengths as tensors")


class CTCLoss(torch.nn.Module):
    """[`ctc_loss`][ctcx.ctc_loss] as a module, with the same keywords and defaults.

    `frame_mask` is given when the module is called, and the other keywords when it is made. Unlike
    `torch.nn.CTCLoss`, it takes batch-major logits and reduces nothing unless told to. What torch
    calls `"mean"` is `"mean_length_normalized"` here.
    """

    def __init__(
        self,
        *,
        blank: int = 0,
        time_major: bool = False,
        normalize: bool = True,
        reduction: Reduction = "none",
        zero_infinity: bool = False,
        on_invalid: OnInvalid = "raise",
        delay_penalty: float = 0.0,
    ) -> None:
        super().__init__()
        options = options_from(reduction, on_invalid, delay_penalty=delay_penalty)
        self.blank = as_integer("blank", blank)
        self.time_major = time_major
        self.normalize = normalize
        self.reduction = reduction
        self.zero_infinity = zero_infinity
        self.on_invalid = on_invalid
        self.delay_penalty = options.delay_penalty

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An older pickle lacks the later keywords."""
        super().__setstate__({name: default for name, (_, default) in _KEYWORDS.items()} | state)

    def forward(
        self,
        logits: Tensor,
        labels: Any,
        input_lengths: Any = None,
        label_lengths: Any = None,
        frame_mask: Any = None,
    ) -> Tensor:
        if torch.jit.is_scripting():
            rows = _tensor(labels)
            assert rows is not None, "labels must be given"
            return torch.ops.ctcx.scripted_loss_v1(
                logits,
                rows,
                _tensor(input_lengths),
                _tensor(label_lengths),
                _tensor(frame_mask),
                blank=self.blank,
                time_major=self.time_major,
                normalize=self.normalize,
                reduction=self.reduction,
                zero_infinity=self.zero_infinity,
                on_invalid=self.on_invalid,
                delay_penalty=self.delay_penalty,
            )
        else:  # TorchScript skips a branch, and not what follows a return
            return _loss_of_module(self, logits, labels, input_lengths, label_lengths, frame_mask)

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in _KEYWORDS)

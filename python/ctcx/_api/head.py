"""The output layer and the loss in one."""

from typing import Any

from ctcx._api.routing import frontend_for
from ctcx._ops import HEAD_COLUMNS, Options
from ctcx._ops.options import OnInvalid, Reduction, as_integer, options_from
from ctcx.frontends._shared.arguments import Targets, arguments_for, for_user, named_targets
from ctcx.frontends._shared.frontend import Frontend
from ctcx.frontends._shared.layer import Columns, Layer, check_shapes, check_types, given


def linear_ctc_loss(
    hidden: Any,
    weight: Any,
    labels: Any,
    input_lengths: Any = None,
    label_lengths: Any = None,
    *,
    bias: Any = None,
    blank: int = 0,
    time_major: bool = False,
    reduction: Reduction = "none",
    zero_infinity: bool = False,
    frame_mask: Any = None,
    on_invalid: OnInvalid = "raise",
    delay_penalty: float = 0.0,
) -> Any:
    """`ctc_loss(hidden @ weight.T + bias, ...)`, with no array of size [B, T, V].

    It has the accuracy of [`ctc_loss`][ctcx.ctc_loss], since nothing is pruned or sampled, and the
    arguments not listed here are the same. It is differentiable once in `hidden`, `weight` and
    `bias`, in reverse mode. A second derivative and forward mode raise.

    Its time goes into matrix products of the size of the logits. The loss alone takes one. A
    reduced loss takes three with its gradients, as the unfused layer does, and makes them all in
    the forward pass, so evaluate with gradients switched off. An unreduced loss, or any loss in
    float16, takes four, since the sequences' weights or the loss scale come only with the backward
    pass. Freezing `hidden` or `weight` saves one each. Padding costs no products, except as the
    list below says.

    The products are the framework's own, and follow its setting for TF32. JAX and TensorFlow use
    TF32 by default from the A100 on, which leaves float32 gradients about three correct digits.

    - **torch** supports `torch.compile` with `fullgraph`, export, `func.grad`, `vmap`,
      checkpointing, `DistributedDataParallel`, FSDP2, and autocast with a loss scaler. Outside
      autocast, the three operands must have one type. On a GPU, padding is skipped only if
      `input_lengths` is in host memory, and a CUDA graph can hold the call only if no argument is.
    - **JAX** supports `jit`, `vmap`, `checkpoint`, a sharded batch, `shard_map` and export.
      Padding is skipped only where there is one device. On a GPU the lengths must also be concrete,
      and each shape then compiles up to nine programs, by how full the batch is.
    - **TensorFlow** supports `tf.function`, `jit_compile` and SavedModel. V must be known while
      tracing. On a GPU, the host waits to learn the number of chunks of frames.
    - **NumPy** gives the loss alone.

    Args:
        hidden: The encoder's output [B, T, H], or [T, B, H] with `time_major`, or [T, H] for one
            sequence.
        weight: [V, H], as in torch. For a kernel of Flax or Keras, pass its transpose.
        bias: [V], or None.

    Returns:
        The losses [B], or their reduction.

    Raises:
        TypeError: `hidden` is not an array of torch, JAX, TensorFlow or NumPy.
    """
    if hidden is None or weight is None:
        raise TypeError(f"{'hidden' if hidden is None else 'weight'} must be given")
    layer = Layer(hidden, weight, bias)
    frontend = frontend_for(*given(layer))
    targets = named_targets(labels, input_lengths, label_lengths, frame_mask)
    options = options_from(
        blank=blank,
        time_major=time_major,
        reduction=reduction,
        zero_infinity=zero_infinity,
        on_invalid=on_invalid,
        delay_penalty=delay_penalty,
    )
    return frontend.call(_linear_ctc_loss, layer, targets, options)


def _linear_ctc_loss(frontend: Frontend, layer: Layer, targets: Targets, options: Options) -> Any:
    layer, math = frontend.accept_layer(layer), frontend.math
    check_types(layer.mapped(lambda _, x: frontend.type_name(x)))
    check_shapes(layer.mapped(lambda _, x: list(x.shape)), options.time_major)
    options = options._replace(classes=as_integer("V", layer.weight.shape[0]))
    inputs, options, single = arguments_for(frontend, HEAD_COLUMNS, layer.hidden, targets, options)
    hidden = inputs[0]
    columns = frontend.run(HEAD_COLUMNS, (math.constant(hidden), *inputs[1:]), options)
    loss = frontend.head_loss(
        layer._replace(hidden=math.batch_major(hidden) if options.time_major else hidden),
        Columns(*columns),
        HEAD_COLUMNS.named(inputs)["input_lengths"],
        options._replace(blank=0, time_major=False, label_bound=-1, classes=-1),
    )
    return for_user(frontend, loss, single and not options.reduction)

"""The fused head's pass over whole rows of logits, a chunk of frames at a time.

There are two loops. The eager one writes in place, and the traced one is a single op of a program.
"""

from typing import Any, NamedTuple

from ctcx._ops import HEAD_CORRECTIONS, HEAD_GRADIENT, Options, Run
from ctcx.frontends._shared.arithmetic import Arithmetic
from ctcx.frontends._shared.forms import dtype_name
from ctcx.frontends._shared.layer import Layer, Wanted
from ctcx.frontends._shared.memory import Memory

# A GPU's host must issue each chunk's ops faster than they run, so it gathers the frames of many
# chunks at once. The bound keeps that copy small. The CPU gathers each chunk alone.
_GATHERED_FRAMES = 2**15


class Frames(NamedTuple):
    """What the pass reads. Each array starts [B, T], or within a chunk, with any two sizes."""

    hidden: Any
    classes: Any
    scores: Any
    saved_rows: Any
    weights: Any


class Sums(NamedTuple):
    """What the chunks add to."""

    corrections: Any  # [B, T]
    gradients: Layer  # those of the weight and the bias have the loss's type


def zero_sums(math: Arithmetic, weight: Any, bias: Any, frames: Frames, wanted: Wanted) -> Sums:
    real = frames.weights
    kinds = zip((frames.hidden, weight, bias), (frames.hidden, real, real), wanted, strict=True)
    gradients = [math.zeros(math.shape(x), like) if flag else None for x, like, flag in kinds]
    return Sums(math.zeros(math.shape(real), real), Layer(*gradients))


def chunk_frames(weight: Any, on_gpu: bool) -> int:
    """The most frames in a chunk.

    A chunk's logits should take little memory. But each chunk adds to the whole gradient of the
    weight, so very small chunks would spend their time on memory traffic.
    """
    row_bytes = weight.shape[0] * {"float64": 8, "float32": 4}.get(dtype_name(weight.dtype), 2)
    most_bytes, most_frames = (2**26, 8192) if on_gpu else (2**25, 1024)
    return min(max(most_bytes // row_bytes // 64 * 64, 64), most_frames)


def ceiling(dividend: Any, divisor: Any) -> Any:
    return (dividend + divisor - 1) // divisor


def even_size(total: Any, most: Any) -> Any:
    """The size that divides `total` most evenly into the fewest chunks of at most `most`."""
    return ceiling(total, ceiling(total, most))


def _with_masked_hidden(math: Arithmetic, frames: Frames) -> Frames:
    """A frame that does not count may hold NaN, which a gradient of 0 would not cancel."""
    unused = math.equal(frames.weights, 0)[..., None]
    return frames._replace(hidden=math.where(unused, 0, frames.hidden))


def _added_to_layer(math: Arithmetic, sums: Layer, by_logits: Any, hidden: Any) -> Layer:
    """Adds a chunk's part to the wanted gradients of the weight and the bias."""
    by_hidden, by_weight, by_bias = sums
    if by_weight is not None:
        by_weight = math.added_product(by_weight, by_logits, hidden)
    if by_bias is not None:
        by_bias = by_bias + math.sum(by_logits, (0, 1), by_bias.dtype)
    return Layer(by_hidden, by_weight, by_bias)


def eager_sweep(
    math: Arithmetic,
    memory: Memory,
    on_gpu: bool,
    visited: tuple[Any, Any],
    weight: Any,
    bias: Any,
    frames: Frames,
    wanted: Wanted,
) -> Sums:
    """`visited` has the sequence and the time of each frame that may count."""
    corrections, gradients = zero_sums(math, weight, bias, frames, wanted)
    count, logits = len(visited[0]), None
    size = even_size(max(count, 1), chunk_frames(weight, on_gpu))
    together = size * max(_GATHERED_FRAMES // size, 1) if on_gpu else size
    for first in range(0, count, together):
        places = tuple(x[None, first : first + together] for x in visited)
        gathered = _with_masked_hidden(math, Frames(*[x[places] for x in frames]))
        new_corrections = math.xp.empty_like(gathered.weights)
        by_hidden: Any = math.xp.empty_like(gathered.hidden) if wanted.hidden else None
        for begin in range(0, len(places[0][0]), size):
            part = slice(begin, begin + size)
            hidden, *rows = [x[:, part] for x in gathered]
            logits = math.linear(Layer(hidden, weight, bias), spent=logits)
            inputs, correction = (logits, *rows), new_corrections[:, part]
            if not any(wanted):
                memory.run_into(HEAD_CORRECTIONS, inputs, [correction], Options())
                continue
            # The gradient of the logits takes their place.
            memory.run_into(HEAD_GRADIENT, inputs, [correction, logits], Options())
            if wanted.hidden:
                math.xp.matmul(logits[0], weight, out=by_hidden[0, part])
            gradients = _added_to_layer(math, gradients, logits, hidden)
        corrections[places] = new_corrections
        if wanted.hidden:
            gradients.hidden[places] = by_hidden
    return Sums(corrections, gradients)


class Chunks(NamedTuple):
    """How a traced loop divides `total` places into `count` chunks of one size."""

    total: Any
    size: Any
    count: Any
    # The frames' numbers in the flattened batch. With None, the places are times, and each chunk
    # takes its times from every sequence.
    order: Any = None


def packed_chunks(math: Arithmetic, weights: Any, total: Any, size: Any) -> Chunks:
    """Chunks with the frames that count first, so that the loop can stop after those."""
    xp = math.xp
    unused = math.cast(xp.reshape(math.equal(weights, 0), [-1]), xp.int32)
    count = ceiling(total - math.sum(unused, dtype=xp.int32), size)
    return Chunks(total, size, count, xp.argsort(unused, stable=True))


def traced_sweep(
    math: Arithmetic, run: Run, chunks: Chunks, weight: Any, bias: Any, frames: Frames, sums: Sums
) -> Sums:
    """Adds to `sums`, which has None for each gradient that is not wanted."""
    length = math.shape(frames.weights)[1]

    def step(index: Any, sums: Sums) -> Sums:
        numbers = index * chunks.size + math.arange(chunks.size)
        within = math.xp.minimum(numbers, chunks.total - 1)
        places = slice(None), within
        if chunks.order is not None:
            within = math.gather(chunks.order, within)[None]
            places = within // length, within % length
        chunk = Frames(*[math.gather(x, *places) for x in frames])
        weights = math.where((numbers >= chunks.total)[None], 0, chunk.weights)
        hidden, *rows = _with_masked_hidden(math, chunk._replace(weights=weights))
        inputs, gradients = (math.linear(Layer(hidden, weight, bias)), *rows), sums.gradients
        if all(x is None for x in gradients):
            (corrections,) = run(HEAD_CORRECTIONS, inputs, Options())
        else:
            corrections, by_logits = run(HEAD_GRADIENT, inputs, Options())
            if gradients.hidden is not None:
                by_hidden = math.scatter_add(gradients.hidden, places, by_logits @ weight)
                gradients = gradients._replace(hidden=by_hidden)
            gradients = _added_to_layer(math, gradients, by_logits, hidden)
        return Sums(math.scatter_add(sums.corrections, places, corrections), gradients)

    return math.loop(chunks.count, step, sums)

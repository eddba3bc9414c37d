"""The functions on arrays, and the rules that they share.

B is the batch size, T the number of frames, V the number of classes with the blank, and L the most
labels in a sequence.

## Arrays

A function means the same in each framework and on each device. The type of `logits` picks the
framework, and results come back in that type, on that device. ctcx imports no framework before you
do. Only the two losses are differentiable, and all other results are constants to autodiff.

Logits are never copied, unless NumPy holds them misaligned or byte-swapped, or the notes on a
framework say so. In compiled code the keywords must be Python values, except for arrays such as
`frame_mask`.

## Errors

Bad input raises `ValueError` or `TypeError`, or the framework's own error from a compiled graph.
The message names the argument, what was expected and what came. These are refused:

- A label within its length that is negative, V or more, not whole, or the blank. The message gives
  the sequence, the position and the value.
- A bfloat16 label from 256 up where V > 257, or a float16 one from 2,048 up where V > 2,049, since
  it may be another label that was rounded.
- A length that is negative or too long.
- Lengths that are floats, since they may be relative lengths.
- Logits or lengths that a NumPy mask hides.
- A `frame_mask` with values other than 0 and 1, since a mask that is meant to be added to scores
  would say the opposite.
- Shapes that disagree. The message says where `time_major` would fit.

To raise an error for a value in GPU memory, the host would have to wait. So a bad sequence there
gets NaN in every float result and -1 in every integer result, and the others are spared. Flat
labels whose lengths do not add up spoil the whole batch. [`validate`][ctcx.validate] finds the
cause.

With `on_invalid="skip"`, a sequence with a bad label, length or mask is treated as one that cannot
be aligned, on every device and in every compiler. Its scores are never read. It still counts in a
mean, with no labels if its label length is bad. If the lengths of flat labels do not add up, every
sequence is bad. Wrong shapes and types still raise.

## Accuracy

| Error against float64 | float32 and the half types | float64 |
|---|---|---|
| loss | 1e-6 relative, plus 1e-7 a frame | 1e-10 |
| gradient, absolute | 1e-5 up to 4,000 frames, and 5e-5 up to 180,000 (an hour) | 1e-10 |

The gradient's bound is before rounding to a half type. The bounds hold at any V, on three
conditions:

- On each frame, take the best score among the blank and the sequence's own labels. The likely paths
  must use no score more than 30,000 below it, and must fall short by less than 1e7 in all.
- The size of a delay penalty, times T times L, must be below 1e7.
- Equal or nearly equal frames repeat their rounding, which may then add 1e-8 a frame to the
  gradient's error, so a million such frames can be off by 1e-3. Use float64 for those.

## Determinism

Repeating a call on one device gives the same bits, at any thread count. On the CPU, with one
instruction set, a sequence's loss and its gradient under a weight of 1 have the same bits in every
framework, whatever its padding and its neighbours in the batch. A reduced loss may differ in its
last bit between frameworks, or between eager and compiled code, since the core adds up in float64.

## Long inputs

Time grows as T times L at worst. On the CPU, the losses, `posteriors`, `priors` and `align` skip
the part of a long lattice that is proved not to matter. That is nearly all of it where a trained
model agrees with the labels. No argument turns this on, and the promises on accuracy, determinism
and ties still hold. It does not apply with a delay penalty, or to second derivatives.

| Size | At most |
|---|---|
| sequences, frames | 2^30 each |
| classes, labels in a sequence | 2^24 each |
| the width of padded labels without `label_lengths` | 2^30 |
| `B * T * max(V, L)` | 2^52 |
| `B * T` on a GPU, times `V / 2048` where that is more than 1 | 2^33 |

Input past these limits, or a workspace that cannot be allocated, gets an error that gives the size,
before any work starts.

## Threads and signals

torch, JAX and TensorFlow choose the number of threads. For other arrays it is `OMP_NUM_THREADS`, or
else every core that the process may use.

Ctrl-C stops a long call on the CPU from NumPy or eager torch within a second, and later calls work
as usual. It also stops `beam_decode` of a GPU's arrays from torch or CuPy. The handlers of other
signals run as promptly, and the call goes on unless they raise. A GPU's kernels, JAX and TensorFlow
finish the operation first.
"""

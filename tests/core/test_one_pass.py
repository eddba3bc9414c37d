"""A gradient that is made with the loss has the bits of one that is made afterwards."""

import numpy as np
import pytest

import ctcx
from cases import FLOAT_TYPES, assert_right, assert_same_bits, random_batch
from ctcx._api.routing import frontend_for
from ctcx._ops import FORWARD, FORWARD_AND_GRADIENT, GRADIENT, Options


def odd_batch(frames, classes, labels, dtype=np.float32):
    """Ragged, with hidden frames and classes, a NaN, and two sequences that have no path."""
    logits, labels, input_lengths, label_lengths = random_batch(
        8, frames, classes, labels, dtype=dtype
    )
    labels[0, :2] = 1, classes - 1
    frame_mask = np.ones((8, frames), bool)
    frame_mask[1, ::3] = False
    logits[1, ::3] = logits[2, 1, 0] = np.nan
    logits[3, 2] = logits[4, :, 2] = -np.inf
    input_lengths[5], label_lengths[5] = 1, 2
    return logits, labels, input_lengths, label_lengths, None, frame_mask


def assert_one_call_equals_two(inputs, weight, **keywords):
    options = Options(**keywords)
    run = frontend_for(inputs[0]).run
    losses, lengths, saved = run(FORWARD, inputs, options)
    (gradient,) = run(GRADIENT, (inputs[0], saved, np.full_like(losses, weight)), options)
    together = run(FORWARD_AND_GRADIENT, (*inputs, np.array(weight, losses.dtype)), options)
    for found, expected in zip(together, (losses, lengths, saved, gradient), strict=True):
        # A NaN's own bits are not promised.
        assert_same_bits(*([np.where(np.isnan(x), np.nan, x)] for x in (found, expected)))


@pytest.mark.parametrize("dtype", FLOAT_TYPES)
@pytest.mark.parametrize("classes", [3, 17, 32, 33, 96, 1025, 2048, 2049])
@pytest.mark.parametrize("labels", [4, 35])
def test_at_each_width_of_a_row(classes, labels, dtype):
    assert_one_call_equals_two(odd_batch(75, classes, labels, dtype), 0.3)


# Over 2^22 scores, so that rows with few labels stream. Most start within a line of the cache.
@pytest.mark.parametrize(
    ("classes", "dtype", "weight", "time_major"),
    [
        (1025, np.float32, 1, False),
        (2049, np.float32, 0.3, True),
        (4096, np.float32, 1, False),
        (4099, np.float64, 0.3, False),
        (2047, np.float32, -1, False),
        (2047, np.float32, np.inf, False),
        (4099, np.float32, -1, False),
        (4099, np.float32, np.inf, False),
    ],
)
@pytest.mark.parametrize("labels", [12, 40])
def test_past_the_cache(classes, labels, dtype, weight, time_major):
    logits, *targets = odd_batch(2**19 // classes + 1, classes, labels, dtype)
    logits = logits.swapaxes(0, 1).copy() if time_major else logits
    assert_one_call_equals_two((logits, *targets), weight, time_major=time_major)


@pytest.mark.parametrize("weight", [0, -2, np.inf, np.nan])
def test_with_an_odd_weight(weight):
    assert_one_call_equals_two(odd_batch(20, 96, 4), weight)


@pytest.mark.parametrize("classes", [28, 96, 5000])
def test_a_sequence_keeps_its_bits_in_any_padding_and_in_place(classes):
    logits, labels, *lengths = batch = random_batch(16, 60, classes, 9)
    expected = ctcx.ctc_loss_and_grad(*batch)
    assert_right(expected, batch)
    wide = np.pad(labels, ((0, 0), (0, 40)))
    assert_same_bits(ctcx.ctc_loss_and_grad(logits, wide, *lengths), expected)
    assert_same_bits(ctcx.ctc_loss_and_grad(*batch, out=logits), expected)


def test_short_sequences_that_share_a_task_are_all_done():
    batch = random_batch(501, 8, 40, 3)
    assert_right(ctcx.ctc_loss_and_grad(*batch), batch)

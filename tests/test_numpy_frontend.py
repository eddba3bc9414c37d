"""What only NumPy's arrays and the helpers for wrappers show."""

import collections

import numpy as np
import pytest

import ctcx
from cases import assert_same_bits, random_batch
from ctcx.extend import as_array, check_keywords


@pytest.mark.parametrize("classes", [5, 2**16], ids=["small", "large enough to be recycled"])
def test_the_gradient_of_broadcast_logits_has_contiguous_rows(classes):
    logits, *targets = random_batch(4, 9, classes, 3)
    shared = np.broadcast_to(logits[0], logits.shape)
    results = ctcx.ctc_loss_and_grad(shared, *targets)
    assert results[1].flags.c_contiguous
    assert_same_bits(results, ctcx.ctc_loss_and_grad(np.ascontiguousarray(shared), *targets))


def test_rows_of_labels_in_a_sequence_that_is_no_list():
    """A column of a Hugging Face data set is one."""
    logits, rows = random_batch(2, 9, 5, 3)[0], [[1, 2, 2], [3]]
    assert_same_bits(ctcx.ctc_loss(logits, collections.UserList(rows)), ctcx.ctc_loss(logits, rows))


def test_as_array_pads_rows():
    assert as_array("labels", [[1, 2], [3]]).tolist() == [[1, 2], [3, -1]]


def test_check_keywords_names_what_is_wrong():
    check_keywords(blank=-1, reduction="mean", on_invalid="skip", delay_penalty=0.1)
    with pytest.raises(TypeError, match="no option named 'zero_inf'"):
        check_keywords(zero_inf=True)
    with pytest.raises(ValueError, match="reduction must be one of"):
        check_keywords(reduction="average")

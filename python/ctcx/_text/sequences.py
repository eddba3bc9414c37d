"""Cuts a batch of logits into its sequences, and takes their padding off."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctcx._api.host import host_integers, host_logits
from ctcx._text.alphabet import Alphabet
from ctcx._text.logits import check_scores, check_shape

_MOST_ROWS_AT_ONCE = 1024
_Check = Callable[[NDArray[np.float32], str], None]


def sequence_of(logits: Any, alphabet: Alphabet, name: str = "logits") -> NDArray[np.float32]:
    """One sequence's checked frames, [T, V], without the padding at its end."""
    return _counted_frames(host_logits(logits), alphabet, name, check_scores)


def sequences_of(
    logits: Any,
    input_lengths: Any,
    alphabet: Alphabet,
    time_major: bool,
    check: _Check = check_scores,
) -> tuple[list[NDArray[np.float32]], bool]:
    """What `sequence_of` gives for each sequence, and whether they came as a batch."""
    arrays, is_batch = split_batch(logits, input_lengths, time_major)
    for b, array in enumerate(arrays):
        name = f"the logits of sequence {b}" if is_batch else "logits"
        arrays[b] = _counted_frames(array, alphabet, name, check)
    return arrays, is_batch


def split_batch(
    logits: Any, input_lengths: Any, time_major: bool, *, keep_float64: bool = False
) -> tuple[list[NDArray[Any]], bool]:
    """Each sequence's frames up to its length, unchecked, and whether they came as a batch."""
    if isinstance(logits, (list, tuple)):
        arrays, is_batch = [host_logits(x, keep_float64=keep_float64) for x in logits], True
    else:
        array = host_logits(logits, keep_float64=keep_float64)
        if array.ndim not in (2, 3):
            raise ValueError(f"logits must have shape [T, V] or [B, T, V]; got {list(array.shape)}")
        is_batch = array.ndim == 3
        arrays = list(array.swapaxes(0, 1) if time_major else array) if is_batch else [array]
    lengths = None if input_lengths is None else _lengths(input_lengths, len(arrays))

    for b, array in enumerate(arrays):
        if lengths is not None and array.ndim == 2:
            if not 0 <= lengths[b] <= len(array):
                raise ValueError(
                    f"input_lengths must be from 0 to {len(array)}, the number of frames; got "
                    f"{lengths[b]} for sequence {b}"
                )
            array = array[: lengths[b]]
        arrays[b] = np.asarray(array, order="C")
    return arrays, is_batch


def _counted_frames(
    logits: NDArray[np.float32], alphabet: Alphabet, name: str, check: _Check
) -> NDArray[np.float32]:
    check_shape(logits, alphabet, name)
    # This spares nearly every sequence the search for padding, which would slow short ones down.
    blank = alphabet.blank
    if len(logits) and logits.item(-1, blank) == logits.item(-1, blank - 1):
        logits = logits[: _unpadded_length(logits)]
    check(logits, name)
    return logits


def _unpadded_length(logits: NDArray[np.float32]) -> int:
    """The number of frames before the last run of frames whose scores are all equal.

    Batches are padded with such rows, of 0 or -100. A model does not give them, and a search would
    read a letter into them, since a letter has more paths through them than the blank has.
    """
    end, step = len(logits), 1
    while end > 0:  # in growing steps, so that the cost is that of the padding
        rows = logits[max(end - step, 0) : end]
        is_padding = (rows == rows[:, :1]).all(axis=1) & np.isfinite(rows[:, 0])
        if not is_padding.all():
            return end - int(is_padding[::-1].argmin())
        end, step = end - step, min(2 * step, _MOST_ROWS_AT_ONCE)
    return 0


def _lengths(input_lengths: Any, batch: int) -> list[int]:
    lengths = host_integers("input_lengths", input_lengths)
    if lengths.size != batch or lengths.shape not in ((), (batch,), (batch, 1)):
        raise ValueError(
            f"input_lengths must have shape [{batch}], one for each sequence; got "
            f"{list(lengths.shape)}"
        )
    return lengths.reshape(batch).tolist()

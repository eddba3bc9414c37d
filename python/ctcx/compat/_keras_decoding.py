"""The drop-in for `keras.ops.ctc_decode`."""

from typing import Any

import keras
from keras import ops

import ctcx
from ctcx.compat._keras_arguments import _lengths, _loss_type, _size, _tensor


def ctc_decode(
    inputs: Any,
    sequence_lengths: Any,
    strategy: str = "greedy",
    beam_width: int = 100,
    top_paths: int = 1,
    merge_repeated: bool = True,
    mask_index: int | None = 0,
) -> tuple[Any, Any]:
    """`keras.ops.ctc_decode`.

    A sequence with NaN gets no labels and the score NaN. A narrow beam may keep other prefixes than
    Keras's does, so scores can differ a little.

    Args:
        inputs: Logits [B, T, V].
        sequence_lengths: Each sequence's number of frames.
        strategy: "greedy" or "beam_search".
        beam_width: How many prefixes the beam search keeps.
        top_paths: How many results the beam search gives.
        merge_repeated: Whether greedy decoding gives a label only once if it lasts several frames.
        mask_index: The blank's class. None is the last.

    Returns:
        Labels [top_paths, B, T] padded with -1, and scores [B, top_paths]. The beam search gives
            log-probabilities. Greedy decoding gives one path, and minus the sum of its logits.
    """
    if strategy not in ("greedy", "beam_search"):
        raise ValueError(f"strategy must be 'greedy' or 'beam_search'; got {strategy!r}")
    if any(isinstance(argument, keras.KerasTensor) for argument in (inputs, sequence_lengths)):
        operation = _CTCDecode(strategy, beam_width, top_paths, merge_repeated, mask_index)
        return operation.symbolic_call(inputs, sequence_lengths)

    logits = _tensor("inputs", inputs, "B", "T", "V")
    if "float" not in keras.backend.standardize_dtype(logits.dtype):
        logits = ops.cast(logits, "float32")
    lengths = _lengths("sequence_lengths", sequence_lengths, _size(logits, 1))
    blank = -1 if mask_index is None else mask_index
    if strategy == "beam_search":
        beams = ctcx.beam_decode(logits, lengths, beam_width=beam_width, top=top_paths, blank=blank)
        return ops.transpose(beams.labels, (1, 0, 2)), beams.scores
    path = ctcx.best_path(logits, lengths, blank=blank, normalize=False)
    labels = path.labels if merge_repeated else _once_for_each_frame(path)
    return labels[None], -path.score[:, None]


def _once_for_each_frame(path: ctcx.BestPath) -> Any:
    """Repeats each label once for each of its frames, using only ops whose shapes are static."""
    durations = path.ends - path.starts  # 0 in padding
    ends = ops.cumsum(durations, axis=1)
    places = ops.cumsum(ops.ones_like(durations), axis=1) - 1
    # The index of the label at a place is the number of labels that have ended by then.
    which = ops.vectorized_map(lambda pair: ops.searchsorted(*pair, side="right"), (ends, places))
    return ops.take_along_axis(ops.pad(path.labels, [[0, 0], [0, 1]], constant_values=-1), which, 1)


@keras.saving.register_keras_serializable("ctcx", "CTCDecodeOperation")
class _CTCDecode(keras.Operation):
    """`ctc_decode` as a node of a functional model."""

    def __init__(
        self,
        strategy: str,
        beam_width: int,
        top_paths: int,
        merge_repeated: bool,
        mask_index: int | None,
        name: str | None = None,
    ) -> None:
        super().__init__(name=name)
        self.options = strategy, beam_width, top_paths, merge_repeated, mask_index
        self.paths = 1 if strategy == "greedy" else top_paths

    def call(self, inputs: Any, sequence_lengths: Any) -> Any:
        return ctc_decode(inputs, sequence_lengths, *self.options)

    def compute_output_spec(self, inputs: Any, sequence_lengths: Any) -> Any:
        batch, frames, _ = inputs.shape
        return (
            keras.KerasTensor((self.paths, batch, frames), "int32"),
            keras.KerasTensor((batch, self.paths), _loss_type(inputs.dtype)),
        )

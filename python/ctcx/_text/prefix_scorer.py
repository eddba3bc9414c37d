"""CTC prefix scores, for a search that an attention decoder or a language model leads."""

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctcx import _core
from ctcx._api.from_host import converter_like
from ctcx._api.host import host_integers, thread_count
from ctcx._ops.options import as_integer
from ctcx._text.logits import check_scores
from ctcx._text.sequences import split_batch


class PrefixState:
    """Some prefixes, each of which belongs to one sequence of a scorer's batch.

    A [`PrefixScorer`][ctcx.PrefixScorer] makes these, and they never change. `len(state)` is the
    number of prefixes. A pickle holds the scorer too, so pickle the two together.
    """

    __module__ = "ctcx"  # so that pickles hold the public name

    def __init__(self, scorer: "PrefixScorer", prefixes: _core.Prefixes, chunks: int) -> None:
        self._scorer, self._prefixes = scorer, prefixes
        self._chunks = chunks  # how many of the scorer's chunks of frames the prefixes have seen

    def __len__(self) -> int:
        return len(self._prefixes)

    def select(self, indices: Any) -> "PrefixState":
        """A state with some of these prefixes, as they are.

        Args:
            indices: Their places in this state, in any order and any number of times.
        """
        places = _vector("indices", indices)
        if (outside := places[(places < 0) | (places >= len(self))]).size:
            raise ValueError(
                f"indices must be at least 0 and less than {len(self)}, the number of prefixes; "
                f"got {outside[0]}"
            )
        with self._scorer._lock:
            return PrefixState(self._scorer, self._prefixes.select(places.tolist()), self._chunks)

    def __getstate__(self) -> dict[str, Any]:
        return {"scorer": self._scorer, "prefixes": self._prefixes.description()}

    def __setstate__(self, parts: dict[str, Any]) -> None:
        PrefixState.__init__(self, parts["scorer"], _core.Prefixes(parts["prefixes"]), 0)

    def __repr__(self) -> str:
        return f"<ctcx.PrefixState of {len(self)} prefixes>"


class PrefixScorer:
    """Gives the exact probability that a sequence's labels begin with a prefix.

    It computes on the CPU, on `OMP_NUM_THREADS` threads or else on every core. Scores are arrays of
    the logits' kind and device, in float64 if the logits are and otherwise in float32, and have no
    gradient. Threads may share a scorer. One that was unpickled gives NumPy's arrays.

    It keeps a copy of the logits, and once it has scored all classes, 8 more bytes for each logit.

    Args:
        logits: `[B, T, V]`, a list of `[T, V]`, or `[T, V]` for a batch of one.
        input_lengths: How many frames of each sequence count. By default they all do.
        blank: The blank's class. A negative one counts from the end.
        time_major: Whether a batch in one array is `[T, B, V]`.
        normalize: Whether to apply a softmax. Without it, a path weighs the exponential of the sum
            of its scores as given, as it does in [`ctc_loss`][ctcx.ctc_loss].
    """

    __module__ = "ctcx"  # so that pickles hold the public name

    def __init__(
        self,
        logits: Any,
        input_lengths: Any = None,
        *,
        blank: int = 0,
        time_major: bool = False,
        normalize: bool = True,
    ) -> None:
        sequences, is_batch = split_batch(logits, input_lengths, time_major, keep_float64=True)
        if not sequences:
            raise ValueError("logits must hold at least one sequence")
        classes, blank = _classes_of(sequences[0]), as_integer("blank", blank)
        if not -classes <= blank < classes:
            raise ValueError(f"blank must be one of the {classes} classes; got {blank}")
        self._batch, self._classes, self._dtype = len(sequences), classes, sequences[0].dtype
        self._blank, self._normalize = blank % classes, bool(normalize)
        self._time_major = bool(time_major)
        self._like_logits = converter_like(
            logits[0] if isinstance(logits, (list, tuple)) else logits
        )
        native = _core.PrefixScorer64 if self._dtype == np.float64 else _core.PrefixScorer32
        self._native = native(self._batch, classes, self._blank, self._normalize)
        self._chunks: list[list[NDArray[Any]]] = []
        self._lock = threading.Lock()
        self._append(sequences, is_batch)

    def start(self) -> PrefixState:
        """A state with the empty prefix of each sequence."""
        return PrefixState(self, _core.Prefixes([(b, []) for b in range(self._batch)]), 0)

    def scores(self, state: PrefixState, candidates: Any = None) -> Any:
        """Scores the classes that could follow each prefix.

        A score is the log of the probability that the labels begin with the prefix and then that
        class. The blank's score is that they are the prefix and no more. What cannot happen scores
        -inf.

        Args:
            state: N prefixes.
            candidates: `[N, C]` classes to score for each prefix. By default all V are scored.

        Returns:
            The scores, `[N, C]` or `[N, V]`.
        """
        classes = None if candidates is None else _integers("candidates", candidates)
        with self._lock:
            prefixes = self._updated(state)
            if classes is None:
                scores = self._native.score_all(prefixes, thread_count())
            else:
                scores = self._native.score_candidates(prefixes, classes, thread_count())
        return self._like_logits(scores)

    def advance(self, state: PrefixState, parents: Any, labels: Any) -> PrefixState:
        """Makes a state of longer prefixes, each of which stays with its parent's sequence.

        It runs one recursion over all the frames for each prefix that it makes.

        Args:
            state: The prefixes to extend.
            parents: For each new prefix, the place in `state` of the one that it extends. There may
                be any number of them.
            labels: For each new prefix, its last label, which may be any class but the blank.
        """
        parents, labels = _vector("parents", parents), _vector("labels", labels)
        with self._lock:
            prefixes = self._native.advance(self._updated(state), parents, labels, thread_count())
            return PrefixState(self, prefixes, len(self._chunks))

    def append(self, logits: Any, input_lengths: Any = None) -> None:
        """Adds a stream's next frames to the end of each sequence.

        From then on every state, however old, is scored as if they had been there from the start.

        Args:
            logits: The frames, in the layout that the first ones had.
            input_lengths: How many of them count for each sequence. By default they all do.
        """
        self._append(*split_batch(logits, input_lengths, self._time_major, keep_float64=True))

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            sequences = [np.concatenate(parts) for parts in zip(*self._chunks, strict=True)]
        options = {"blank": self._blank, "time_major": self._time_major}
        return {"logits": sequences, "normalize": self._normalize} | options

    def __setstate__(self, keywords: dict[str, Any]) -> None:
        PrefixScorer.__init__(self, **keywords)

    def __repr__(self) -> str:
        return f"<ctcx.PrefixScorer of {self._batch} sequences and {self._classes} classes>"

    def _append(self, sequences: list[NDArray[Any]], is_batch: bool) -> None:
        copies = []
        for b, sequence in enumerate(sequences):
            name = f"the logits of sequence {b}" if is_batch else "logits"
            if _classes_of(sequence) != self._classes:
                raise ValueError(
                    f"{name} must have the scorer's {self._classes} classes; got shape "
                    f"{list(sequence.shape)}"
                )
            with np.errstate(over="ignore"):  # float64's lowest number, as a mask, becomes -inf
                copies.append(sequence.astype(self._dtype, order="C"))
            check_scores(copies[-1], name)
        with self._lock:
            self._native.append(copies, thread_count())
            self._chunks.append(copies)

    def _updated(self, state: PrefixState) -> _core.Prefixes:
        """The state's prefixes, having seen every frame. The state keeps them for its next use."""
        if not isinstance(state, PrefixState):
            raise TypeError(f"state must come from start or advance; got {type(state).__name__}")
        if state._scorer is not self:
            raise ValueError("state must come from this scorer; got one of another")
        if state._chunks < len(self._chunks):
            state._prefixes = self._native.updated(state._prefixes, thread_count())
            state._chunks = len(self._chunks)
        return state._prefixes


def _classes_of(sequence: NDArray[Any]) -> int:
    if sequence.ndim != 2:
        raise ValueError(f"each sequence must have shape [T, V]; got {list(sequence.shape)}")
    return sequence.shape[1]


def _integers(name: str, values: Any) -> NDArray[np.int64]:
    array = host_integers(name, values)
    if array.dtype == np.uint64 and array.size:
        as_integer(name, array.max())  # it refuses what would wrap round
    return np.asarray(array, np.int64, order="C")


def _vector(name: str, values: Any) -> NDArray[np.int64]:
    array = _integers(name, values)
    if array.ndim != 1:
        raise ValueError(f"{name} must have one axis; got shape {list(array.shape)}")
    return array

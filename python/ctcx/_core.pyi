"""The native core. An operand is a DLPack capsule, which is consumed, a Buffer, or None.

`run` also takes an array whose type has `__dlpack_c_exchange_api__`.
"""

from collections.abc import Callable, Sequence
from typing import Any

version: str
cpu_isa: str
operations: list[dict[str, Any]]  # the fields of native/ops/description.h
options: list[tuple[str, Any, int, str]]  # each one's name, default, revision and users

# native/bindings/xla/handlers.h describes the custom call. The handlers are capsules.
xla_target: str
xla_cpu_handler: Any
xla_cuda_handler: Any
xla_planned_target: str
xla_planned_handler: Any

class Buffer:
    """Memory borrowed through DLPack, usable any number of times."""

    shape: tuple[int, ...]
    dtype: str
    nbytes: int
    address: int

    def __init__(self, capsule: Any, /) -> None: ...
    @staticmethod
    def described(shape: Sequence[int], dtype: str, /) -> Buffer:
        """A shape and a type with no memory, for `check_inputs`."""

    def with_batch_axis(self) -> Buffer: ...
    def reinterpreted(self, dtype: str, /) -> Buffer:
        """The same elements as another type of the same size."""

    def subarray(self, name: str, offset: int, shape: Sequence[int], dtype: str, /) -> Buffer:
        """A row-major tensor within this contiguous one, `offset` bytes in."""

    def __dlpack__(self, **keywords: Any) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

class NGramModel:
    """native/lm/ngram_model.h describes it."""

    counts: list[int]
    vocabulary_size: int
    lists_words: bool
    is_from_arpa: bool

    def binary(self) -> bytes:
        """A copy of the KenLM binary that it reads. It is empty for a model from ARPA."""

    def words(self) -> list[bytes]: ...
    def knows(self, word: bytes, /) -> bool: ...
    def scores(self, words: Sequence[bytes], after_start: bool, /) -> list[float]: ...

class ArpaReader:
    def __init__(self, file_bytes: int, compressed: bool, /) -> None: ...
    def read(self, chunk: bytes, /) -> None: ...
    def finish(self) -> NGramModel: ...

class ArpaWriter:
    def __init__(self, model: NGramModel, /) -> None: ...
    def next_chunk(self) -> bytes: ...

class Estimator:
    def __init__(self, thresholds: Sequence[int], memory_bytes: int, /) -> None: ...
    def add_sentences(self, sentences: Sequence[bytes], /) -> None: ...
    def finish(self) -> NGramModel: ...

kenlm_binary_mark: bytes
max_ngram_order: int

def read_binary(file: Any, /) -> NGramModel:
    """From any buffer of bytes, which the model holds and does not copy."""

def run(
    name: str,
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    options: tuple[Any, ...],
    workspace: Callable[[int], Any] | Buffer,
    upload: Callable[[Buffer], Any] | None,
    threads: int,
    gomp_parallel: int,
    stream: int,
    /,
) -> None:
    """Runs an operation. `workspace` is memory, or a function that gives so many bytes of it.

    On a GPU, any targets in host memory are checked, and handed to `upload` as one buffer of bytes.
    It gives a copy on the device.

    The threads are those of the OpenMP runtime whose GOMP_parallel is at that address, or with
    0 there, fresh ones.
    """

def copy(destination: Buffer, source: Buffer, stream: int, /) -> None:
    """Copies to or from a GPU in the stream's order, and waits only if the host is to receive."""

def download(source: Buffer, stream: int, /) -> Buffer:
    """Waits for the stream, and gives a copy in host memory with the same strides."""

# native/transcript describes these.
wildcard: int
empty_arc: int
on_blank: int
on_detour: int

def transcript_band(
    heard: Any, starts: Any, frames: int, written: Any, margin: int, all_is_read: bool, /
) -> tuple[Any, Any]:
    """Over NumPy's arrays. The band's ranges, and those of the text that it leaves out."""

def transcript_path(
    logits: Any,
    blanks: Any,
    separators: Any,
    signs: Any,
    arcs: Any,
    graph_ends: Any,
    words: Any,
    word_ends: Any,
    ends_phrase: Any,
    frame_prices: Any,
    detours: Any,
    stray_turn_price: float,
    sign_price: float,
    wildcard_price: float,
    band: Any,
    /,
) -> tuple[float, Any, Any, Any]:
    """The path's score, and each frame's word, label and probability."""

def is_capturing(device: int, stream: int, /) -> bool: ...
def total_edit_distance(pairs: list[tuple[list[int], list[int]]]) -> int: ...
def check_logits_type(dtype: str, /) -> None: ...
def check_sizes(batch: int, frames: int, classes: int, labels: int, /) -> None: ...
def check_inputs(name: str, inputs: Sequence[Any], options: tuple[Any, ...], /) -> None:
    """Checks an operation's inputs, and as many of their values as host memory shows."""

def workspace_bytes(
    name: str, inputs: Sequence[Any], options: tuple[Any, ...], cuda: bool, /
) -> int:
    """The most that an operation takes, on any number of threads. The inputs need no memory."""

def check_apart(name: str, written: Buffer, others: dict[str, Any], /) -> None: ...
def assume_cores(count: int, /) -> int:
    """For tests: lets so many threads work, whatever the machine has. Returns the last count."""

def cuda_architectures() -> list[str]: ...

# native/bindings/tensorflow/op.h describes these.
tensorflow_op: str

def register_tensorflow_op(find: Callable[[str], int], /) -> None: ...
def set_tensorflow_threads(count: int, /) -> None: ...
def register_tensorflow_xla_handlers(get_api: int, /) -> None: ...

# The search for text. native/decoding/text_scorer.h and beam_search.h describe the arguments.
max_beam_width: int
_Reading = tuple[list[int], list[tuple[str, int, int, float]], float, float]

class Pieces:
    def __init__(
        self, pieces: Sequence[tuple[bytes, bool, bool]], blank: int, spaced: bool, /
    ) -> None: ...

class Segmenter:
    def __init__(self, kinds: bytes, spaced: bool, marks_come_apart: bool, /) -> None: ...

class Folding:
    def __init__(self, forms: dict[int, bytes], /) -> None: ...

class Lexicon:
    def __init__(
        self,
        model: NGramModel | None,
        segmenter: Segmenter,
        folding: Folding,
        words: Sequence[bytes],
        spellings: Sequence[bytes],
        /,
    ) -> None: ...

class UnlistedLexicon:
    def __init__(self, model: NGramModel, folding: Folding, /) -> None: ...

class TokenModel:
    def __init__(
        self,
        model: NGramModel,
        pieces: Pieces,
        names: Sequence[Sequence[str]],
        separator: str | None,
        ends_with_separator: bool,
        /,
    ) -> None: ...

class ClosedVocabulary:
    def __init__(
        self, pieces: Pieces, segmenter: Segmenter, folding: Folding, words: Sequence[bytes], /
    ) -> None: ...

class Hotwords:
    def __init__(
        self,
        segmenter: Segmenter,
        folding: Folding,
        phrases: Sequence[bytes],
        weights: Sequence[float],
        /,
    ) -> None: ...

class SearchPlan:
    def __init__(
        self,
        pieces: Pieces,
        segmenter: Segmenter,
        /,
        *,
        lexicon: Lexicon | UnlistedLexicon | None,
        tokens: TokenModel | None,
        closed_vocabulary: ClosedVocabulary | None,
        lm_weight: float,
        word_bonus: float,
        unknown_word_cost: float,
        sentence_marks: bool,
        beam_width: int,
        beam_margin: float,
        class_margin: float,
    ) -> None: ...
    def for_call(
        self,
        top: int,
        top_margin: float,
        hotwords: Hotwords | None,
        context: Sequence[bytes],
        context_labels: Sequence[int],
        /,
    ) -> SearchPlan: ...
    def decode(self, sequences: Sequence[Any], threads: int, /) -> list[list[_Reading]]:
        """A reading has labels, words with their frames and confidences, and the two scores."""

class SearchStream:
    def __init__(self, plan: SearchPlan, /) -> None: ...
    def push(self, logits: Any, /) -> tuple[int, int, _Reading]:
        """How many labels and words of the last reading stand, and what follows them."""

    def finish(self) -> list[_Reading]: ...

class Pattern:
    @staticmethod
    def of_expression(
        pieces: Pieces,
        edges: list[int],
        symbols: list[int],
        transitions: list[list[int]],
        accepting: list[bool],
        /,
    ) -> Pattern: ...
    @staticmethod
    def of_lines(pieces: Pieces, lines: bytes, /) -> Pattern: ...
    def matches_nothing(self) -> bool: ...
    def unspellable(self) -> list[int]: ...
    def decode(
        self, logits: Sequence[Any], top: int, threads: int, /
    ) -> list[tuple[list[tuple[list[int], list[Any], float]], float]]: ...
    def score(self, logits: Sequence[Any], threads: int, /) -> list[float]: ...

class Prefixes:
    def __init__(self, description: Sequence[tuple[int, Sequence[int]]], /) -> None: ...
    def __len__(self) -> int: ...
    def description(self) -> list[tuple[int, list[int]]]: ...
    def select(self, places: Sequence[int], /) -> Prefixes: ...

class PrefixScorer32:
    def __init__(self, batch: int, classes: int, blank: int, normalize: bool, /) -> None: ...
    def append(self, logits: Sequence[Any], threads: int, /) -> None: ...
    def updated(self, prefixes: Prefixes, threads: int, /) -> Prefixes: ...
    def advance(
        self, prefixes: Prefixes, parents: Any, labels: Any, threads: int, /
    ) -> Prefixes: ...
    def score_candidates(self, prefixes: Prefixes, candidates: Any, threads: int, /) -> Any: ...
    def score_all(self, prefixes: Prefixes, threads: int, /) -> Any: ...

PrefixScorer64 = PrefixScorer32  # the same methods, over float64

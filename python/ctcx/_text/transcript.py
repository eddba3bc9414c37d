"""Turns a transcript as people type it into the graphs of its words' spellings."""

import functools
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctcx import _core
from ctcx._text.letters import letters_of
from ctcx._text.orthography import Orthography, Speller
from ctcx._text.readings import readings_of
from ctcx._text.scripts import is_punctuation

# Arcs, each as its source, target and label, in the order of their targets.
Graph = Sequence[tuple[int, int, int]]

_WILDCARD: Graph = [(0, 1, _core.wildcard)]
_NOTHING: Graph = [(0, 1, _core.empty_arc)]


class Graphs(NamedTuple):
    """A transcript as the core takes it. native/transcript/lattice.h describes the fields."""

    arcs: NDArray[np.int32]  # [arcs, 3], of one graph after another
    graph_ends: NDArray[np.int32]
    words: NDArray[np.int32]
    word_ends: NDArray[np.int32]
    ends_phrase: NDArray[np.bool_]


class Transcript:
    """The words of a transcript, and the ways in which a model may write each.

    Attributes:
        texts: The words as typed.
        letters: The whole text as `letters_of` measures it, with a word's first reading.
        ends: How many of those letters there are up to the end of each word.
    """

    def __init__(
        self, typed: Any, orthography: Orthography, spell: Any = None, readings: Any = None
    ) -> None:
        if spell is not None and not callable(spell):
            raise TypeError(f"spell must be a function from a word to its classes; got {spell!r}")
        self.texts = _words_of(typed)
        self._orthography = orthography
        self._spell: Speller | None = spell
        # A book has far more words than distinct ones, and most need no graph.
        self._distinct = list(dict.fromkeys(self.texts))
        numbers = {word: number for number, word in enumerate(self._distinct)}
        self._numbers = np.array([numbers[word] for word in self.texts], np.int32)
        self._labels = functools.cache(functools.partial(orthography.labels, spell=spell))
        self._readings = readings_of(self._distinct, readings)
        self._graphs = {word: self._graph_of_readings(word) for word in self._readings}
        self._refuse_another_script()

        letters = [self._letters(self._readings.get(word, [word])[0]) for word in self._distinct]
        self.letters = np.frombuffer(b"".join([letters[n] for n in self._numbers]), np.uint8)
        self.ends = np.array([*map(len, letters)], np.intp)[self._numbers].cumsum()

    def graphs(self, unread: NDArray[np.int64]) -> tuple[Graphs, NDArray[np.intp]]:
        """The graphs, and for each of their words its number in the transcript.

        The words within each `unread` range of letters become one word with no arcs.
        """
        numbers = self._numbers + 1
        is_kept = np.ones(len(numbers), bool)
        for first, last in np.searchsorted(self.ends, unread):
            numbers[first + 1 : last] = 0
            is_kept[first + 1 : max(last - 1, 0)] = False
        used, words = np.unique(numbers[is_kept], return_inverse=True)
        graphs = [self._graph(self._distinct[n - 1]) if n else [] for n in used]
        arcs = np.array([arc for graph in graphs for arc in graph], np.int32)
        graph_ends = np.cumsum([*map(len, graphs)], dtype=np.int32)
        kept = np.flatnonzero(is_kept)
        word_ends, ends_phrase = self.ends[kept].astype(np.int32), self._ends_phrase()[kept]
        return Graphs(arcs, graph_ends, words.astype(np.int32), word_ends, ends_phrase), kept

    def fewest_labels(self) -> int:
        """The fewest labels that any spelling of the whole transcript has."""
        fewest = [_fewest_labels(self._graph(word)) for word in self._distinct]
        return int(np.array(fewest, np.intp)[self._numbers].sum())

    def _ends_phrase(self) -> NDArray[np.bool_]:
        """For each word, whether punctuation or the transcript's end comes after its letters.

        A run of words in capitals is a phrase too, since headings and speakers' names are often
        typed so, with no punctuation.
        """
        has_sign = functools.cache(is_punctuation)
        at_start = np.array([has_sign(word.lstrip()[:1]) for word in self._distinct], bool)
        at_end = np.array([has_sign(word.rstrip()[-1:]) for word in self._distinct], bool)
        capitals = np.array([len(word) > 1 and word.isupper() for word in self._distinct], bool)
        is_mixed = any(word != word.upper() for word in self._distinct)
        changes_case = np.diff(capitals[self._numbers], append=False) & is_mixed
        return at_end[self._numbers] | np.append(at_start[self._numbers], True)[1:] | changes_case

    def _letters(self, text: str) -> bytes:
        """A user's `spell` may write a word in other letters than its own, such as phones."""
        labels = self._labels(text) if self._spell else None
        return letters_of(self._orthography.text(labels) if labels else text)

    def _graph(self, word: str) -> Graph:
        if word not in self._graphs:
            self._graphs[word] = self._spellings(word) or _WILDCARD
        return self._graphs[word]

    def _graph_of_readings(self, word: str) -> Graph:
        graphs = []
        for reading in self._readings[word]:
            if (graph := self._spellings(reading)) is None:
                raise ValueError(
                    f"the alphabet cannot spell {reading!r}, which is a reading of {word!r}. Write "
                    "it out in the model's letters"
                )
            graphs.append(graph)
        return _any_of(graphs)

    def _spellings(self, text: str) -> Graph | None:
        """None if the alphabet lacks one of the text's letters or digits."""
        if self._spell:
            if (labels := self._labels(text)) is None:
                return None
            arcs: Graph = [(i, i + 1, label) for i, label in enumerate(labels)]
            optional, uncertain = not labels or is_punctuation(text), False
        elif spellings := self._orthography.spellings(text):
            _, arcs, optional, uncertain = spellings
        else:
            return None
        return _any_of([arcs, _NOTHING if optional else [], _WILDCARD if uncertain else []])

    def _refuse_another_script(self) -> None:
        """Raises if no word can be spelled because of its script. Numbers alone are allowed."""
        if any(label >= 0 for word in self._distinct for _, _, label in self._graph(word)):
            return
        text = " ".join(self._distinct)
        letters = [c for word in self._orthography.reduce(text) for c in word if c.isalpha()]
        if letters and not self._orthography.has_letter_of(text):
            raise ValueError(
                "the alphabet can spell no word of the transcript: it has none of its letters, "
                f"such as {letters[0]!r}. Use a model for that language, or transliterate the text"
            )


def _any_of(graphs: Iterable[Graph]) -> Graph:
    """Puts graphs side by side, with one start and one end."""
    sized = [(graph, max(target for _, target, _ in graph)) for graph in graphs if graph]
    end = 1 + sum(last - 1 for _, last in sized)
    arcs, offset = [], 0
    for graph, last in sized:
        nodes = [0, *range(offset + 1, offset + last), end]
        arcs += [(nodes[source], nodes[target], label) for source, target, label in graph]
        offset += last - 1
    return sorted(arcs, key=operator.itemgetter(1))


def _fewest_labels(graph: Graph) -> int:
    fewest = {0: 0}  # up to each node
    for source, target, label in graph:
        count = fewest[source] + (label != _core.empty_arc)
        fewest[target] = min(count, fewest.get(target, count))
    return fewest[graph[-1][1]]


def _words_of(transcript: Any) -> list[str]:
    if isinstance(transcript, str):
        return transcript.removeprefix("\ufeff").split()
    unordered = isinstance(transcript, (bytes, set, frozenset, Mapping))
    if unordered or not isinstance(transcript, Iterable):
        raise TypeError(
            f"transcript must be a string or a list of strings; got {type(transcript).__name__}"
        )
    words = list(transcript)
    for word in words:
        if not isinstance(word, str):
            raise TypeError(f"transcript must be a string or a list of strings; got {word!r} in it")
    return list(map(str, words))

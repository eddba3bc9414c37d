"""ESPnet's `CTCPrefixScorer`, for its plain, batched and streaming beam searches."""

import importlib
from dataclasses import dataclass
from typing import Any

import torch

from ctcx.compat._joint_scores import Continuations, Hypotheses, JointScorer

__all__ = ["CTCPrefixScorer"]

_BLANK, _LOG_ZERO = 0, -1e10
_ORIGINALS = ("espnet2.legacy.nets.scorers.ctc", "espnet.nets.scorers.ctc")  # the newer first


def _original() -> Any:
    """ESPnet's searches tell scorers apart by their classes, so ours must derive from its own."""
    for name in _ORIGINALS:
        try:
            return importlib.import_module(name).CTCPrefixScorer
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):  # ESPnet is there, but lacks something
                raise
    return object


@dataclass(frozen=True)
class _Choice:
    """One hypothesis's state. The recursion waits until the whole beam's can run in one call."""

    scored: Continuations
    parent: int
    label: int


@dataclass(frozen=True)
class _Candidates:
    """The state that `score_partial` gives. The search picks from it by place, and not by class."""

    scored: Continuations
    labels: list[int]


class CTCPrefixScorer(_original()):  # type: ignore[misc]
    """ESPnet's scorer, computed by [`ctcx.PrefixScorer`][ctcx.PrefixScorer].

    The scores are exact, as ESPnet's are with a window margin of 0. They stay exact in a stream,
    where ESPnet lets a hypothesis have only blanks in new frames, so streamed results may differ.
    The methods are those that ESPnet's beam searches call.

    Args:
        ctc: The model's CTC module, whose blank is class 0.
        eos: The class that ends a sentence.
        window_margin: Has no effect.
    """

    _scorer: JointScorer

    def __init__(self, ctc: Any, eos: int, window_margin: int = 0) -> None:
        self.ctc, self.eos, self.window_margin = ctc, eos, window_margin

    def init_state(self, x: torch.Tensor) -> None:
        self.batch_init_state(x)

    def batch_init_state(self, x: torch.Tensor, xs_lengths: torch.Tensor | None = None) -> None:
        log_probs = self.ctc.log_softmax(x.unsqueeze(0) if x.dim() == 2 else x)
        self._scorer = JointScorer(log_probs, xs_lengths, _BLANK, self.eos, _LOG_ZERO)

    def score_partial(
        self, y: torch.Tensor, ids: torch.Tensor, state: Any, x: torch.Tensor
    ) -> tuple[torch.Tensor, Any]:
        is_every_class = len(ids) == self._scorer.classes
        candidates = None if is_every_class else ids[None]
        scores, scored = self._scorer.score(self._hypotheses([state]), candidates)
        return scores[0, ids].to(x.dtype), _Candidates(scored, ids.tolist())

    def batch_score_partial(
        self, y: torch.Tensor, ids: torch.Tensor | None, state: list[Any], x: torch.Tensor
    ) -> tuple[torch.Tensor, Any]:
        return self._scorer.score(self._hypotheses(state), ids)

    def select_state(self, state: Any, i: Any, new_id: Any = None) -> Any:
        if isinstance(state, Continuations):
            return _Choice(state, int(i), int(new_id))
        if isinstance(state, _Candidates):
            return _Choice(state.scored, 0, state.labels[i])
        return None if state is None else state[i]

    def batch_select_state(self, state: Continuations, best_ids: torch.Tensor) -> list[Any]:
        pairs = zip(*self._scorer.parents_and_labels(state, best_ids), strict=True)
        return [_Choice(state, parent, label) for parent, label in pairs]

    def extend_prob(self, x: torch.Tensor) -> None:
        """`x` is the encoder's output so far, of which only the new frames are taken."""
        if len(x) > self._scorer.frames:
            self._scorer.append(self.ctc.log_softmax(x.unsqueeze(0))[:, self._scorer.frames :])

    def extend_state(self, state: list[Any]) -> list[Any]:
        """A state catches up with the new frames when it is next used."""
        return list(state)

    def _hypotheses(self, choices: list[Any]) -> Hypotheses:
        if choices[0] is None:
            return self._scorer.start(len(choices))
        scored = choices[0].scored
        if any(choice.scored is not scored for choice in choices):
            raise ValueError("the hypotheses of a batch must all come from one step of the search")
        parents, labels = [x.parent for x in choices], [x.label for x in choices]
        return self._scorer.advance(scored, parents, labels)

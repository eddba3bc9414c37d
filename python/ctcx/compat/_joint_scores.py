"""Prefix scores in the form that ESPnet's beam search adds up, which SpeechBrain's has adopted.

A label's score is what it adds to its prefix's, the end of the sentence has a class of its own, and
a large negative number stands for the log of 0.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ctcx import PrefixScorer, PrefixState


@dataclass(frozen=True)
class Hypotheses:
    prefixes: PrefixState
    totals: NDArray[Any]  # the log-probability of each prefix


@dataclass(frozen=True)
class Continuations:
    prefixes: PrefixState
    # [N, V]: the log-probability of each prefix followed by each class, or -inf if not scored.
    totals: NDArray[Any]


class JointScorer:
    def __init__(
        self, logits: torch.Tensor, lengths: Any, blank: int, eos: int, log_zero: float
    ) -> None:
        self._scorer = PrefixScorer(_on_host(logits), lengths, blank=blank)
        self._batch, self.frames, self.classes = logits.shape
        self._blank, self._eos, self._log_zero = blank, eos, log_zero
        self._device, self._dtype = logits.device, logits.dtype

    def append(self, logits: torch.Tensor) -> None:
        self._scorer.append(_on_host(logits))
        self.frames += logits.shape[1]

    def start(self, count: int) -> Hypotheses:
        """Empty hypotheses, of which each sequence in turn has an equal share."""
        sequences = np.arange(self._batch).repeat(count // self._batch)
        return Hypotheses(self._scorer.start().select(sequences), np.zeros(count, np.float32))

    def score(
        self, hypotheses: Hypotheses, candidates: torch.Tensor | None
    ) -> tuple[torch.Tensor, Continuations]:
        """[N, V]. The end of the sentence is scored whether or not it is a candidate."""
        prefixes, count = hypotheses.prefixes, len(hypotheses.prefixes)
        if candidates is None:
            totals = self._scorer.scores(prefixes)
        else:
            columns = np.column_stack([candidates.numpy(force=True), np.full(count, self._blank)])
            scores = self._scorer.scores(prefixes, columns)
            totals = np.full((count, self.classes), -np.inf, scores.dtype)
            totals[np.arange(count)[:, None], columns] = scores
        ended = totals[:, self._blank].copy()
        totals[:, self._blank] = -np.inf
        totals[:, self._eos] = ended

        # An impossible hypothesis, which a search takes only to fill its beam, must stay so.
        before = np.where(hypotheses.totals > -np.inf, hypotheses.totals, np.inf)
        gains = torch.from_numpy(totals - before[:, None]).clamp_(min=self._log_zero)
        return gains.to(self._device, self._dtype), Continuations(prefixes, totals)

    def advance(self, scored: Continuations, parents: Any, labels: Any) -> Hypotheses:
        parents, labels = np.asarray(parents), np.asarray(labels)
        totals = scored.totals[parents, labels]
        # Nothing follows the blank, so any label may hold such a hypothesis's place.
        is_blank = labels == self._blank
        totals[is_blank] = -np.inf
        labels = np.where(is_blank, (self._blank + 1) % self.classes, labels)
        return Hypotheses(self._scorer.advance(scored.prefixes, parents, labels), totals)

    def parents_and_labels(
        self, scored: Continuations, best: torch.Tensor
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Reads [B, beam] of `hypothesis * V + label`, where each sequence counts from 0."""
        parents, labels = np.divmod(best.numpy(force=True), self.classes)
        firsts = np.arange(self._batch) * (len(scored.prefixes) // self._batch)
        return (parents + firsts[:, None]).ravel(), labels.ravel()


def _on_host(logits: torch.Tensor) -> NDArray[Any]:
    return logits.to(torch.promote_types(logits.dtype, torch.float32)).numpy(force=True)

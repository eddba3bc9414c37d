"""SpeechBrain's `CTCScorer`, for its `ScorerBuilder`, which knows a scorer by its class's name."""

from types import SimpleNamespace
from typing import Any

import torch

from ctcx.compat._joint_scores import JointScorer

__all__ = ["CTCScorer"]

_LOG_ZERO = -1e20


class CTCScorer:
    """SpeechBrain's scorer, computed by [`ctcx.PrefixScorer`][ctcx.PrefixScorer].

    The methods are those that SpeechBrain's `ScorerBuilder` calls.

    Args:
        ctc_fc: The layer that turns the encoder's output into logits.
        blank_index: The blank's class.
        eos_index: The class that ends a sentence.
        ctc_window_size: Has no effect, since the scores are always exact.
    """

    ctc_score = SimpleNamespace(minus_inf=_LOG_ZERO)  # ScorerBuilder blocks the blank with this
    _scorer: JointScorer

    def __init__(
        self, ctc_fc: Any, blank_index: int, eos_index: int, ctc_window_size: int = 0
    ) -> None:
        self.ctc_fc, self.blank_index, self.eos_index = ctc_fc, blank_index, eos_index
        self.ctc_window_size = ctc_window_size

    def reset_mem(self, x: torch.Tensor, enc_lens: torch.Tensor) -> None:
        logits = self.ctc_fc(x)
        self._scorer = JointScorer(logits, enc_lens, self.blank_index, self.eos_index, _LOG_ZERO)

    def score(
        self, inp_tokens: torch.Tensor, memory: Any, candidates: torch.Tensor | None, attn: Any
    ) -> tuple[torch.Tensor, Any]:
        hypotheses = self._scorer.start(len(inp_tokens)) if memory is None else memory
        return self._scorer.score(hypotheses, candidates)

    def permute_mem(self, memory: Any, index: torch.Tensor) -> Any:
        return self._scorer.advance(memory, *self._scorer.parents_and_labels(memory, index))

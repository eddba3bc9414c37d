"""Connectionist Temporal Classification: training, alignment and decoding, in any framework."""

from ctcx._api.head import linear_ctc_loss
from ctcx._api.loss import ctc_loss, ctc_loss_and_grad, posteriors, priors
from ctcx._api.paths import align, beam_decode, best_path, greedy_decode
from ctcx._api.queries import build_info, feasible, validate, workspace_size
from ctcx._core import version as _version
from ctcx._ops.results import Alignment, Beams, BestPath
from ctcx._text.align_words import WordAlignment, align_words
from ctcx._text.alphabet import Alphabet
from ctcx._text.decoder import Decoder
from ctcx._text.error_rate import error_rate
from ctcx._text.hypothesis import Hypothesis
from ctcx._text.ngram_model import NGramModel
from ctcx._text.pattern import Match, Pattern
from ctcx._text.prefix_scorer import PrefixScorer, PrefixState
from ctcx._text.stream import DecoderStream
from ctcx._text.word import Word
from ctcx.frontends._shared.recycling import release_memory

__version__ = _version
__all__ = [
    "Alignment",
    "Alphabet",
    "Beams",
    "BestPath",
    "Decoder",
    "DecoderStream",
    "Hypothesis",
    "Match",
    "NGramModel",
    "Pattern",
    "PrefixScorer",
    "PrefixState",
    "Word",
    "WordAlignment",
    "align",
    "align_words",
    "beam_decode",
    "best_path",
    "build_info",
    "ctc_loss",
    "ctc_loss_and_grad",
    "error_rate",
    "feasible",
    "greedy_decode",
    "linear_ctc_loss",
    "posteriors",
    "priors",
    "release_memory",
    "validate",
    "workspace_size",
]

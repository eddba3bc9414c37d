"""Checks one sequence's scores against its alphabet."""

import numpy as np
from numpy.typing import NDArray

from ctcx._text.alphabet import Alphabet

_ROUNDING_OF_A_SUM = 0.02  # enough for probabilities in bfloat16


def check_shape(logits: NDArray[np.float32], alphabet: Alphabet, name: str) -> None:
    if not isinstance(alphabet, Alphabet):
        raise TypeError(f"alphabet must be a ctcx.Alphabet; got {type(alphabet).__name__}")
    if logits.ndim != 2:
        raise ValueError(f"{name} must have shape [T, V]; got {list(logits.shape)}")
    if logits.shape[1] != len(alphabet):
        raise _wrong_size(name, logits.shape, alphabet)


def check_scores(logits: NDArray[np.float32], name: str) -> None:
    """Checks the frames that count, [T, V]."""
    if not logits.size:
        return
    least, most = logits.min(), logits.max()  # which is much quicker than frame by frame
    if not -np.inf < least <= most < np.inf and not np.isfinite(best := logits.max(axis=1)).all():
        frame = np.isfinite(best).argmin()
        fault = "-inf for every class" if best[frame] < 0 else best[frame]
        advice = ". If it is padding, cut it off" if best[frame] < 0 else ""
        raise ValueError(f"{name} must be numbers; got {fault} in frame {frame}{advice}")
    refuse_probabilities(logits, name)


def refuse_probabilities(logits: NDArray[np.float32], name: str) -> None:
    """The part of `check_scores` that a search cannot do. It seldom reads more than one score."""
    if not (logits.size and 0 <= logits.item(0) <= 1 and logits.min() >= 0 and logits.max() <= 1):
        return
    if np.abs(logits.sum(axis=1) - 1).max() < _ROUNDING_OF_A_SUM:
        raise ValueError(
            f"{name} must be logits or log-probabilities; got probabilities, since every frame "
            "adds up to 1. Take their log first"
        )


def _wrong_size(name: str, shape: tuple[int, ...], alphabet: Alphabet) -> ValueError:
    frames, classes = shape
    hints = ["If they are [V, T], transpose them"] if frames == len(alphabet) else []
    if classes > len(alphabet):
        hints += _hints_at_missing_tokens(classes - len(alphabet.tokens), alphabet)
    elif "" in alphabet.tokens[1:] or "<unused>" in alphabet.tokens:
        hints.append("An empty line in a list of tokens counts as a class: delete any that is none")
    if classes < len(alphabet):
        hints.append(
            "tokenizer.get_vocab() may end in added tokens that the model lacks: keep those with "
            f"a class below {classes}"
        )
    return ValueError(
        f"{name} must have the alphabet's {len(alphabet)} classes; got {classes}, in shape "
        f"{list(shape)}. {'. '.join(hints)}"
    )


def _hints_at_missing_tokens(missing: int, alphabet: Alphabet) -> list[str]:
    """Hints that also say where the tokens go, since the wrong order would decode as garbage."""
    by_count = {
        1: f"If the blank comes after the tokens, as in NeMo, pass blank={len(alphabet.tokens)} to "
        "Alphabet. If it comes before them, as in PaddleOCR, use ['<blank>', *tokens]",
        2: "For PaddleOCR's tokens, use ['<blank>', *tokens, ' ']",
        4: "For fairseq's tokens, use ['<s>', '<pad>', '</s>', '<unk>', *tokens] and blank=0",
    }
    if missing == 1 and alphabet.tokens[0] == "<blank>":
        by_count[1] = "If the model also reads spaces, as PaddleOCR's do, add ' ' as the last token"
    added = "A vocab.json often lacks its model's added tokens: use tokenizer.get_vocab()"
    return [by_count[missing], added] if missing in by_count else [added]

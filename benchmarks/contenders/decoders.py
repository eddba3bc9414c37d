"""Decoders. Each is made for an alphabet and a model, and reads one sequence on one core."""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ctcx
import prompts
from ctcx.compat import pyctcdecode as drop_in

Read = Callable[[NDArray[np.float32]], str]  # from log-probabilities, with the blank first

model_at = functools.cache(ctcx.NGramModel)


def _text(tokens: list[str], labels: Any) -> str:
    text = "".join(tokens[label] for label in labels if label > 0 and tokens[label][0] != "<")
    return text.replace("|", " ").replace("▁", " ")


def greedy(tokens: list[str]) -> Read:
    return lambda scores: _text(tokens, ctcx.greedy_decode(scores)[0].tolist())


def ours(
    tokens: list[str], arpa: Path, hotwords: int = 0, with_words_said: bool = False, **settings: Any
) -> Read:
    decoder = _decoder(tuple(tokens), arpa).replace(**settings)
    if not hotwords:
        return lambda scores: decoder.decode(scores)[0].text
    chosen = _some_words(arpa, hotwords)
    if with_words_said:
        chosen += sorted({x for x in " ".join(prompts.in_letters().texts).split() if len(x) > 4})
    return lambda scores: decoder.decode(scores, hotwords=chosen)[0].text


@functools.cache
def _decoder(tokens: tuple[str, ...], arpa: Path) -> ctcx.Decoder:
    return ctcx.Decoder(ctcx.Alphabet(tokens), model_at(arpa))


def our_drop_in(tokens: list[str], arpa: Path) -> Read:
    return drop_in.build_ctcdecoder(tokens, arpa).decode


def our_labels(tokens: list[str], _: Path, beam_width: int) -> Read:
    def read(scores: NDArray[np.float32]) -> str:
        return _text(tokens, ctcx.beam_decode(scores, beam_width=beam_width).labels[0].tolist())

    return read


def pyctcdecode(tokens: list[str], arpa: Path) -> Read:
    from pyctcdecode import build_ctcdecoder

    return build_ctcdecoder(tokens, str(arpa)).decode


def tensorflow(tokens: list[str], _: Path, beam_width: int) -> Read:
    import tensorflow as tf

    def read(scores: NDArray[np.float32]) -> str:
        blank_last = np.roll(scores, -1, axis=1)[:, None]
        (found,), _ = tf.nn.ctc_beam_search_decoder(blank_last, [len(scores)], beam_width)
        return _text(tokens, (found.values.numpy() + 1).tolist())

    return read


def flashlight(
    tokens: list[str],
    arpa: Path,
    beam_size: int = 50,
    beam_size_token: int | None = None,
    beam_threshold: float = 50,
) -> Read:
    """Set up as torchaudio's `ctc_decoder` does it, and with its defaults."""
    from flashlight.lib.text import decoder as library

    words, lm, trie = _flashlight_parts(tuple(tokens), arpa)
    options = library.LexiconDecoderOptions(
        beam_size=beam_size,
        beam_size_token=beam_size_token or len(tokens),
        beam_threshold=beam_threshold,
        lm_weight=2,
        word_score=0,
        unk_score=-math.inf,
        sil_score=0,
        log_add=False,
        criterion_type=library.CriterionType.CTC,
    )
    unknown, separator = words.get_index("<unk>"), tokens.index("|")
    decoder = library.LexiconDecoder(options, trie, lm, separator, 0, unknown, [], False)

    def read(scores: NDArray[np.float32]) -> str:
        best, *_ = decoder.decode(scores.ctypes.data, *scores.shape)
        return " ".join(words.get_entry(word) for word in best.words if word >= 0)

    return read


@functools.cache
def _flashlight_parts(tokens: tuple[str, ...], arpa: Path) -> tuple[Any, Any, Any]:
    from flashlight.lib.text.decoder import SmearingMode, Trie
    from flashlight.lib.text.decoder.kenlm import KenLM
    from flashlight.lib.text.dictionary import Dictionary

    spelled = list(filter(set(tokens).issuperset, model_at(arpa).words()))
    words = Dictionary([*spelled, "<unk>"])
    lm, trie = KenLM(str(arpa), words), Trie(len(tokens), tokens.index("|"))
    start = lm.start(False)
    for index, word in enumerate(spelled):
        trie.insert([tokens.index(x) for x in f"{word}|"], index, lm.score(start, index)[1])
    trie.smear(SmearingMode.MAX)
    return words, lm, trie


def _some_words(arpa: Path, count: int) -> list[str]:
    """Long ones, at random, as names would be."""
    words = [word for word in model_at(arpa).words() if word.isalpha() and len(word) > 6]
    return np.random.default_rng(0).permutation(words)[:count].tolist()

"""A drop-in for pyctcdecode's decoder, which translates its arguments for `ctcx.Decoder`."""

import dataclasses
import functools
import os
import warnings
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

import ctcx
from ctcx.compat.pyctcdecode import constants
from ctcx.compat.pyctcdecode._alphabet import Alphabet, as_ctcx
from ctcx.compat.pyctcdecode._language_model import LanguageModel

Frames = tuple[int, int]
WordFrames = tuple[str, Frames]
LMState = tuple[str, ...] | None  # the latest words
OutputBeam = tuple[str, LMState, list[WordFrames], float, float]
OutputBeamMPSafe = tuple[str, list[WordFrames], float, float]

_ROUNDING_OF_A_SUM = 0.02


class BeamSearchDecoderCTC:
    """pyctcdecode's decoder. `build_ctcdecoder` is the usual way to make one.

    Args:
        alphabet: The model's labels.
        language_model: A language model with its weights, or None.
    """

    def __init__(self, alphabet: Alphabet, language_model: LanguageModel | None = None) -> None:
        self._alphabet, self._language_model = alphabet, language_model
        if language_model is None:
            self._decoder = ctcx.Decoder(as_ctcx(alphabet))
        else:
            model, unigrams = language_model.kenlm_model, language_model.unigrams
            settings = _settings_of(language_model)
            self._decoder = ctcx.Decoder(as_ctcx(alphabet), model, vocabulary=unigrams, **settings)

    def reset_params(
        self,
        alpha: float | None = None,
        beta: float | None = None,
        unk_score_offset: float | None = None,
        lm_score_boundary: bool | None = None,
    ) -> None:
        """Changes those of the weights of `build_ctcdecoder` that are not None."""
        if self._language_model is None:
            return
        given = dict(
            alpha=alpha,
            beta=beta,
            unk_score_offset=unk_score_offset,
            score_boundary=lm_score_boundary,
        )
        changes: dict[str, Any] = {name: x for name, x in given.items() if x is not None}
        # A bad value raises here, before anything has changed.
        self._decoder.replace(**_settings_of(dataclasses.replace(self._language_model, **changes)))
        self._language_model.reset_params(**changes)

    def decode_beams(
        self,
        logits: Any,
        beam_width: int = constants.DEFAULT_BEAM_WIDTH,
        beam_prune_logp: float = constants.DEFAULT_PRUNE_LOGP,
        token_min_logp: float = constants.DEFAULT_MIN_TOKEN_LOGP,
        prune_history: bool = constants.DEFAULT_PRUNE_BEAMS,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = constants.DEFAULT_HOTWORD_WEIGHT,
        lm_start_state: LMState = None,
    ) -> list[OutputBeam]:
        """Decodes one sequence into its best texts.

        Args:
            logits: [T, V]. Rows that add up to 1 are taken as probabilities.
            beam_width: How many prefixes the search keeps.
            beam_prune_logp: Prefixes that score this much below the best are dropped.
            token_min_logp: Classes below this log-probability are not tried. Here it counts from
                each frame's best class.
            prune_history: Has no effect.
            hotwords: Words or phrases to favour. One that the labels cannot spell is left out, with
                a warning.
            hotword_weight: What each hotword earns.
            lm_start_state: A state from one of this decoder's earlier results, to go on from.

        Returns:
            For each text, best first: the text, the language model's state, the words with their
                frames, the acoustic score, and the total score.
        """
        pruning = beam_width, beam_prune_logp, token_min_logp
        (beams,) = self._search(
            [logits], pruning, beam_width, hotwords, hotword_weight, lm_start_state
        )
        return [
            (x.text, self._state_after(lm_start_state, x), _frames(x), x.acoustic_score, x.score)
            for x in beams
        ]

    def decode_beams_batch(
        self,
        pool: Any,
        logits_list: Iterable[Any],
        beam_width: int = constants.DEFAULT_BEAM_WIDTH,
        beam_prune_logp: float = constants.DEFAULT_PRUNE_LOGP,
        token_min_logp: float = constants.DEFAULT_MIN_TOKEN_LOGP,
        prune_history: bool = constants.DEFAULT_PRUNE_BEAMS,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = constants.DEFAULT_HOTWORD_WEIGHT,
    ) -> list[list[OutputBeamMPSafe]]:
        """For each sequence in `logits_list`, what `decode_beams` gives, without the states.

        `pool` is not used and may be None, since a batch runs on threads.
        """
        pruning = beam_width, beam_prune_logp, token_min_logp
        batch = self._search(logits_list, pruning, beam_width, hotwords, hotword_weight)
        return [[(x.text, _frames(x), x.acoustic_score, x.score) for x in beams] for beams in batch]

    def decode(
        self,
        logits: Any,
        beam_width: int = constants.DEFAULT_BEAM_WIDTH,
        beam_prune_logp: float = constants.DEFAULT_PRUNE_LOGP,
        token_min_logp: float = constants.DEFAULT_MIN_TOKEN_LOGP,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = constants.DEFAULT_HOTWORD_WEIGHT,
        lm_start_state: LMState = None,
    ) -> str:
        """The best text of one sequence. `decode_beams` explains the arguments."""
        pruning = beam_width, beam_prune_logp, token_min_logp
        ((best,),) = self._search([logits], pruning, 1, hotwords, hotword_weight, lm_start_state)
        return best.text

    def decode_batch(
        self,
        pool: Any,
        logits_list: Iterable[Any],
        beam_width: int = constants.DEFAULT_BEAM_WIDTH,
        beam_prune_logp: float = constants.DEFAULT_PRUNE_LOGP,
        token_min_logp: float = constants.DEFAULT_MIN_TOKEN_LOGP,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = constants.DEFAULT_HOTWORD_WEIGHT,
    ) -> list[str]:
        """The best text of each sequence. The arguments are those of `decode_beams_batch`."""
        pruning = beam_width, beam_prune_logp, token_min_logp
        return [x.text for (x,) in self._search(logits_list, pruning, 1, hotwords, hotword_weight)]

    def save_to_dir(self, filepath: str | os.PathLike[str]) -> None:
        """Saves the decoder in the folder `filepath`, which must not hold a model already."""
        folder = Path(filepath)
        model_folder = folder / "language_model"
        if model_folder.exists():  # it would be loaded as this decoder's, even if this has none
            raise FileExistsError(f"{model_folder} exists already; remove it, or save elsewhere")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "alphabet.json").write_text(self._alphabet.dumps(), "utf-8")
        if self._language_model:
            model_folder.mkdir()
            self._language_model.save_to_dir(model_folder)

    @classmethod
    def load_from_dir(
        cls, filepath: str | os.PathLike[str], unigram_encoding: str | None = None
    ) -> "BeamSearchDecoderCTC":
        """Loads a saved folder. Its `unigrams.txt` is in `unigram_encoding`, or else in UTF-8."""
        folder = Path(filepath)
        if "alphabet.json" not in os.listdir(folder):
            raise ValueError(f"{folder} is not a saved decoder: it has no alphabet.json")
        alphabet = Alphabet.loads((folder / "alphabet.json").read_text("utf-8-sig"))
        if not (folder / "language_model").exists():
            return cls(alphabet)
        return cls(
            alphabet, LanguageModel.load_from_dir(folder / "language_model", unigram_encoding)
        )

    @classmethod
    def load_from_hf_hub(
        cls, model_id: str, cache_dir: str | None = None, **kwargs: Any
    ) -> "BeamSearchDecoderCTC":
        """Downloads and loads only the decoder's files of the Hugging Face model `model_id`.

        `cache_dir` and `kwargs` go to `huggingface_hub.snapshot_download`.
        """
        from huggingface_hub import snapshot_download

        kwargs.setdefault("allow_patterns", ["alphabet.json", "language_model/*"])
        return cls.load_from_dir(snapshot_download(model_id, cache_dir=cache_dir, **kwargs))

    def cleanup(self) -> None:
        """There is nothing to do: a model is freed with the last decoder that uses it."""

    @classmethod
    def clear_class_models(cls) -> None:
        """There is nothing to do, since the class keeps no models."""

    def _search(
        self,
        logits_list: Iterable[Any],
        pruning: tuple[int, float, float],
        top: int,
        hotwords: Iterable[str] | None,
        hotword_weight: float,
        start_state: LMState = None,
    ) -> list[list[ctcx.Hypothesis]]:
        beam_width, beam_prune_logp, token_min_logp = pruning
        if not beam_prune_logp <= 0:
            raise ValueError(f"beam_prune_logp must be 0 or less; got {beam_prune_logp}")
        if isinstance(hotwords, str):
            raise TypeError("hotwords must be a list of strings; got str")
        if not isinstance(start_state, (tuple, type(None))):
            kind = type(start_state).__name__
            raise TypeError(f"lm_start_state must come from this decoder's beams; got {kind}")
        decoder = self._decoder.replace(
            beam_width=beam_width,
            beam_margin=-beam_prune_logp,
            class_margin=max(-token_min_logp, 0),
            **(_settings_of(self._language_model) if self._language_model else {}),
        )
        return decoder.decode(
            [_as_logits(scores) for scores in logits_list],
            top=top,
            top_margin=-beam_prune_logp,
            hotwords=() if hotwords is None else _spelled(decoder.alphabet, tuple(hotwords)),
            hotword_weight=hotword_weight,
            context=start_state or (),
        )

    def _state_after(self, start: LMState, hypothesis: ctcx.Hypothesis) -> LMState:
        if self._language_model is None:
            return None
        order = self._language_model.order
        return (*(start or ()), *(word.text for word in hypothesis.words[-order:]))[-order:]


def build_ctcdecoder(
    labels: Iterable[str],
    kenlm_model_path: str | os.PathLike[str] | None = None,
    unigrams: Collection[str] | None = None,
    alpha: float = constants.DEFAULT_ALPHA,
    beta: float = constants.DEFAULT_BETA,
    unk_score_offset: float = constants.DEFAULT_UNK_LOGP_OFFSET,
    lm_score_boundary: bool = constants.DEFAULT_SCORE_LM_BOUNDARY,
) -> BeamSearchDecoderCTC:
    """Makes a decoder.

    Args:
        labels: Each class's token, in order, or a tokenizer's `get_vocab()`.
        kenlm_model_path: An ARPA file or a KenLM binary, or None for no language model.
        unigrams: The known words. Any other is scored as `<unk>`. By default they are the model's
            own, whatever its format.
        alpha: The weight of the language model.
        beta: What each word earns.
        unk_score_offset: What is added to an unknown word's log10 probability.
        lm_score_boundary: Whether the start and end of the sentence are scored.
    """
    alphabet = Alphabet.build_alphabet(labels)
    if kenlm_model_path is None:
        return BeamSearchDecoderCTC(alphabet)
    model = ctcx.NGramModel(kenlm_model_path)
    return BeamSearchDecoderCTC(
        alphabet, LanguageModel(model, unigrams, alpha, beta, unk_score_offset, lm_score_boundary)
    )


def _settings_of(language_model: LanguageModel) -> dict[str, Any]:
    return {
        "lm_weight": language_model.alpha,
        "word_bonus": language_model.beta,
        "unknown_word_cost": -language_model.unk_score_offset * constants.LOG_BASE_CHANGE_FACTOR,
        "sentence_marks": language_model.score_boundary,
    }


def _frames(hypothesis: ctcx.Hypothesis) -> list[WordFrames]:
    # Only an aligned word may lack its frames, and never a decoded one.
    return [(word.text, cast(Frames, (word.start, word.end))) for word in hypothesis.words]


def _as_logits(scores: Any) -> Any:
    """Integers count as floats, and rows that add up to 1 as probabilities."""
    scores = scores.numpy() if hasattr(scores, "numpy") and not hasattr(scores, "min") else scores
    if getattr(scores, "ndim", None) != 2:
        return scores
    if "int" in str(scores.dtype).lower():
        scores = _as_doubles(scores)
    if 0 in scores.shape or not scores[0].min() >= 0:
        return scores
    rows = _as_doubles(scores)
    unpadded = rows[(rows != rows[:, :1]).any(axis=1)]
    if (unpadded < 0).any() or not (abs(unpadded.sum(axis=1) - 1) < _ROUNDING_OF_A_SUM).all():
        return scores
    return np.log(np.maximum(rows, constants.MIN_TOKEN_CLIP_P))


def _as_doubles(scores: Any) -> NDArray[np.float64]:
    rows = scores if isinstance(scores, np.ndarray) else np.array(scores.tolist())
    return rows.astype(np.float64).reshape(tuple(scores.shape))


@functools.lru_cache(16)
def _spelled(alphabet: ctcx.Alphabet, hotwords: tuple[str, ...]) -> list[str]:
    """Drops, with a warning, hotwords that cannot be spelled. pyctcdecode accepts those."""
    decoder, kept = ctcx.Decoder(alphabet), []
    for hotword in hotwords:
        try:
            decoder.stream(hotwords=[hotword])
        except ValueError as error:
            warnings.warn(f"{error}. It is left out", stacklevel=4)
        else:
            kept.append(hotword)
    return kept

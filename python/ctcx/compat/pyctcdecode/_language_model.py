"""A language model with its weights, and the folder in which pyctcdecode keeps them."""

import contextlib
import dataclasses
import json
import os
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

import ctcx
from ctcx.compat.pyctcdecode import constants
from ctcx.compat.pyctcdecode._json import parsed

_WEIGHTS = ("alpha", "beta", "unk_score_offset", "score_boundary")
_ENDINGS = (".arpa", ".arpa.gz", ".arpa.bz2", ".arpa.xz", ".bin", ".binary")


@dataclasses.dataclass
class LanguageModel:
    """A language model with its weights, which `build_ctcdecoder` explains.

    Attributes:
        kenlm_model: A `ctcx.NGramModel`. A `kenlm.Model` may be given, and its file is read again.
        unigrams: The known words, or None for the model's own.
        alpha: The weight of the model.
        beta: What each word earns.
        unk_score_offset: What is added to an unknown word's log10 probability.
        score_boundary: Whether the start and end of the sentence are scored.
    """

    kenlm_model: Any
    unigrams: Collection[str] | None = dataclasses.field(default=None, repr=False)
    alpha: float = constants.DEFAULT_ALPHA
    beta: float = constants.DEFAULT_BETA
    unk_score_offset: float = constants.DEFAULT_UNK_LOGP_OFFSET
    score_boundary: bool = constants.DEFAULT_SCORE_LM_BOUNDARY

    def __post_init__(self) -> None:
        if not isinstance(self.kenlm_model, ctcx.NGramModel):
            if not hasattr(self.kenlm_model, "path"):
                kind = type(self.kenlm_model).__name__
                raise TypeError(f"kenlm_model must be a ctcx.NGramModel(path); got {kind}")
            self.kenlm_model = ctcx.NGramModel(self.kenlm_model.path)
        # pyctcdecode saves an empty list where it was given none.
        if self.unigrams is not None and len(self.unigrams) == 0:
            self.unigrams = None

    def __hash__(self) -> int:
        return hash(self.kenlm_model)  # the weights may change, and the words may be a list

    @property
    def order(self) -> int:
        """The length of the model's longest n-grams."""
        return self.kenlm_model.order

    def reset_params(self, **params: Any) -> None:
        """Sets those weights that are given and not None, for every decoder that has this model."""
        for name in _WEIGHTS:
            if params.get(name) is not None:
                setattr(self, name, params[name])

    def save_to_dir(
        self, filepath: str | os.PathLike[str], unigram_encoding: str | None = None
    ) -> None:
        """Writes the model, its weights and its words into the existing folder `filepath`.

        A model that was read from a file is copied from it, so that file must still be there.
        """
        folder, model = Path(filepath), self.kenlm_model
        weights = {name: float(getattr(self, name)) for name in _WEIGHTS}
        weights["score_boundary"] = bool(self.score_boundary)
        (folder / "attrs.json").write_text(json.dumps(weights), "utf-8")
        words = _known_words(model) if self.unigrams is None else self.unigrams
        lines = "".join(f"{word}\n" for word in sorted(set(words)))
        (folder / "unigrams.txt").write_text(lines, unigram_encoding or "utf-8", "surrogateescape")
        if model.path is None:
            model.save(folder / "model.arpa")
        else:
            with contextlib.suppress(shutil.SameFileError):  # it was loaded from this folder
                shutil.copyfile(model.path, folder / model.path.name)

    @classmethod
    def load_from_dir(
        cls, filepath: str | os.PathLike[str], unigram_encoding: str | None = None
    ) -> "LanguageModel":
        """Loads a saved folder. Its `unigrams.txt` is in `unigram_encoding`, or else in UTF-8."""
        folder = Path(filepath)
        names = [x for x in sorted(os.listdir(folder)) if not x.startswith((".", "__"))]
        others = [name for name in names if name not in ("attrs.json", "unigrams.txt")]
        models = [name for name in others if name.endswith(_ENDINGS)] or others
        if len(models) != 1:
            raise ValueError(f"{folder} must hold one .arpa, .bin or .binary file; it has {names}")
        weights = parsed((folder / "attrs.json").read_bytes(), folder / "attrs.json")
        if not isinstance(weights, dict) or weights.keys() != set(_WEIGHTS):
            raise ValueError(f"{folder / 'attrs.json'} must have {_WEIGHTS}; got {weights}")
        lines = (folder / "unigrams.txt").read_text(
            unigram_encoding or "utf-8-sig", "surrogateescape"
        )
        unigrams = [line for line in lines.split("\n") if line]
        return cls(ctcx.NGramModel(folder / models[0]), unigrams, **weights)


def _known_words(model: ctcx.NGramModel) -> list[str]:
    try:
        return [word for word in model.words() if word in model]
    except ValueError:  # a binary that was built without its list of words
        return []

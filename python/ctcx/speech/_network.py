"""Loads a CTC model of transformers, and runs it on a short sound."""

import contextlib
import gc
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ctcx
from ctcx.speech._sound import Samples

Logits = NDArray[np.float32]


class Network:
    """A model's weights, with its alphabet and its clock."""

    def __init__(self, name: str, device: str, language: str | None, progress: bool) -> None:
        with without_collections(), _without_chatter(progress):
            try:
                self._features, tokenizer, network = _load(name, language)
                self._network = network.to(device)
            except Exception as error:  # torch, transformers and the hub each have their own kinds
                message = f"the model {name} cannot be loaded on {device}: {error}"
                raise ValueError(message) from error
        if self._network.device.type == "cpu":  # most processors only emulate the half types
            self._network.float()
        self.rate: int = self._features.sampling_rate

        # Each family of models states its stride in its own way, so measure it.
        extra = 12_800  # samples, which every usual stride divides
        short, long = (self.logits(np.zeros(self.rate // 4 + n, np.float32)) for n in (0, extra))
        self.stride, rest = divmod(extra, len(long) - len(short) or 2 * extra)
        if rest:
            raise ValueError(f"the model {name} does not give its frames at a steady rate")

        tokens = {label: token for token, label in tokenizer.get_vocab().items()}
        listed = [tokens.get(label, "<unused>") for label in range(short.shape[1])]
        self.alphabet = _alphabet(listed, _blank(network.config), tokenizer)

    def logits(self, samples: Samples) -> Logits:
        import torch

        inputs = self._features(samples, sampling_rate=self.rate, return_tensors="pt")
        with torch.inference_mode():
            output = self._network(**inputs.to(self._network.device, self._network.dtype))
        return output.logits[0].float().cpu().numpy()


def version_of(name: str) -> object:
    """Changes when the model's files do. It is None for a model that is yet to be downloaded."""
    if (folder := Path(name)).is_dir():
        files = {path.name: path.stat() for path in sorted(folder.iterdir()) if path.is_file()}
        return str(folder.resolve()), [(x, y.st_size, y.st_mtime_ns) for x, y in files.items()]
    snapshot = _snapshot(name)
    return snapshot and (name, snapshot.name)  # which is the commit


def _snapshot(name: str) -> Path | None:
    """The folder that a model was downloaded to."""
    import huggingface_hub

    with contextlib.suppress(ValueError):  # for a name that the hub does not allow
        if isinstance(config := huggingface_hub.try_to_load_from_cache(name, "config.json"), str):
            return Path(config).parent
    return None


@contextlib.contextmanager
def without_collections() -> Iterator[None]:
    """Pauses the garbage collector, which would spend seconds on the objects of large imports."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextlib.contextmanager
def _without_chatter(progress: bool) -> Iterator[None]:
    """Quietens transformers. Its settings belong to the whole process, so they are put back."""
    from transformers import logging

    with contextlib.ExitStack() as stack:
        stack.callback(logging.set_verbosity, logging.get_verbosity())
        logging.set_verbosity_error()
        if not progress and logging.is_progress_bar_enabled():
            stack.callback(logging.enable_progress_bar)
            logging.disable_progress_bar()
        yield


def _load(name: str, language: str | None) -> tuple[Any, Any, Any]:
    """The hub is asked only for a model that is not all here, since it retries for minutes.

    `local_files_only` would not do: transformers still asks the hub for an adapter of PEFT.
    """
    if not Path(name).is_dir() and (snapshot := _snapshot(name)):
        # A tokenizer raises TypeError when one of its files is missing.
        with contextlib.suppress(OSError, TypeError):
            return _parts(str(snapshot), language)
    return _parts(name, language)


def _parts(name: str, language: str | None) -> tuple[Any, Any, Any]:
    import transformers

    features = transformers.AutoFeatureExtractor.from_pretrained(name)
    network, report = transformers.AutoModelForCTC.from_pretrained(name, output_loading_info=True)
    # Many checkpoints lack the vector that masks frames in training, and that does no harm.
    if missing := sorted(key for key in report["missing_keys"] if "masked_spec_embed" not in key):
        raise ValueError(
            f"it has no weights for {missing[0]}, so it was not trained for CTC. Use a fine-tuned "
            "checkpoint"
        )
    # Only the tokens are needed, so a model of phones need not bring its phonemizer.
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, do_phonemize=False)
    if language:
        if not getattr(network.config, "adapter_attn_dim", None):
            raise ValueError("it has no adapters for languages, as MMS has, so name no language")
        tokenizer.set_target_lang(language)
        network.load_adapter(language)
    return features, tokenizer, network.eval()


def _blank(config: Any) -> int:
    blank = getattr(config, "blank_token_id", None)
    return config.pad_token_id if blank is None else blank


def _alphabet(tokens: list[str], blank: int, tokenizer: Any) -> ctcx.Alphabet:
    """A tokenizer knows its word mark, which the tokens alone may leave in doubt."""
    if hasattr(tokenizer, "phone_delimiter_token"):
        # Its delimiter, if it has one, becomes white space, which parts words and writes nothing.
        delimiter = tokenizer.init_kwargs.get("word_delimiter_token")
        phones = [" " if token == delimiter else token for token in tokens]
        return ctcx.Alphabet(phones, blank, word_mark="each")
    guessed = ctcx.Alphabet(tokens, blank)
    if guessed.word_mark in ("▁", "Ġ", "##", "@@"):
        return guessed
    delimiter = getattr(tokenizer, "word_delimiter_token", None)
    if delimiter in tokens and tokens.index(delimiter) != blank:
        return ctcx.Alphabet(tokens, blank, word_mark=delimiter)
    return guessed

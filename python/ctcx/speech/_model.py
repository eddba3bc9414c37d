"""Runs a speech model over a recording of any length."""

import dataclasses
import functools
import hashlib
import json
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ctcx
from ctcx.speech._boundaries import true_times
from ctcx.speech._cache import Arrays, file_digest, kept
from ctcx.speech._levels import LevelMeter, decibels, long_silences
from ctcx.speech._network import Logits, Network, version_of
from ctcx.speech._sound import Samples, Sound

DEFAULT_MODEL = "facebook/wav2vec2-base-960h"

# A model's cost is quadratic, and it reads badly at the edges of what it hears.
_WINDOW_SECONDS, _MARGIN_SECONDS = 20, 2
_SHORTEST_SECONDS = 0.1
_LOGIT_IN_SILENCE = -20  # of each class but the blank, whose logit is 0


@dataclasses.dataclass(frozen=True, eq=False)
class Scores:
    """What a model made of a sound.

    Attributes:
        logits: `[T, V]`, for [`align_words`][ctcx.align_words] or a [`Decoder`][ctcx.Decoder].
        alphabet: The model's tokens.
        frame_seconds: Frame t starts `t * frame_seconds` after the sound does.
        seconds: The length of the sound.
        levels: The loudness of each 10 ms, in decibels of full scale.
    """

    logits: Logits
    alphabet: ctcx.Alphabet
    frame_seconds: float
    seconds: float
    levels: NDArray[np.float32]

    def times(
        self, words: Iterable[ctcx.Word], gaps: Iterable[tuple[int, int]] = ()
    ) -> list[tuple[float, float] | None]:
        """When each word starts and ends, in seconds from the start of the sound that was heard.

        A model marks a word after it starts, and stops marking it before it ends. So the frames are
        widened: words of running speech meet, and at a pause the sound's level shows the boundary.

        Args:
            words: All the words of an alignment or of a hypothesis, for these logits.
            gaps: The gaps of the alignment, so that no word takes in the speech beside it.

        Returns:
            A start and an end for each word, or None for a word that has no frames.
        """
        words = list(words)
        found = true_times(words, gaps, self.frame_seconds, self.levels, self.seconds)
        return [None if x.start is None or x.end is None else found[x.start, x.end] for x in words]


Scores.__module__ = "ctcx.speech"  # so that pickles hold the public name


class Model:
    """A CTC model of transformers, which hears sound of any length.

    A model that has been downloaded is used as it is, with no call to the hub. A pickle holds the
    name and the settings, and loads the weights when it first listens. wav2vec2 and Parakeet have
    been tried, on the CPU.

    Args:
        name: Its name on the Hugging Face hub, or its folder. The default model knows English.
        device: Where it runs, such as "cuda". On the CPU it computes in float32.
        language: For a model with an adapter for each language, as MMS is, a code such as "deu".
        cache: A folder to keep scores in, by the contents of the sound and the model's version.
            While it has all that is asked for, neither torch nor the weights are loaded.
        progress: Whether to show progress bars on standard error.

    Attributes:
        alphabet: Its tokens.
        rate: The samples a second that it hears.
        frame_seconds: The time from one of its frames to the next.
    """

    __module__ = "ctcx.speech"  # so that pickles hold the public name

    def __init__(
        self,
        name: str | os.PathLike[str] = DEFAULT_MODEL,
        *,
        device: str = "cpu",
        language: str | None = None,
        cache: str | os.PathLike[str] | None = None,
        progress: bool = False,
    ) -> None:
        self._name, self._device, self._language = os.fspath(name), device, language
        self._progress = progress
        self._cache = None if cache is None else Path(cache)
        if self._cache:
            self._cache.mkdir(parents=True, exist_ok=True)
            if version_of(self._name) is None:
                self._describe()  # which downloads it
            self._key = version_of(self._name), language
        described = (
            kept(self._cache, self._key, self._describe) if self._cache else self._describe()
        )
        tokens, blank, word_mark, rate, stride = json.loads(str(described["json"]))
        self.alphabet = ctcx.Alphabet(tokens, blank, word_mark=word_mark)
        self.rate: int = rate
        self._stride: int = stride
        self.frame_seconds: float = stride / rate

    def listen(
        self,
        sound: Any,
        *,
        track: int | None = None,
        channel: int | None = None,
        offset: float = 0.0,
        duration: float | None = None,
        skip_silence: bool = True,
    ) -> Scores:
        """Runs the model over a sound. It hears 20 s at a time, with 2 s more on each side.

        Args:
            sound: A file's path, or an array of mono float samples at the model's `rate`.
            track: Which of a file's sound tracks, as for [`read_sound`][ctcx.speech.read_sound].
            channel: Which of its channels, likewise.
            offset: The seconds to leave out at the file's start. The scores' times count from
                there.
            duration: The most seconds of the file to hear.
            skip_silence: Whether the model is spared the middle of each silence of 2 s or more.
                Those frames are given to the blank, so the times are the same.

        Raises:
            ValueError: If the sound cannot be read, or is shorter than 0.1 s.
        """
        part = track, channel, offset, duration
        source: Sound | Samples
        if isinstance(sound, (str, os.PathLike)):
            source = Sound(Path(sound), *part)
        elif part != (None, None, 0, None):
            raise ValueError("track, channel, offset and duration are for a file; slice an array")
        else:
            source = _checked_samples(sound)

        hear = functools.partial(self._hear, source, skip_silence)
        if self._cache:
            heard = kept(self._cache, (self._key, _digest(source), part, skip_silence), hear)
        else:
            heard = hear()
        seconds = float(heard["seconds"])
        return Scores(heard["logits"], self.alphabet, self.frame_seconds, seconds, heard["levels"])

    @functools.cached_property
    def _network(self) -> Network:
        return Network(self._name, self._device, self._language, self._progress)

    def _describe(self) -> Arrays:
        network, alphabet = self._network, self._network.alphabet
        facts = alphabet.tokens, alphabet.blank, alphabet.word_mark, network.rate, network.stride
        return {"json": json.dumps(facts)}

    def _hear(self, source: Sound | Samples, skip_silence: bool) -> Arrays:
        from tqdm import tqdm

        blocks: Iterable[Samples]
        if isinstance(source, Sound):
            name, stated, blocks = str(source.path), source.header()[0], source.blocks(self.rate)
        else:
            name, stated, blocks = "the sound", len(source) / self.rate, [source]
        window, margin = (x * self.rate // self._stride for x in (_WINDOW_SECONDS, _MARGIN_SECONDS))
        meter, pieces, loudest = LevelMeter(self.rate), [], -math.inf
        style = dict(unit="s", unit_scale=True, desc="Listening", disable=not self._progress)
        with tqdm(total=stated, **style) as bar:
            for samples, wanted in windows(meter.measuring(blocks), window, margin, self._stride):
                if len(samples) < _SHORTEST_SECONDS * self.rate:
                    raise ValueError(f"{name} is too short to hold a word")
                levels = decibels(samples, self._stride)
                loudest = max(loudest, float(levels.max()))
                skipped = long_silences(levels, loudest, self.frame_seconds) & skip_silence
                if skipped[wanted].all():
                    pieces.append(np.tile(self._silence(), (len(skipped[wanted]), 1)))
                else:
                    pieces.append(self._logits(samples, skipped)[wanted].copy())
                heard = bar.n + len(pieces[-1]) * self.frame_seconds
                bar.total = stated and (heard if wanted.stop is None else max(stated, heard))
                bar.update(heard - bar.n)
        seconds = meter.count / self.rate
        return {"logits": np.concatenate(pieces), "seconds": seconds, "levels": meter.levels}

    def _logits(self, samples: Samples, skipped: NDArray[np.bool_]) -> Logits:
        """The model hears the sound with the skipped frames cut out, and blanks fill them in."""
        heard = np.delete(samples, np.flatnonzero(skipped.repeat(self._stride)))
        places = np.cumsum(~skipped)[skipped]
        return np.insert(self._network.logits(heard), places, self._silence(), axis=0)

    def _silence(self) -> Logits:
        frame = np.full(len(self.alphabet), _LOGIT_IN_SILENCE, np.float32)
        frame[self.alphabet.blank] = 0
        return frame

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_network"}

    def __repr__(self) -> str:
        return f"<ctcx.speech.Model {self._name!r} on {self._device}>"


def _checked_samples(sound: Any) -> Samples:
    samples = np.asarray(sound)
    if samples.ndim != 1 or samples.dtype.kind != "f":
        raise ValueError(
            "sound must be a path, or one channel of float samples; got "
            f"{samples.dtype} of shape {list(samples.shape)}"
        )
    if not np.isfinite(samples).all():
        raise ValueError("the sound has samples that are NaN or infinite")
    return np.ascontiguousarray(samples, np.float32)


def _digest(source: Sound | Samples) -> str:
    if isinstance(source, Sound):
        return file_digest(source.path)
    return hashlib.sha256(source.data).hexdigest()


def windows(
    blocks: Iterable[Samples], window: int, margin: int, stride: int
) -> Iterator[tuple[Samples, slice]]:
    """Overlapping stretches of sound, and which frames of each to keep. Sizes are in frames.

    Each starts on a whole frame and keeps an exact count of them, so the times never drift.
    """
    held, count, before = [np.empty(0, np.float32)], 0, 0
    for block in blocks:
        held.append(block)
        count += len(block)
        while count >= (heard := (before + window + margin) * stride):
            samples = np.concatenate(held)
            yield samples[:heard], slice(before, before + window)
            held = [samples[heard - 2 * margin * stride :]]
            count, before = len(held[0]), margin
    yield np.concatenate(held), slice(before, None)

"""Reads a sound file a little at a time, by the clock that a player would show."""

import contextlib
import math
import operator
import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]

# Timestamps are rounded and jitter, so the sound may be this many seconds off before it is moved.
_TOLERANCE = 0.04
# Timestamps that go back by more seconds than this have started again, as in joined streams.
_LONGEST_OVERLAP = 1.0
# These formats store no timestamps. FFmpeg makes some up, which are wrong if the rate changes.
_UNTIMED_FORMATS = ("aac", "ac3", "eac3", "mp3", "wav")
# FFmpeg seeks exactly in these. Other formats are decoded from their start, whatever the offset.
_SEEKABLE_FORMATS = ("flac", "matroska,webm", "mov,mp4,m4a,3gp,3g2,mj2", "wav")
_RUN_UP = 2.0  # seconds, for a decoder to settle after a seek
# Two channels cancel if their mean has less than this share of their energy.
_CANCELLED = 0.05


def read_sound(
    path: str | os.PathLike[str],
    rate: int = 16_000,
    *,
    track: int | None = None,
    channel: int | None = None,
    offset: float = 0.0,
    duration: float | None = None,
) -> Samples:
    """The sound of any file that FFmpeg reads, as mono float32 samples.

    Sample i is what a player gives at `offset + i / rate` seconds. So a hole in the timestamps
    becomes silence, and so does a damaged packet, with a warning.

    Args:
        path: A sound or video file.
        rate: The samples a second to convert to.
        track: Which sound track, counted from 0. By default it is the first, with a warning if
            the file has several.
        channel: Which channel, counted from 0. By default they are mixed.
        offset: The seconds to leave out at the start.
        duration: The most seconds to read.

    Raises:
        ValueError: If the file cannot be read as sound, or lacks that track or channel.
    """
    blocks = Sound(Path(path), track, channel, offset, duration).blocks(rate)
    return np.concatenate([np.empty(0, np.float32), *blocks])


class Header(NamedTuple):
    seconds: float | None  # which may be a guess
    rate: int


class Sound(NamedTuple):
    """A file, and the part of it to hear. `read_sound` describes the fields."""

    path: Path
    track: int | None = None
    channel: int | None = None
    offset: float = 0.0
    duration: float | None = None

    def header(self) -> Header:
        """Raises if the file cannot be opened as sound."""
        if self.path.is_fifo():  # Its first samples would be gone when `blocks` opens it again.
            raise ValueError(f"{self.path} is a pipe. Save the sound in a file")
        with self._opened() as (container, stream):
            if not container.duration:
                return Header(self.duration, stream.rate)
            rest = max(container.duration / 1e6 - self.offset, 0)
            return Header(min(rest, self.duration or math.inf), stream.rate)

    def blocks(self, rate: int) -> Iterator[Samples]:
        if operator.index(rate) <= 0:
            raise ValueError(f"rate must be 1 or more; got {rate}")
        with self._opened() as (container, stream):
            if self.track is None and (count := len(container.streams.audio)) > 1:
                _warn(self.path, f"has {count} sound tracks. Track 0 is heard, unless you pick one")
            start = _seek(container, self.offset - _RUN_UP)
            has_timestamps = start > 0 or container.format.name not in _UNTIMED_FORMATS
            frames = _decoded(container, stream, self.path, start)
            frames = _on_the_clock(frames, container, has_timestamps)
            blocks = _mono(_resampled(frames, rate, self.channel), self.channel, self.path)
            first = round(self.offset * rate)
            last = None if self.duration is None else first + round(self.duration * rate)
            yield from _between(blocks, first, last)

    @contextlib.contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        import av

        for name in ("track", "channel", "offset", "duration"):
            if not 0 <= (getattr(self, name) or 0) < math.inf:
                raise ValueError(f"{name} must be 0 or more; got {getattr(self, name)}")
        # Given a name, FFmpeg would take one with a colon for a URL.
        with self.path.open("rb") as file:
            try:
                with av.open(file, "r", metadata_errors="replace") as container:
                    if not (tracks := container.streams.audio):
                        raise ValueError("it has no sound track")
                    _check_choice("track", self.track, len(tracks))
                    yield container, tracks[self.track or 0]
            except (av.FFmpegError, OSError, ValueError) as error:
                cause = getattr(error, "strerror", error)
                raise ValueError(f"{self.path} cannot be read as sound: {cause}") from error


def _check_choice(name: str, choice: int | None, count: int) -> None:
    if choice is not None and choice >= count:
        raise ValueError(f"it has no {name} {choice}: it has {count}, and they count from 0")


def _warn(path: Path, message: str) -> None:
    warnings.warn(f"{path} {message}", stacklevel=2)


def _seek(container: Any, seconds: float) -> float:
    """Where decoding will start, at the latest. What it passes over then looks like a hole."""
    if container.format.name not in _SEEKABLE_FORMATS:
        return 0.0
    if not 0 < seconds < (container.duration or 0) / 1e6:
        return 0.0
    container.seek((container.start_time or 0) + round(1e6 * seconds))
    return seconds


def _decoded(container: Any, stream: Any, path: Path, start: float) -> Iterator[Any]:
    """FFmpeg's frames. In place of a packet that cannot be decoded comes its length in seconds."""
    import av

    seconds, faults = start, []
    try:
        for packet in container.demux(stream):
            try:
                frames = packet.decode()
            except av.FFmpegError as error:
                faults.append((seconds, error))
                yield float((packet.duration or 0) * stream.time_base)
            else:
                seconds += sum(frame.samples / frame.rate for frame in frames)
                yield from frames
    except av.FFmpegError as error:
        if not seconds:
            raise
        _warn(path, f"cannot be read past {seconds:.1f} s: {error.strerror}")
    if faults and not seconds:
        raise faults[0][1]
    if faults:
        _warn(path, f"is damaged, first at {faults[0][0]:.1f} s. What is lost counts as silence")


def _on_the_clock(frames: Iterable[Any], container: Any, has_timestamps: bool) -> Iterator[Any]:
    """Adds the seconds of silence that the timestamps ask for, and drops frames that overlap."""
    # A video's sound may start after its picture, and subtitles go by the whole file's clock.
    origin, now = (container.start_time or 0) / 1e6, 0.0
    for frame in frames:
        if isinstance(frame, float):
            now += frame
            yield frame
            continue
        seconds = frame.samples / frame.rate
        if has_timestamps and frame.time is not None:
            hole = frame.time - origin - now
            if hole < -_LONGEST_OVERLAP:
                origin += hole
            elif hole < -max(_TOLERANCE, seconds):
                continue
            elif hole > (_TOLERANCE if now else 0):
                now += hole
                yield hole
        now += seconds
        yield frame


def _resampled(frames: Iterable[Any], rate: int, channel: int | None) -> Iterator[Samples]:
    """Blocks of [samples, channels]. A resampler runs for as long as the sound's form is the same,
    so that no rounding adds up."""
    import av

    def converted(frame: Any) -> Iterator[Samples]:
        for block in resampler.resample(frame) if resampler else []:
            yield np.asarray(block.to_ndarray(), np.float32).reshape(block.samples, -1)

    resampler, form = None, None
    for frame in frames:
        is_silence = isinstance(frame, float)
        new_form = None if is_silence else (frame.format.name, frame.layout.name, frame.rate)
        if new_form != form:
            yield from converted(None)  # which flushes it
            resampler, form = None, new_form
        if is_silence:
            count = round(frame * rate)
            for done in range(0, count, rate):
                yield np.zeros((min(rate, count - done), (channel or 0) + 1), np.float32)
            continue
        if not resampler:
            _check_choice("channel", channel, frame.layout.nb_channels)
            is_surround = channel is None and _is_surround(frame.layout)
            resampler = av.AudioResampler("flt", "mono" if is_surround else frame.layout, rate)
        frame.pts = None  # the clock has been seen to
        yield from converted(frame)
    yield from converted(None)


def _is_surround(layout: Any) -> bool:
    """FFmpeg knows how to weigh the channels of surround sound, so it mixes those.

    Channels with no names are more often microphones. FFmpeg would guess that they are loudspeakers
    too, and drop the one that it takes for the subwoofer.
    """
    return bool(layout.nb_channels > 2 and layout.name != f"{layout.nb_channels} channels")


def _mono(blocks: Iterable[Samples], channel: int | None, path: Path) -> Iterator[Samples]:
    energy_of_channels = energy_of_mix = 0.0
    for block in blocks:
        if not np.isfinite(block).all():
            raise ValueError("it has samples that are NaN or infinite")
        if channel is not None or block.shape[1] == 1:
            yield block[:, channel or 0]
            continue
        channels = block.shape[1]
        mix = block @ np.full(channels, 1 / channels, np.float32)
        if channels == 2:
            energy_of_channels += float(np.vdot(block, block)) / 2
            energy_of_mix += float(np.vdot(mix, mix))
        yield mix
    if energy_of_mix < _CANCELLED * energy_of_channels:
        _warn(path, "has two channels in opposite phase, which cancel. Pick one channel")


def _between(blocks: Iterable[Samples], first: int, last: int | None) -> Iterator[Samples]:
    position = 0
    for block in blocks:
        if position + len(block) > first:
            yield block[max(first - position, 0) : None if last is None else last - position]
        position += len(block)
        if last is not None and position > last:
            return

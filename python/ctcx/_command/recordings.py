"""Lists the recordings to work on: one file, those of a folder, or those of a manifest."""

import collections
import json
import math
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ctcx._command.files import read_json_text
from ctcx.speech._sound import Sound

_MANIFEST_SUFFIXES = (".json", ".jsonl")
_SOUND_SUFFIXES = (
    ".3gp .aac .ac3 .aif .aiff .amr .au .avi .caf .flac .flv .gsm .m4a .m4b .m4v .mka .mkv .mov "
    ".mp2 .mp3 .mp4 .mpeg .mpg .mts .oga .ogg .ogv .opus .sph .ts .wav .webm .wma .wmv .wv"
)
_TRANSCRIPT_SUFFIXES = (".txt", ".lab", ".srt", ".vtt", ".ass", ".ssa")  # in order of preference
_OWN_FIELDS = ("audio_filepath", "offset", "duration", "text", "text_filepath")


class Recording(NamedTuple):
    name: str  # of its outputs. Within a corpus it is unique, and may start with folders.
    sound: Sound
    transcript: Path | str | None = None  # a file, or the text itself
    fields: Mapping[str, Any] = {}  # what else its line of a manifest says, such as the speaker

    @property
    def files(self) -> list[Path]:
        return [x for x in (self.sound.path, self.transcript) if isinstance(x, Path)]


def is_corpus(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in _MANIFEST_SUFFIXES


def in_folder(whole: Sound, transcripts: Path, outputs: Collection[Path]) -> list[Recording]:
    """Each sound file below `whole.path`, with the transcript of its name below `transcripts`.

    Hidden files are left out, and so are folders of `outputs` that lie within.
    """
    texts = {path.with_suffix(path.suffix.lower()): path for path in _files(transcripts, outputs)}
    suffixes = _SOUND_SUFFIXES.split()
    paths = [path for path in _files(whole.path, outputs) if path.suffix.lower() in suffixes]
    counts = collections.Counter(_name(path).casefold() for path in paths)
    recordings = []
    for path in paths:
        names = (path.with_suffix(suffix) for suffix in _TRANSCRIPT_SUFFIXES)
        transcript = next((transcripts / texts[name] for name in names if name in texts), None)
        name = _name(path) if counts[_name(path).casefold()] == 1 else path.as_posix()
        recordings.append(Recording(name, whole._replace(path=whole.path / path), transcript))
    return recordings


def _name(path: Path) -> str:
    return path.with_suffix("").as_posix()


def _files(folder: Path, outputs: Collection[Path]) -> list[Path]:
    """The files below a folder, in order, as paths relative to it."""
    root = folder.resolve()
    left_out = {x.resolve().relative_to(root) for x in outputs if root in x.resolve().parents}
    paths = (path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir())
    return sorted(
        path
        for path in paths
        if not any(part.startswith(".") for part in path.parts)
        and left_out.isdisjoint(path.parents)
    )


def in_manifest(whole: Sound) -> tuple[list[Recording], list[str]]:
    """The recordings of the manifest at `whole.path`, and what is wrong with its other lines."""
    numbered, faults = {}, []
    # Not splitlines, which also breaks at characters that JSON may have within a string.
    for number, line in enumerate(read_json_text(whole.path).split("\n"), 1):
        try:
            if line.strip():
                numbered[number] = _recording(json.loads(line), whole)
        except json.JSONDecodeError as error:
            cause = f"it is not JSON: {error.msg}. A manifest has one whole object on each line"
            faults.append(f"{whole.path}, line {number}: {cause}")
        except ValueError as error:
            faults.append(f"{whole.path}, line {number}: {error}")
    counts = collections.Counter(x.name.casefold() for x in numbered.values())
    recordings = []
    for number, recording in numbered.items():
        while counts[recording.name.casefold()] > 1:
            recording = recording._replace(name=f"{recording.name}_{number}")
            counts[recording.name.casefold()] += 1
        recordings.append(recording)
    return recordings, faults


def _recording(row: Any, whole: Sound) -> Recording:
    def field(name: str, *kinds: type) -> Any:
        if (value := row.get(name)) is not None and type(value) not in kinds:
            kind = "a string" if str in kinds else "a number"
            raise ValueError(f'"{name}" must be {kind}; got {value!r}')
        return value

    def located(name: str) -> Path:
        if "\0" in name:
            raise ValueError(f"{name!r} is not a file's name")
        beside, here = whole.path.parent / name, Path(name)
        return here if here.exists() and not beside.exists() else beside

    if not isinstance(row, dict) or not field("audio_filepath", str):
        raise ValueError('it must be an object with "audio_filepath"')
    sound = whole._replace(path=located(row["audio_filepath"]))
    # A duration alone only describes the file, and is often rounded down.
    if (offset := field("offset", int, float)) is not None:
        sound = sound._replace(offset=offset, duration=field("duration", int, float) or None)
        if not (0 <= offset < math.inf and 0 <= (sound.duration or 0) < math.inf):
            raise ValueError('"offset" and "duration" must be 0 or more')
    transcript = field("text", str)
    if transcript is None and field("text_filepath", str):
        transcript = located(row["text_filepath"])
    others = {name: value for name, value in row.items() if name not in _OWN_FIELDS}
    return Recording(sound.path.stem, sound, transcript, others)

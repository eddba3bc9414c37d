"""Runs a command over many recordings. A bad one stops nothing, and a stopped run resumes."""

import argparse
import contextlib
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import ctcx
from ctcx._command import outputs, recordings
from ctcx._command.files import STANDARD_OUTPUT, check_outputs, write
from ctcx._command.formats import JOINABLE, encoded, format_named_by, suffix_of
from ctcx._command.listener import scores_file
from ctcx._command.messages import say
from ctcx._command.options import sound_of
from ctcx._command.outputs import Output
from ctcx._command.recordings import Recording
from ctcx._command.result import Result
from ctcx.speech._cache import digest
from ctcx.speech._network import version_of

Work = Callable[[Recording], Result]
# A line of the journal has a recording's "key", its "files", and its "parts" by format.
Entry = dict[str, Any]

_WITHOUT_EFFECT = ("quiet", "device", "cache", "sound", "transcript")  # on one recording's result


class _Plan(NamedTuple):
    """Where a corpus's results go."""

    folders: list[Path]  # which get a file for each recording in each of the formats
    formats: list[str]
    joined: list[Output]  # which get all the recordings

    @classmethod
    def of(cls, options: argparse.Namespace) -> "_Plan":
        formats, folders, joined = options.format or [options.default_format], [], []
        for path in dict.fromkeys(options.output or [STANDARD_OUTPUT]):
            is_standard = path == STANDARD_OUTPUT
            format = formats[-1] if is_standard else not path.is_dir() and format_named_by(path)
            if not format:
                folders.append(path)
            elif format in JOINABLE:
                joined.append(Output(path, format))
            else:
                raise ValueError(
                    f"{format} holds one recording. For many, give -o a folder, or a file that "
                    f"ends in {' or '.join(map(suffix_of, JOINABLE))}"
                )
        return cls(folders, [*dict.fromkeys(formats)], joined)

    def outputs(self, recording: Recording) -> list[Output]:
        return [
            Output(folder / f"{recording.name}{suffix_of(format)}", format)
            for folder in self.folders
            for format in self.formats
        ]

    @property
    def journal(self) -> Path | None:
        """Where the journal goes, or None if the outputs are all streams, pipes or devices."""
        files = [
            x for x, _ in self.joined if x != STANDARD_OUTPUT and (x.is_file() or not x.exists())
        ]
        places = [folder / ".ctcx-journal" for folder in self.folders]
        places += [path.with_name(f".{path.name}.ctcx-journal") for path in files]
        return places[0] if places else None


def run(options: argparse.Namespace, start: Callable[[], Work]) -> None:
    """`start` loads the model, and is not called if all the recordings are done."""
    from tqdm import tqdm

    plan = _Plan.of(options)
    listed, faults = _listed(options, plan)
    inputs = {x.resolve() for x in (options.sound, *(x for one in listed for x in one.files))}
    journal = _read_journal(plan.journal)
    if "transcript" not in options:
        # `transcribe` reads no transcripts. It must still overwrite none but those that it wrote.
        listed = [recording._replace(transcript=None) for recording in listed]
        inputs -= {Path(name).resolve() for entry in journal.values() for name in entry["files"]}
    for folder in plan.folders:
        folder.mkdir(parents=True, exist_ok=True)
    files = [path for path, _ in plan.joined if path != STANDARD_OUTPUT]
    check_outputs(files, [*inputs, *outputs.inputs_of(options)])

    work = None
    if not options.scores and version_of(options.model) is None:
        work = start()  # which downloads the model, so that it has a version
    settings = _settings(options)
    keys = [_key(recording, settings, options) for recording in listed]
    done = {key: journal[key] for key in keys if key in journal and _is_whole(journal[key])}
    pending = {key: x for key, x in zip(keys, listed, strict=True) if key not in done}
    count_before = len(done)
    with _journal_writer(plan.journal, done.values()) as note:
        bar = tqdm(pending.items(), unit=" files", disable=options.quiet or not pending)
        for key, recording in bar:
            work = work or start()
            try:
                done[key] = {"key": key, **_process(recording, work, plan, inputs, options)}
            except (MemoryError, OSError, RuntimeError, ValueError) as error:
                faults.append(str(error))
                say(f"{recording.name}: {error}")
            else:
                note(done[key])

    for path, format in plan.joined if done else []:
        parts = (done[key]["parts"][format] for key in keys if key in done)
        write(path, "".join(parts).encode())
    earlier = f", {count_before:,} of them in an earlier run" if count_before else ""
    say(f"Finished {len(done):,} of {len(done) + len(faults):,} recordings{earlier}.")
    if faults:
        advice = ". The same command tries only those again" if plan.journal else ""
        raise ValueError(f"{len(faults):,} failed{advice}")


def _listed(options: argparse.Namespace, plan: _Plan) -> tuple[list[Recording], list[str]]:
    transcripts, faults = getattr(options, "transcript", None), list[str]()
    if transcripts and not (options.sound.is_dir() and transcripts.is_dir()):
        raise ValueError(
            "only a folder of recordings takes a transcript, which must be a folder too"
        )
    if options.sound.is_dir():
        own = [*plan.folders, *filter(None, [options.clips, options.cache])]
        listed = recordings.in_folder(sound_of(options), transcripts or options.sound, own)
    else:
        listed, faults = recordings.in_manifest(sound_of(options))
    if not listed:
        raise ValueError(f"{options.sound} has no recordings{f'. {faults[0]}' if faults else ''}")
    for fault in faults:
        say(fault)
    return listed, faults


def _process(
    recording: Recording, work: Work, plan: _Plan, inputs: set[Path], options: argparse.Namespace
) -> Entry:
    own = plan.outputs(recording)
    for path, _ in own:
        if path.resolve() in inputs:
            raise ValueError(f"{path} belongs to the corpus, and would be overwritten")
        path.parent.mkdir(parents=True, exist_ok=True)
    outputs.check(own, recording, options)
    result = work(recording)
    if recording.transcript and not result.timeline.placed:
        outputs.write_result(result, [output for output in own if output.format == "json"])
        raise ValueError(outputs.no_words(recording))
    outputs.write_result(result, own)
    clips = [x.path for x in result.utterances] if options.clips else []
    return {
        "files": [str(path) for path in (*(path for path, _ in own), *clips)],
        "parts": {format: encoded(result, format).decode() for _, format in plan.joined},
    }


def _settings(options: argparse.Namespace) -> str:
    given = {name: str(x) for name, x in vars(options).items() if name not in _WITHOUT_EFFECT}
    files = [_version(path) for path in outputs.inputs_of(options) if not path.is_dir()]
    model = None if options.scores else version_of(options.model)
    return digest((ctcx.__version__, sorted(given.items()), files, model))


def _key(recording: Recording, settings: str, options: argparse.Namespace) -> str:
    """A digest that changes with whatever the recording's result depends on."""
    files = [*recording.files, *([scores_file(options, recording)] if options.scores else [])]
    return digest((settings, recording, [*map(_version, files)]))


def _version(path: Path) -> object:
    try:
        status = path.stat()
        return str(path.resolve()), status.st_size, status.st_mtime_ns
    except (OSError, ValueError):  # It is reported when its turn comes.
        return None


def _is_whole(entry: Entry) -> bool:
    return all(Path(name).exists() for name in entry["files"])


def _read_journal(path: Path | None) -> dict[str, Entry]:
    entries = {}
    for line in path.read_bytes().splitlines() if path and path.exists() else []:
        with contextlib.suppress(ValueError):  # a line that was cut off when a run was stopped
            entry = json.loads(line)
            entries[entry["key"]] = entry
    return entries


@contextlib.contextmanager
def _journal_writer(
    path: Path | None, kept: Iterable[Entry]
) -> Iterator[Callable[[Entry], object]]:
    """Starts the journal with only the `kept` entries: this run may replace the others' files."""
    if not path:
        yield lambda _: None
        return
    write(path, "".join(f"{json.dumps(entry)}\n" for entry in kept).encode())
    with path.open("a", encoding="utf-8") as file:
        yield lambda entry: print(json.dumps(entry), file=file, flush=True)

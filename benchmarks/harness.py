"""Runs trials in worker processes: one framework in each, and one process at a time."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

# One contender in one trial: the trial's fields, "contender", and what worker.py measured.
Record = dict[str, Any]
Kind = Literal["times", "footprints", "single_calls", "profiles"]  # a function of worker.py
RECORDS_MARK = "records: "  # frameworks print too
# Where Debian's packages keep their data.
DEBIAN_SHARE = Path(os.environ.get("CTCX_DEBIAN_SHARE", "/usr/share"))


class Settings(NamedTuple):
    device: str
    frameworks: tuple[str, ...]
    rounds: int
    memory_cap: int  # bytes, for each worker
    smoke: bool  # every input is replaced by "tiny"
    deadline: float | None = None  # by time.time(); a worker that is still running then is ended


class Trial(NamedTuple):
    """Contenders that are measured side by side."""

    framework: str  # a module in contenders/
    inputs: str  # a name that worker.py knows
    contenders: tuple[str, ...] = ("ours", "own")
    dtype: str = "float32"
    gradient: bool = True

    @property
    def checked(self) -> bool:
        """Whether the gradient can be held against the exact one: a half type rounds the logits."""
        return self.gradient and self.dtype == "float32"


def debian_data(name: str, package: str) -> Path:
    """A path under DEBIAN_SHARE. If it is missing, the section ends, and the others still run."""
    if not (path := DEBIAN_SHARE / name).exists():
        raise ChildProcessError(f"this needs {path}, from Debian's {package}")
    return path


def thread_count() -> int:
    return len(os.sched_getaffinity(0))


def measure(
    kind: Kind, trials: Iterable[Trial], settings: Settings, **environment: str
) -> list[Record]:
    return [r for records in each_trial(kind, trials, settings, **environment) for r in records]


def each_trial(
    kind: Kind, trials: Iterable[Trial], settings: Settings, **environment: str
) -> Iterator[list[Record]]:
    """The records of each trial, as soon as it ends."""
    environment = {
        **os.environ,
        "OMP_NUM_THREADS": str(thread_count()),  # JAX and TensorFlow take that many by themselves
        **environment,
    }
    if settings.device == "cpu":
        environment |= {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}
    if kind == "footprints":
        # Memory that an allocator kept from an earlier call would hide from the count.
        environment |= {"MALLOC_MMAP_THRESHOLD_": "65536", "TF_ENABLE_ONEDNN_OPTS": "0"}

    trials = list(trials)
    for framework in ("numpy", *settings.frameworks):
        if chosen := [trial for trial in trials if trial.framework == framework]:
            print(f"  {framework}: {kind} of {len(chosen)} trials", file=sys.stderr, flush=True)
            yield from _worker(kind, chosen, settings, environment | {"KERAS_BACKEND": framework})


def _worker(
    kind: Kind, trials: list[Trial], settings: Settings, environment: dict[str, str]
) -> Iterator[list[Record]]:
    job = json.dumps([kind, trials, settings])
    command = [sys.executable, Path(__file__).with_name("worker.py"), job]
    with tempfile.TemporaryFile("w+") as messages:
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=messages, text=True
        ) as worker:
            for line in worker.stdout:
                if line.startswith(RECORDS_MARK):
                    yield json.loads(line.removeprefix(RECORDS_MARK))
        if worker.returncode:
            late = worker.returncode == -signal.SIGALRM
            end = "ran out of time" if late else f"ended with status {worker.returncode}"
            messages.seek(0)
            raise ChildProcessError(f"the {trials[0].framework} worker {end}:\n{messages.read()}")

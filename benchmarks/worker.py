"""The process that measures. It takes its trials as an argument, and prints records, as JSON."""

import collections
import functools
import gc
import importlib
import json
import resource
import signal
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

import ctcx
from contenders import Step, UnavailableError
from contenders.numpy import exact_gradient
from costs import watch_memory
from harness import RECORDS_MARK, Record, Settings, Trial
from shapes import (
    FURTHER_SHAPES,
    HEAD_SHAPES,
    SHAPES,
    Batch,
    long_speech,
    random_batch,
    random_head,
    speech_batch,
    with_wrong_labels,
)

ROUND_SECONDS = 0.06  # the least that a contender runs for in its turn

INPUTS: dict[str, Callable[[], Any]] = {
    **{name: functools.partial(random_batch, x) for name, x in (SHAPES | FURTHER_SHAPES).items()},
    **{
        f"one of {name}": functools.partial(random_batch, shape._replace(batch=1))
        for name, shape in SHAPES.items()
    },
    **{name: functools.partial(random_head, x) for name, x in HEAD_SHAPES.items()},
    "speech": lambda: speech_batch(6),
    "6 minutes": lambda: long_speech(14),
    "an hour": lambda: long_speech(147),
    "an hour, 3% wrong": lambda: with_wrong_labels(long_speech(147), 0.03),
    "an hour, random": lambda: random_batch(long_speech(147).shape),
    "ten hours": lambda: long_speech(1470),
}


def timed(step: Step) -> tuple[Any, float]:
    start = time.perf_counter()
    result = step.run()
    return result, time.perf_counter() - start


def wait_until_idle() -> None:
    """XLA frees a call's gigabytes after it has returned, and the next call would pay for that."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.02)
        if time.process_time() - before < 0.002:
            return


def turn(step: Step, settings: Settings) -> float:
    """The median seconds of the calls that fill one turn."""
    least = 0 if settings.smoke else ROUND_SECONDS
    if least and settings.device == "cpu":
        wait_until_idle()
    seconds, end = [], time.perf_counter() + least
    while not seconds or time.perf_counter() < end:
        seconds.append(timed(step)[1])
    return statistics.median(seconds)


def times(steps: dict[str, Step], batch: Batch, settings: Settings) -> dict[str, Record]:
    """The contenders take turns, so that a busy spell of the machine falls on all of them."""
    first = {name: timed(step)[1] for name, step in steps.items()}
    rounds = [
        {name: turn(x, settings) for name, x in steps.items()} for _ in range(settings.rounds)
    ]
    return {
        name: {
            "seconds": statistics.median(one[name] for one in rounds),
            "rounds": [one[name] for one in rounds],
            "first_seconds": first[name],
        }
        for name in steps
    }


def single_calls(steps: dict[str, Step], batch: Batch, settings: Settings) -> dict[str, Record]:
    """One call each: its time, how far it raised the host's memory, and its gradient's error."""
    exact = functools.cache(lambda: exact_gradient(batch))

    def call(step: Step) -> Record:
        gc.collect()
        ctcx.release_memory()
        peak = watch_memory() if settings.device == "cpu" else None
        result, seconds = timed(step)
        record = {"seconds": seconds} | ({"peak_bytes": peak()} if peak else {})
        if step.gradient:
            record["error"] = float(np.abs(step.gradient(result) - exact()).max())
        return record

    return {name: call(step) for name, step in steps.items()}


def footprints(steps: dict[str, Step], batch: Batch, settings: Settings) -> dict[str, Record]:
    """The same for a second call, which no longer compiles or starts threads."""
    for step in steps.values():
        step.run()
    return single_calls(steps, batch, settings)


def profiles(steps: dict[str, Step], batch: Batch, settings: Settings) -> dict[str, Record]:
    """What the device runs in a call, by the framework's profiler; and the gradient's error."""
    records = single_calls(steps, batch, settings)
    for name, step in steps.items():
        calls = [step.run] * (5 if timed(step)[1] < 0.005 else 1)  # a slow one may launch 100,000
        kernels = step.kernels(lambda calls=calls: [call() for call in calls])
        seconds = collections.Counter[str]()
        for kernel, duration in kernels:
            seconds[kernel] += duration / len(calls)
        records[name] |= {
            "seconds": seconds.total() or None,  # a profiler that is refused reports nothing
            "launches": len(kernels) / len(calls),
            "longest": dict(seconds.most_common(8)),
        }
    return records


@functools.lru_cache(maxsize=1)
def batch_named(name: str) -> Batch:
    return INPUTS[name]()


def run(kind: Callable[..., dict[str, Record]], trial: Trial, settings: Settings) -> list[Record]:
    tiny = "tiny head" if trial.inputs in HEAD_SHAPES else "tiny"
    batch = batch_named(tiny if settings.smoke else trial.inputs)
    module = importlib.import_module(f"contenders.{trial.framework}")
    contenders = module.Contenders(batch, trial, settings.device)
    steps = {}
    for name in trial.contenders:
        try:
            steps[name] = getattr(contenders, name)()
        except UnavailableError:
            continue  # the tables show a dash
    common = trial._asdict() | {"shape": batch.shape, "cpu_isa": ctcx.build_info()["cpu_isa"]}
    del common["contenders"]
    measured = kind(steps, batch, settings)
    return [common | {"contender": name} | figures for name, figures in measured.items()]


def main() -> int:
    name, trials, settings = json.loads(sys.argv[1])
    kind = {kind.__name__: kind for kind in (times, footprints, single_calls, profiles)}[name]
    settings = Settings(*settings)
    if settings.device == "cpu":  # a CUDA driver maps far more than it uses
        resource.setrlimit(resource.RLIMIT_DATA, (settings.memory_cap,) * 2)
    if settings.deadline:  # the signal has no handler, so it ends a wait for the device too
        signal.setitimer(signal.ITIMER_REAL, max(settings.deadline - time.time(), 1e-3))
    status = 0
    for trial in map(Trial._make, trials):
        try:
            print(f"\n{RECORDS_MARK}{json.dumps(run(kind, trial, settings))}", flush=True)
        except Exception as error:  # the other trials may still tell something
            print(f"{trial} failed: {error!r}", file=sys.stderr)
            traceback.print_exc()
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())

"""Measures the CPU time and the memory of one call, by Linux's own count."""

import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any


def resident_bytes(field: str) -> int:
    status = Path("/proc/self/status").read_text(encoding="utf-8")
    return 1024 * int(re.findall(rf"{field}:\s*(\d+) kB", status)[0])


def watch_memory() -> Callable[[], int]:
    """Gives a function that says how far the resident memory has risen since now, at its peak."""
    Path("/proc/self/clear_refs").write_bytes(b"5")  # resets the high-water mark
    before = resident_bytes("VmRSS")
    return lambda: resident_bytes("VmHWM") - before


def cost_of(call: Callable[[], Any]) -> tuple[Any, float, int]:
    """The call's result, its CPU seconds, and the bytes that it adds at its peak."""
    peak, start = watch_memory(), time.process_time()
    result = call()
    return result, time.process_time() - start, peak()


def in_a_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """Such a process has no freed memory to use again, which would hide from the count."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()

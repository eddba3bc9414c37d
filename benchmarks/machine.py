"""Says what a measurement ran on."""

import datetime
import importlib.metadata
import platform
import re
import subprocess
from pathlib import Path

import ctcx
from harness import Settings, thread_count


def _processor(device: str) -> str:
    if device == "cuda":
        query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
        return subprocess.check_output(query, text=True).splitlines()[0]
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text(encoding="utf-8"))
    name = names[0] if names else platform.machine()
    return f"{name}, {ctcx.build_info()['cpu_isa']}, {thread_count()} threads"


def describe(settings: Settings) -> str:
    installed = {package.name: package.version for package in importlib.metadata.distributions()}
    peers = [*settings.frameworks, *(["optax"] if "jax" in settings.frameworks else [])]
    versions = [f"{name} {installed[name]}" for name in peers if name in installed]
    software = ", ".join([f"ctcx {ctcx.__version__}", *versions])
    note = "A smoke run, on tiny alone: " if settings.smoke else ""
    return f"{note}{_processor(settings.device)}; {software}; {datetime.date.today()}"

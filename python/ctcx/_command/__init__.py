"""Turns speech into subtitles and word times, with or without a transcript, and text into
language models."""

import argparse
import atexit
import gc
from collections.abc import Sequence
from importlib.util import find_spec

from ctcx._command import align, lm, transcribe
from ctcx._command.messages import plain_warnings, say

COMMANDS = {"align": align, "transcribe": transcribe, "lm": lm}
_LISTENING = ("align", "transcribe")  # which need the speech extra
_SPEECH_EXTRA = ("av", "torch", "tqdm", "transformers")  # imported late, since they take seconds


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="ctcx", description=__doc__, epilog="`python -m ctcx` confirms an installation."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        about = command.__doc__
        command.add_arguments(commands.add_parser(name, help=about, description=about))
    options = parser.parse_args(arguments)
    atexit.register(gc.freeze)  # A last search of torch's objects for garbage would take a second.

    needed = [*_SPEECH_EXTRA] if options.command in _LISTENING else []
    if getattr(options, "scores", None):  # No model runs.
        needed = ["av", "tqdm"]
    needed += ["matplotlib"] if getattr(options, "picture", None) else []
    try:
        if missing := [name for name in needed if not find_spec(name)]:
            raise ImportError(f"this needs {', '.join(missing)}: pip install 'ctcx[speech]'")
        with plain_warnings(options.command):
            COMMANDS[options.command].run(options)
    except (ImportError, MemoryError, OSError, ValueError) as error:
        say(f"ctcx {options.command}: {error}")
        return 1
    except KeyboardInterrupt:
        return 130  # as a shell reports it
    return 0

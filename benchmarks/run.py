"""Measures ctcx, saves the results, and rewrites the figures in the manual and the README.

It needs Linux. A missed target is reported; only a section that cannot run makes it fail.
"""

import argparse
import importlib
import importlib.util
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import machine
import publish
from harness import Settings
from tables import PEERS

USUAL = {
    "cpu": [
        "speed",
        "footprint",
        "bandwidth",
        "head",
        "variants",
        "isa",
        "dropins",
        "hour",
        "words",
    ],
    "cuda": ["gpu"],
}
SECTIONS = {
    "cpu": [
        *USUAL["cpu"],
        "training",
        "streaming",
        "noise",
        "boundaries",
        "corpus",
        "decoding",
        "language_models",
        "patterns",
        "prefix",
    ],
    "cuda": USUAL["cuda"],
}


def parse_arguments() -> argparse.Namespace:
    installed = [name for name in PEERS if importlib.util.find_spec(name)]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    names = ", ".join(SECTIONS["cpu"])
    add("sections", nargs="*", help=f"of {names}; by default, only up to words")
    add("--device", choices=SECTIONS, default="cpu")
    add("--frameworks", nargs="+", choices=installed, default=installed)
    add("--rounds", type=int, default=5, help="the turns that each contender takes")
    add("--memory-cap", type=float, default=8, metavar="GB", help="for each process")
    add("--seconds", type=float, help="end any worker that is still running after this long")
    add(
        "--output",
        type=Path,
        help="a folder for the results and tables; the manual is left as it is",
    )
    add("--smoke", action="store_true", help="try the code on tiny inputs; needs --output")
    add("--redraw", action="store_true", help="measure nothing, and use the saved results")
    arguments = parser.parse_args()
    rehearsed = SECTIONS["cuda"] if arguments.smoke else []  # with the CPU as the device
    if unknown := set(arguments.sections) - {*SECTIONS[arguments.device], *rehearsed}:
        parser.error(
            f"the sections for {arguments.device} are {', '.join(SECTIONS[arguments.device])}; "
            f"got {', '.join(sorted(unknown))}"
        )
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if arguments.smoke and not arguments.output:
        parser.error("--smoke needs --output, so that its figures stay out of the documentation")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    folder = arguments.output or publish.RESULTS
    settings = Settings(
        device=arguments.device,
        frameworks=tuple(arguments.frameworks),
        rounds=1 if arguments.smoke else arguments.rounds,
        memory_cap=int(arguments.memory_cap * 1e9),
        smoke=arguments.smoke,
        deadline=arguments.seconds and time.time() + arguments.seconds,
    )
    description = machine.describe(settings)
    failed = []
    for name in [] if arguments.redraw else arguments.sections or USUAL[settings.device]:
        section, start = importlib.import_module(f"sections.{name}"), time.monotonic()
        print(f"## {name}: {section.__doc__}\n{description}", flush=True)
        results = None
        try:
            measured = section.measure(settings)
            for results in measured if isinstance(measured, Iterator) else [measured]:
                publish.save(folder, name, description, results)
        except ChildProcessError as error:
            print(error, file=sys.stderr, flush=True)
            failed.append(name)
        if results is None:
            continue
        notes = section.notes(results) if hasattr(section, "notes") else {}
        for title, table in (section.tables(results) | notes).items():
            print(f"\n{title}:\n{table}")
        print(f"\nThis section took {time.monotonic() - start:.0f} s.\n", flush=True)

    publish.write_tables(folder)
    if not arguments.output:
        publish.write_manual()
    if failed:
        print(f"These sections did not finish: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

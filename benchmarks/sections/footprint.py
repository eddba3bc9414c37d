"""Peak memory and gradient error."""

import math

import harness
from harness import Record, Settings, Trial
from sections.speed import INPUTS
from tables import PEERS, at_most, error, figure, mb, select, table

MOST_ERROR = 1e-5


def measure(settings: Settings) -> list[Record]:
    contenders = dict.fromkeys(PEERS, ("ours", "own")) | {"torch": ("ours", "own", "own_float64")}
    trials = (Trial(f, name, contenders[f]) for f in PEERS for name in INPUTS)
    return harness.measure("footprints", trials, settings)


def worst_error(records: list[Record], name: str) -> float | None:
    """Of ctcx, over the frameworks. NaN is the worst."""
    errors = [record["error"] for record in select(records, inputs=name, contender="ours")]
    return max(errors, default=None, key=lambda value: (math.isnan(value), value))


def _errors(records: list[Record], name: str) -> list[str]:
    trial, ours = select(records, inputs=name), worst_error(records, name)
    peers = [figure(trial, "error", framework=f, contender="own") for f in PEERS]
    check = figure(trial, "error", contender="own_float64")
    return [name, *map(error, [*peers, ours]), error(check)]


def _peaks(records: list[Record], name: str) -> list[str]:
    trial = select(records, inputs=name)
    pairs = [(framework, contender) for framework in PEERS for contender in ("own", "ours")]
    return [name, *(mb(figure(trial, "peak_bytes", framework=f, contender=c)) for f, c in pairs)]


def tables(records: list[Record]) -> dict[str, str]:
    return {
        "error": table(
            ["input", *PEERS.values(), "ctcx", "torch in float64"],
            (_errors(records, name) for name in INPUTS),
        ),
        "memory": table(
            ["input", *(name for f, peer in PEERS.items() for name in (peer, f"ctcx in {f}"))],
            (_peaks(records, name) for name in INPUTS),
        ),
    }


def notes(records: list[Record]) -> dict[str, str]:
    rows = ([name, at_most(worst_error(records, name), MOST_ERROR)] for name in INPUTS)
    return {"targets": table(["input", "gradient error"], rows)}

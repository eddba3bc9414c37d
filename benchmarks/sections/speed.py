"""Time through each framework's autodiff, beside its own loss and beside the fastest peer."""

import harness
from harness import Record, Settings, Trial
from shapes import FURTHER_SHAPES, SHAPES
from tables import (
    PEERS,
    at_least,
    figure,
    ms,
    number,
    over_fastest,
    ratio,
    select,
    table,
)

INPUTS = (*SHAPES, "speech")
ALL_INPUTS = (*INPUTS, "one of long", *FURTHER_SHAPES)

# The least speed-ups over the fastest peer, and over torch's own loss.
OVER_FASTEST = {"english": 25, "chars": 75, "long": 100, "ocr": 14, "one of long": 80}
OVER_TORCH = {"bpe": 20, "mandarin": 15}


def measure(settings: Settings) -> list[Record]:
    trials = (Trial(framework, name) for framework in PEERS for name in ALL_INPUTS)
    return harness.measure("times", trials, settings)


def _seconds(records: list[Record], framework: str, name: str) -> list[float | None]:
    trial = select(records, framework=framework, inputs=name)
    return [figure(trial, "seconds", contender=c) for c in ("own", "ours")]


def speed_ups(records: list[Record], name: str) -> list[str]:
    return [number(ratio(*_seconds(records, framework, name)), "x") for framework in PEERS]


def tables(records: list[Record]) -> dict[str, str]:
    titles = (title for f, peer in PEERS.items() for title in (peer, f"ctcx in {f}"))
    times = (
        [name, *(ms(x) for f in PEERS for x in _seconds(records, f, name))] for name in ALL_INPUTS
    )
    ratios = (
        [name, *speed_ups(records, name), number(over_fastest(select(records, inputs=name)), "x")]
        for name in ALL_INPUTS
    )
    return {
        "speed-ups": table(["input", *PEERS.values(), "the fastest"], ratios),
        "times": table(["ms", *titles], times),
    }


def notes(records: list[Record]) -> dict[str, str]:
    found = {name: over_fastest(select(records, inputs=name)) for name in OVER_FASTEST}
    found |= {name: ratio(*_seconds(records, "torch", name)) for name in OVER_TORCH}
    rows = (
        [name, number(found[name], "x"), at_least(found[name], least, "x")]
        for name, least in (OVER_FASTEST | OVER_TORCH).items()
    )
    first_calls = (
        [r["inputs"], r["contender"], ms(r["first_seconds"])]
        for r in select(records, framework="jax", inputs="chars")
    )
    return {
        "targets": table(["input", "speed-up", "target"], rows),
        "JAX's first call, which compiles": table(["input", "loss", "ms"], first_calls),
    }

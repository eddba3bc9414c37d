"""Picks figures out of records, and writes them as Markdown. A missing one is None, or a dash."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from harness import Record

# What each framework's own loss is called.
PEERS = {"torch": "torch", "jax": "optax", "tensorflow": "TensorFlow"}
MISSING = "-"


def select(records: Iterable[Record], **fields: Any) -> list[Record]:
    return [r for r in records if all(r.get(name) == value for name, value in fields.items())]


def figure(records: Iterable[Record], name: str, /, **fields: Any) -> float | None:
    matches = select(records, **fields)
    assert len(matches) <= 1, f"{fields} match several records"
    return matches[0].get(name) if matches else None


def ratio(numerator: float | None, denominator: float | None) -> float | None:
    return None if numerator is None or not denominator else numerator / denominator


def fastest_peer(records: Sequence[Record]) -> tuple[Record, Record] | None:
    """Of one input's times: the fastest peer's, and that of ctcx in the same rounds."""
    peers = [record for record in records if record["contender"] == "own"]
    if not peers:
        return None
    peer = min(peers, key=lambda record: record["seconds"])
    (ours,) = select(records, framework=peer["framework"], contender="ours")
    return peer, ours


FASTEST_HEADER = ("fastest peer", "its ms", "ctcx, ms", "speed-up")


def over_fastest(records: Sequence[Record]) -> float | None:
    pair = fastest_peer(records)
    return pair and pair[0]["seconds"] / pair[1]["seconds"]


def fastest_cells(records: Sequence[Record]) -> list[str]:
    if not (pair := fastest_peer(records)):
        return [MISSING] * len(FASTEST_HEADER)
    times = [ms(record["seconds"]) for record in pair]
    return [PEERS[pair[0]["framework"]], *times, number(over_fastest(records), "x")]


def number(value: float | None, unit: str = "") -> str:
    """Three significant digits, or all those before the point."""
    if value is None:
        return MISSING
    decimals = max(0, 2 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:,.{decimals}f}{unit}"


def ms(seconds: float | None) -> str:
    return number(ratio(seconds, 1e-3))


def us(seconds: float | None) -> str:
    return number(ratio(seconds, 1e-6))


def mb(size: float | None) -> str:
    return MISSING if size is None else f"{size / 1e6:,.1f}"


def error(value: float | None) -> str:
    return MISSING if value is None else f"{value:.0e}".replace("e-0", "e-")


def at_least(value: float | None, target: float | None, unit: str = "") -> str:
    if value is None or target is None:
        return MISSING
    return f"≥ {target:g}{unit}: {'met' if value >= target else 'NOT met'}"


def at_most(value: float | None, target: float | None, unit: str = "") -> str:
    if value is None or target is None:
        return MISSING
    return f"≤ {target:g}{unit}: {'met' if value <= target else 'NOT met'}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Padded, so that it reads in a terminal too."""
    lines = [header, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)

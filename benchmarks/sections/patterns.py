"""Reading printed fields within their patterns, on one core: wrong fields, time and memory."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import ctcx
import fields
from costs import cost_of, in_a_fresh_process
from fields import Line
from harness import Record, Settings
from tables import at_most, mb, ms, number, table

LISTS = (100_000, 1_000_000)
SURE = 0.9  # a match with a higher probability is taken without review


def _seconds_a_line(
    readers: dict[str, Callable[..., Any]], lines: list[Line], rounds: int
) -> Record:
    """The readers take turns, and each one's median round counts."""
    times: dict[str, list[float]] = {name: [] for name in readers}
    for _ in range(rounds):
        for name, read in readers.items():
            start = time.process_time()
            for line in lines:
                read(line.logits)
            times[name].append((time.process_time() - start) / len(lines))
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def _greedy(alphabet: ctcx.Alphabet, line: Line) -> str:
    return alphabet.decode(ctcx.greedy_decode(line.logits, blank=alphabet.blank)[0])


def of_kind(pattern: ctcx.Pattern, lines: list[Line], rounds: int) -> Record:
    decoder = ctcx.Decoder(pattern.alphabet)
    matches = [pattern.decode(line.logits)[0] for line in lines]
    wrong = [fields.is_wrong(x.text, line.text) for x, line in zip(matches, lines, strict=True)]
    sure = [is_wrong for x, is_wrong in zip(matches, wrong, strict=True) if x.probability > SURE]
    counts = {
        "lines": len(lines),
        "greedy": sum(fields.is_wrong(_greedy(pattern.alphabet, x), x.text) for x in lines),
        "wrong": sum(wrong),
        "sure": len(sure),
        "sure and wrong": sum(sure),
    }
    return counts | _seconds_a_line(
        {"decoder": decoder.decode, "pattern": pattern.decode}, lines, rounds
    )


def of_list(count: int, rounds: int) -> Record:
    (alphabet, lines), texts = fields.load(), fields.codes(count)
    ctcx.Pattern(alphabet, "")  # the alphabet's own tables are not the list's
    pattern, ready, peak = cost_of(lambda: ctcx.Pattern.one_of(alphabet, texts))
    record = of_kind(pattern, [line for line in lines if line.kind == "code"], rounds)
    others = [line for line in lines if line.kind != "code"][::4]
    record |= _seconds_a_line({"other kinds": pattern.decode}, others, 1)
    return record | {"texts": count, "ready": ready, "peak_bytes": peak}


def measure(settings: Settings) -> dict[str, Any]:
    alphabet, lines = fields.load()
    counts = (100, 1000) if settings.smoke else LISTS
    kinds = {
        kind: of_kind(pattern, [line for line in lines if line.kind == kind], settings.rounds)
        for kind, pattern in fields.patterns(alphabet, fields.codes(counts[0])).items()
    }
    lists = [in_a_fresh_process(of_list, count, settings.rounds) for count in counts]
    return {"kinds": kinds, "lists": lists}


def _overall(kinds: dict[str, Record]) -> Record:
    """Each kind has as many lines, so the times are plain means."""
    totals = {name: sum(record[name] for record in kinds.values()) for name in kinds["code"]}
    return totals | {name: totals[name] / len(kinds) for name in ("decoder", "pattern")}


def tables(results: dict[str, Any]) -> dict[str, str]:
    kinds = [
        [
            name,
            *(str(x[count]) for count in ("lines", "greedy", "wrong", "sure", "sure and wrong")),
            ms(x["decoder"]),
            ms(x["pattern"]),
        ]
        for name, x in (results["kinds"] | {"all": _overall(results["kinds"])}).items()
    ]
    lists = [
        [
            f"{x['texts']:,}",
            number(x["ready"]),
            mb(x["peak_bytes"]),
            str(x["wrong"]),
            ms(x["pattern"]),
            ms(x["other kinds"]),
        ]
        for x in results["lists"]
    ]
    counts = ["lines", "wrong, greedy", "wrong, `Pattern`", f"above {SURE}", "wrong of those"]
    header = ["codes", "s to build", "peak MB", "wrong", "ms a line", "ms a line of another kind"]
    return {
        "patterns": table(["field", *counts, "`Decoder`, ms", "`Pattern`, ms"], kinds),
        "patterns-lists": table(header, lists),
    }


def notes(results: dict[str, Any]) -> dict[str, str]:
    overall, (short, long) = _overall(results["kinds"]), results["lists"]
    rows = [
        ("wrong fields", overall["wrong"], 12),
        ("time, over Decoder's", overall["pattern"] / overall["decoder"], 3),
        ("seconds to build the shorter list", short["ready"], 1),
        ("its ms a line", short["pattern"] * 1e3, 10),
        *(
            (f"the longer list's {x}, over that", long[x] / max(short[x], 1e-9), 10)
            for x in ("ready", "pattern", "peak_bytes")
        ),
    ]
    cells = [[name, number(value), at_most(value, target)] for name, value, target in rows]
    return {"targets": table(["figure", "measured", "target"], cells)}

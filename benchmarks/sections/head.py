"""The output layer and the loss in one: its time beside the products alone, and its memory."""

from collections.abc import Iterator

import harness
from harness import Record, Settings, Trial
from shapes import HEAD_SHAPES, HEAD_WIDTH
from tables import PEERS, at_most, figure, mb, ms, number, ratio, select, table

Results = dict[str, list[Record]]  # of the kinds "times" and "footprints"

INPUTS, LONGER = ("32,000 classes", "5,000 classes"), "32,000 classes, 10x the frames"
LAYERS = {"own loss": "head_own", "ctc_loss": "head_unfused", "linear_ctc_loss": "head_fused"}
COLUMNS = {"products alone": "head_products", **LAYERS}
MOST_OVER_PRODUCTS = {"torch": 1.15, "jax": 1.3, "tensorflow": 1.3}
MOST_MB = 128


def measure(settings: Settings) -> Iterator[Results]:
    trials = [Trial(f, name, tuple(COLUMNS.values())) for f in PEERS for name in INPUTS]
    results = {"times": harness.measure("times", trials, settings), "footprints": []}
    yield results
    trials = [x._replace(contenders=tuple(LAYERS.values())) for x in trials]
    trials += [Trial(framework, LONGER, ("head_fused",)) for framework in PEERS]
    yield results | {"footprints": harness.measure("footprints", trials, settings)}


def _over_products(records: list[Record]) -> float | None:
    return ratio(
        *(figure(records, "seconds", contender=c) for c in ("head_fused", "head_products"))
    )


def working_memory(records: list[Record], contender: str) -> float | None:
    """The peak, less the gradients. The inputs were there before."""
    for record in select(records, contender=contender):
        frames, batch, classes, _ = record["shape"]
        return record["peak_bytes"] - 4 * ((batch * frames + classes) * HEAD_WIDTH + classes)
    return None


def _rows(records: list[Record]) -> Iterator[tuple[str, str, list[Record]]]:
    for name in HEAD_SHAPES:
        for framework in PEERS:
            if found := select(records, inputs=name, framework=framework):
                yield name, framework, found


def time_table(records: list[Record]) -> str:
    lines = []
    for *titles, found in _rows(records):
        seconds = [figure(found, "seconds", contender=c) for c in COLUMNS.values()]
        lines.append([*titles, *map(ms, seconds), number(_over_products(found), "x")])
    return table(["ms", "in", *COLUMNS, "over the products"], lines)


def tables(results: Results) -> dict[str, str]:
    memory = (
        [*titles, *(mb(working_memory(found, contender)) for contender in LAYERS.values())]
        for *titles, found in _rows(results["footprints"])
    )
    return {
        "head": time_table(results["times"]),
        "head-memory": table(["MB", "in", *LAYERS], memory),
    }


def notes(results: Results) -> dict[str, str]:
    times = [
        [name, framework, at_most(_over_products(found), MOST_OVER_PRODUCTS[framework], "x")]
        for name, framework, found in _rows(results["times"])
    ]
    memory = [
        [name, framework, at_most(ratio(working_memory(found, "head_fused"), 1e6), MOST_MB, " MB")]
        for name, framework, found in _rows(results["footprints"])
        if name != LONGER
    ]
    return {"targets": table(["input", "in", "target"], times + memory)}

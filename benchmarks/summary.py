"""Picks the figures for the README and docs/performance.md from the saved results."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from harness import Record
from sections import footprint, head, speed
from sections.decoding import OURS
from sections.words import percent
from shapes import SHAPES
from tables import MISSING, PEERS, error, figure, mb, ms, number, over_fastest, ratio, select, table

# What the manual calls the benchmark's inputs.
INPUTS = {
    "english": "short utterances",
    "chars": "15 s utterances",
    "long": "80 s recordings",
    "ocr": "images of words",
    "bpe": "word pieces",
    "mandarin": "Chinese characters",
    "tiny": "one tiny sequence",
    "speech": "real speech",
}
# The trials of the decoding section that the manual shows.
SCORES = {"letters": "letters", "real pieces": "word pieces"}
DECODERS = (OURS.name, "pyctcdecode", "flashlight", "flashlight, pruned to 25, 5, 10")


class Saved(NamedTuple):
    machine: str  # as machine.describe gives it
    results: Any


def _with_processor(text: str, saved: Saved) -> str:
    return f"{text}\n\nMeasured on {saved.machine.partition(';')[0]}."


def _range(values: Iterable[float | None]) -> str:
    measured = [value for value in values if value is not None]
    return " to ".join(number(pick(measured, default=None), "x") for pick in (min, max))


def _speed(records: list[Record]) -> str:
    def shape(name: str) -> str:
        return "x".join(map(str, SHAPES[name])) if name in SHAPES else "ragged"

    rows = ([title, shape(name), *speed.speed_ups(records, name)] for name, title in INPUTS.items())
    return table(["input", "shape", *PEERS.values()], rows)


def _least_of_peers(records: list[Record], field: str, name: str) -> float | None:
    return min((x[field] for x in select(records, inputs=name, contender="own")), default=None)


def _footprint(records: list[Record]) -> str:
    def row(name: str) -> list[str]:
        peaks = [x["peak_bytes"] for x in select(records, inputs=name, contender="ours")]
        errors = footprint.worst_error(records, name), _least_of_peers(records, "error", name)
        memory = max(peaks, default=None), _least_of_peers(records, "peak_bytes", name)
        return [INPUTS[name], *map(error, errors), *map(mb, memory)]

    header = ["input", "ctcx's error", "their error", "ctcx's MB", "their MB"]
    return table(header, map(row, ("speech", "long", "mandarin")))


def _head(results: head.Results) -> str:
    def cell(framework: str, contender: str) -> str:
        trial = dict(inputs="32,000 classes", framework=framework)
        seconds = figure(results["times"], "seconds", contender=contender, **trial)
        peak = head.working_memory(select(results["footprints"], **trial), contender)
        return f"{number(seconds)} s, {number(ratio(peak, 1e6))} MB"

    titles = {"torch": "torch", "jax": "JAX", "tensorflow": "TensorFlow"}
    rows = ([titles[x], *(cell(x, layer) for layer in head.LAYERS.values())] for x in PEERS)
    return table(["in", "its own loss", "`ctc_loss`", "`linear_ctc_loss`"], rows)


def _long_call(results: Any, transcript: str, minutes: int) -> Record:
    (call,) = select(results["calls"], model="letters", transcript=transcript, minutes=minutes)
    return call


def _alignment(results: Any) -> str:
    def row(transcript: str, minutes: int) -> list[str]:
        call = _long_call(results, transcript, minutes)
        cost = number(call["seconds"]), mb(call["peak_bytes"])
        shares = percent(call, "right", "spoken"), percent(call, "found", "unspoken")
        return [transcript, str(minutes), *cost, *shares]

    calls = ("faulty", 60), ("faulty", 600), ("its whole book", 40)
    header = ["transcript", "minutes", "seconds", "MB", "words right", "unspoken words found"]
    return table(header, (row(*call) for call in calls))


def _noise(records: list[Record]) -> str:
    def case(decibels: int) -> str:
        (x,) = select(records, decibels=decibels, transcript="faulty", cost="20")
        return f"{percent(x, 'right', 'spoken')} at {decibels} dB"

    return (
        "With white noise added and a faulty transcript, the share of words right is\n"
        f"{case(20)}, {case(10)}, {case(5)} and {case(0)}."
    )


def _boundaries(records: list[Record]) -> str:
    frames, times = (
        figure(records, "mean", synthesiser="espeak", noisy=False, method=method)
        for method in ("frames", "times")
    )
    return (
        "Against a speech synthesiser's own word times, wav2vec2's frames are off by "
        f"{frames:.0f} ms on average,\nand the corrected times of `ctcx align` by {times:.0f} ms."
    )


def _decoding(results: Any) -> str:
    rows = (
        [title, name.partition(" to ")[0], str(x["held out"]), ms(x.get("seconds"))]
        for trial, title in SCORES.items()
        for name in (*DECODERS, "greedy")
        for x in select(results["decoders"], trial=trial, name=name)
    )
    return table(["scores", "decoder", "word errors", "ms"], rows)


def _language_models(results: Any) -> str:
    def row(inputs: str, model: str) -> list[str]:
        greedy = figure(results["errors"], "untuned", inputs=inputs, model="none, greedy")
        (found,) = select(results["errors"], inputs=inputs, model=model)
        return [inputs, model, *map(str, (greedy, found["untuned"], sum(found["tuned"])))]

    cases = [
        ("letters", "general words"),
        ("letters", "the domain's words"),
        ("Chinese print", "general characters"),
    ]
    header = ["scores", "language model", "greedy", "default weights", "tuned"]
    return table(header, (row(*case) for case in cases))


def _patterns(results: Any) -> str:
    lines, greedy, wrong = (
        sum(kind[count] for kind in results["kinds"].values())
        for count in ("lines", "greedy", "wrong")
    )
    return (
        f"Of {lines} blurred dates, amounts and codes, greedy decoding misreads {greedy}, "
        f"and a `Pattern` misreads {wrong}."
    )


def _prefix(records: list[Record]) -> str:
    ours, theirs = (
        ms(figure(records, "seconds", inputs="speech", partial=True, contender=contender))
        for contender in ("ours", "espnet")
    )
    return (
        f"A step of `PrefixScorer` takes {ours} ms, and one of ESPnet's scorer {theirs} ms, for 10 "
        "prefixes\nwith 15 candidates each, over 375 frames."
    )


def for_manual(saved: Mapping[str, Saved]) -> dict[str, str]:
    """The parts of docs/performance.md, whose markers have the names of the sections."""
    timed = {"speed": _speed, "head": _head, "words": _alignment, "decoding": _decoding}
    others = {
        "footprint": _footprint,
        "noise": _noise,
        "boundaries": _boundaries,
        "language_models": _language_models,
        "patterns": _patterns,
        "prefix": _prefix,
    }
    parts = {name: write(saved[name].results) for name, write in (timed | others).items()}
    return parts | {name: _with_processor(parts[name], saved[name]) for name in timed}


def for_readme(saved: Mapping[str, Saved]) -> dict[str, str]:
    times, errors = saved["speed"].results, saved["footprint"].results
    batches = (select(times, inputs=name) for name in INPUTS if name != "tiny")
    ours, theirs = footprint.worst_error(errors, "long"), _least_of_peers(errors, "error", "long")
    hour = _long_call(saved["words"].results, "faulty", 60)
    letters = select(saved["decoding"].results["decoders"], trial="letters")
    seconds, word_errors = (
        [figure(letters, field, name=name) for name in ("pyctcdecode", OURS.name)]
        for field in ("seconds", "held out")
    )
    text = f"""\
- **The loss** with its gradient is {_range(map(over_fastest, batches))} as fast as the fastest
  of torch, optax and TensorFlow, on batches of speech and images. On 4,000 random frames, its
  float32 gradient is off by {error(ours)}, and the best of theirs by {error(theirs)}.
- **Aligning** an hour of scores with a faulty transcript takes {number(hour["seconds"])} s,
  and puts {percent(hour, "right", "spoken")} of the spoken words in place.
- **Decoding** letters with a trigram model is {number(ratio(*seconds), "x")} as fast as
  pyctcdecode, with {word_errors[1]} word errors to its {word_errors[0] or MISSING}."""
    return {"figures": text}

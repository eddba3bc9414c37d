"""Decoding with the model of Debian's pocketsphinx-en-us: word errors, CPU time and memory."""

import ctypes
import importlib.metadata
import importlib.util
import math
import multiprocessing
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import ctcx
import prompts
import sphinx_model
from contenders import decoders
from costs import cost_of
from harness import Record, Settings, debian_data
from prompts import HALVES
from tables import MISSING, figure, mb, ms, number, ratio, select, table

FRAMES_A_SECOND = 50
PEERS = {  # each one's module, and its package
    "pyctcdecode": "pyctcdecode",
    "kenlm": "kenlm",
    "flashlight": "flashlight-text",
    "tensorflow": "tensorflow",
}


class Row(NamedTuple):
    name: str
    decoder: str  # a function of contenders/decoders.py
    keywords: dict[str, Any]


def _flashlight(beam: int, tokens: int, threshold: int) -> Row:
    pruning = {"beam_size": beam, "beam_size_token": tokens, "beam_threshold": threshold}
    return Row(f"flashlight, pruned to {beam}, {tokens}, {threshold}", "flashlight", pruning)


OURS = Row("`ctcx.Decoder`", "ours", {})
WITH_A_MODEL = [
    OURS,
    Row("`ctcx.compat.pyctcdecode`", "our_drop_in", {}),
    Row("pyctcdecode", "pyctcdecode", {}),
]
FLASHLIGHT_WEIGHTS = {"lm_weight": 2 / math.log(10), "word_bonus": 0}
SETTINGS = {
    "lm_weight": (0.25, 1, 2),
    "word_bonus": (0, 3),
    "unknown_word_cost": (0, 5, 23),
    "beam_width": (10,),
    "beam_margin": (6, 15),
    "class_margin": (3, 10),
}
# The others are timed against each table's first row.
ROWS = {
    "letters": [
        *WITH_A_MODEL,
        Row("flashlight", "flashlight", {}),
        _flashlight(25, 5, 10),
        _flashlight(10, 3, 10),
        Row(f"{OURS.name}, with flashlight's weights", "ours", FLASHLIGHT_WEIGHTS),
    ],
    "real pieces": WITH_A_MODEL,
    "pieces": WITH_A_MODEL,
    **{
        f"width {width}": [
            Row("`ctcx.beam_decode`", "our_labels", {"beam_width": width}),
            Row("TensorFlow", "tensorflow", {"beam_width": width}),
        ]
        for width in (10, 100)
    },
    "settings": [
        OURS._replace(name="the defaults"),
        *(
            Row(f"`{name}={value}`", "ours", {name: value})
            for name, values in SETTINGS.items()
            for value in values
        ),
        Row("1 hotword", "ours", {"hotwords": 1}),
        Row("10 hotwords", "ours", {"hotwords": 10}),
        Row("1,000 hotwords", "ours", {"hotwords": 1000}),
        Row("those, and the words said", "ours", {"hotwords": 1000, "with_words_said": True}),
    ],
}
LONG = {"6 minutes": 360, "an hour": 3600, "ten hours": 36_000}


def _is_installed(peer: str) -> bool:
    needs = [peer, "kenlm"] if peer == "pyctcdecode" else [peer]
    return peer not in PEERS or all(map(importlib.util.find_spec, needs))


def _seconds(read: decoders.Read, scores: NDArray[np.float32]) -> float:
    start = time.process_time()
    read(scores)
    return time.process_time() - start


def _real_pieces() -> prompts.Prompts:
    """With the blank first, and in the language model's capitals, as the peers need them."""
    speech = prompts.in_real_pieces()
    tokens = [token if token.startswith("<") else token.upper() for token in speech.tokens]
    return prompts.Prompts(
        np.roll(tokens, -speech.blank).tolist(),
        [np.roll(scores, -speech.blank, axis=1) for scores in speech.scores],
        [text.upper() for text in speech.texts],
    )


def _compare(arpa: Path, settings: Settings) -> list[Record]:
    letters = prompts.in_letters().part(slice(2 if settings.smoke else None))
    pieces = prompts.in_pieces(letters, decoders.model_at(arpa), 64 if settings.smoke else 1024)
    speech_of = {"pieces": pieces, "real pieces": _real_pieces()}
    records = []
    for trial, rows in ROWS.items():
        speech = speech_of.get(trial, letters)
        tuning, held_out = (speech.part(half) for half in HALVES.values())
        readers = {
            name: getattr(decoders, decoder)(speech.tokens, arpa, **keywords)
            for name, decoder, keywords in rows
            if _is_installed(decoder)
            and (decoder != "tensorflow" or decoder in settings.frameworks)
        }
        for name, read in (readers | {"greedy": decoders.greedy(speech.tokens)}).items():
            errors = [x.errors(list(map(read, x.scores))) for x in (tuning, held_out)]
            records.append({"trial": trial, "name": name, **dict(zip(HALVES, errors, strict=True))})
        turns = [
            [[_seconds(read, scores) for scores in held_out.scores] for read in readers.values()]
            for _ in range(2 * settings.rounds)
        ]
        for name, seconds in zip(readers, np.min(turns, axis=0).sum(axis=1), strict=True):
            select(records, trial=trial, name=name)[0]["seconds"] = seconds
    return records


def _cost(call: Callable[[], Any]) -> tuple[Any, Record]:
    ctypes.CDLL(None).malloc_trim(0)  # or memory that was freed would hide from the count
    result, seconds, peak_bytes = cost_of(call)
    return result, {"seconds": seconds, "peak_bytes": peak_bytes}


def _long(arpa: Path, seconds: int, streamed: bool) -> Record:
    speech = prompts.in_letters()
    logits = np.resize(np.vstack(speech.scores), (seconds * FRAMES_A_SECOND, len(speech.tokens)))
    decoder = ctcx.Decoder(ctcx.Alphabet(speech.tokens), ctcx.NGramModel(arpa))
    decoder.decode(logits[:1])  # a first call imports parts of NumPy

    def stream() -> list[ctcx.Hypothesis]:
        stream = decoder.stream()
        for chunk in np.split(logits, seconds):
            stream.push(chunk)
        return stream.finish()

    (best,), cost = _cost(stream if streamed else lambda: decoder.decode(logits))
    return cost | {"frames": len(logits), "words": len(best.words)}


def _load(path: Path, reader: str) -> Record:
    if reader == "ctcx":
        return _cost(lambda: ctcx.NGramModel(path))[1]
    import kenlm

    config = kenlm.Config()
    config.show_progress, config.arpa_complain = False, kenlm.ARPALoadComplain.NONE
    return _cost(lambda: kenlm.Model(str(path), config))[1]


def _first_decoder(path: Path) -> Record:
    alphabet, lm = ctcx.Alphabet(prompts.in_letters().tokens), ctcx.NGramModel(path)
    return _cost(lambda: ctcx.Decoder(alphabet, lm))[1]


def _apart(settings: Settings, function: Callable[..., Any], *arguments: Any) -> Any:
    """In a fresh process, under the memory cap."""
    cap = resource.RLIMIT_DATA, (settings.memory_cap,) * 2
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), resource.setrlimit, cap) as x:
        return x.submit(function, *arguments).result()


def _loading(arpa: Path, settings: Settings) -> Iterator[Record]:
    files = {"ARPA": arpa}
    if shutil.which("build_binary"):
        files["probing binary"] = binary = arpa.with_suffix(".bin")
        subprocess.run(["build_binary", arpa, binary], check=True, capture_output=True)
    for kind, path in files.items():
        for _ in range(min(settings.rounds, 3)):
            for reader in filter(_is_installed, ("ctcx", "kenlm")):
                cost = _apart(settings, _load, path, reader)
                yield {"file": kind, "bytes": path.stat().st_size, "reader": reader, **cost}


def _write_model(arpa: Path, smoke: bool) -> None:
    if smoke:
        words = sorted({"<s>", "</s>", *" ".join(prompts.in_letters().texts).split()})
        unigrams = "".join(f"-2\t{word}\t0\n" for word in words)
        arpa.write_text(
            f"\\data\\\nngram 1={len(words)}\nngram 2=1\n\n\\1-grams:\n{unigrams}\n"
            "\\2-grams:\n-1\t<s> </s>\n\n\\end\\\n",
            encoding="utf-8",
        )
        return
    source = debian_data("pocketsphinx/model/en-us/en-us.lm.bin", "pocketsphinx-en-us")
    sphinx_model.write_arpa(source, arpa)


def _words_in_halves(speech: prompts.Prompts) -> dict[str, int]:
    return {name: len(" ".join(speech.part(x).texts).split()) for name, x in HALVES.items()}


def measure(settings: Settings) -> dict[str, Any]:
    installed = [package for peer, package in PEERS.items() if _is_installed(peer)]
    results: dict[str, Any] = {
        "peers": [f"{package} {importlib.metadata.version(package)}" for package in installed],
        "words": _words_in_halves(prompts.in_letters()),
        "words in real pieces": _words_in_halves(prompts.in_real_pieces()),
    }
    with tempfile.TemporaryDirectory() as folder:
        arpa = Path(folder) / "en-us.arpa"
        _write_model(arpa, settings.smoke)
        results["decoders"] = _apart(settings, _compare, arpa, settings)
        results["loading"] = list(_loading(arpa, settings))
        results["first decoder"] = _apart(settings, _first_decoder, arpa)
        lengths = {"6 seconds": 6} if settings.smoke else LONG
        results["long"] = [
            {"inputs": name, "streamed": streamed} | _apart(settings, _long, arpa, x, streamed)
            for streamed in (False, True)
            for name, x in lengths.items()
            if not streamed or x <= LONG["an hour"]
        ]
    return results


def _comparison(results: dict[str, Any], trial: str, heading: str = "decoder") -> str:
    records = select(results["decoders"], trial=trial)
    counts = results["words in real pieces" if trial == "real pieces" else "words"]
    errors = [f"errors, {half}, of {words}" for half, words in counts.items()]
    return table(
        [heading, *errors, "CPU ms", "relative time"],
        (
            [
                x["name"],
                *(str(x[half]) for half in HALVES),
                ms(x.get("seconds")),
                number(ratio(x.get("seconds"), records[0]["seconds"]), "x"),
            ]
            for x in records
            if trial != "settings" or "seconds" in x
        ),
    )


def _width_row(records: list[Record], trial: str) -> list[str]:
    pair = [select(records, trial=trial, name=row.name) for row in ROWS[trial]]
    ours, theirs = (figure(x, "seconds") for x in pair)
    errors = [str(x[0]["held out"]) if x else MISSING for x in pair]
    return [trial.split()[1], *errors, ms(ours), ms(theirs), number(ratio(theirs, ours), "x")]


def _loading_row(records: list[Record], file: str) -> list[str]:
    cells = [file, mb(select(records, file=file)[0]["bytes"])]
    for field, shown in (("seconds", ms), ("peak_bytes", mb)):
        for reader in ("ctcx", "kenlm"):
            values = [x[field] for x in select(records, file=file, reader=reader)]
            cells.append(shown(statistics.median(values) if values else None))
    return cells


def tables(results: dict[str, Any]) -> dict[str, str]:
    loading, first = results["loading"], results["first decoder"]
    return {
        "decoding-peers": f"Peers: {', '.join(results['peers']) or 'none'}.",
        "decoding-letters": _comparison(results, "letters"),
        "decoding-real-pieces": _comparison(results, "real pieces"),
        "decoding-pieces": _comparison(results, "pieces"),
        "decoding-settings": _comparison(results, "settings", "setting"),
        "decoding-labels": table(
            [
                "width",
                *(f"{x}, {y}" for y in ("errors", "CPU ms") for x in ("ctcx", "TensorFlow")),
                "speed-up",
            ],
            (_width_row(results["decoders"], x) for x in ROWS if x.startswith("width")),
        ),
        "decoding-long": table(
            ["call", "recording", "T", "words", "CPU ms", "peak MB"],
            (
                [
                    "a stream" if x["streamed"] else "`decode`",
                    x["inputs"],
                    f"{x['frames']:,}",
                    f"{x['words']:,}",
                    ms(x["seconds"]),
                    mb(x["peak_bytes"]),
                ]
                for x in results["long"]
            ),
        ),
        "decoding-loading": table(
            [
                "file",
                "MB",
                *(f"{x}, {y}" for y in ("CPU ms", "peak MB") for x in ("ctcx", "KenLM")),
            ],
            (_loading_row(loading, file) for file in dict.fromkeys(x["file"] for x in loading)),
        )
        + f"\n\nMaking a `Decoder` then takes {ms(first['seconds'])} ms, and a peak of "
        f"{mb(first['peak_bytes'])} MB, to spell the model's words.",
    }

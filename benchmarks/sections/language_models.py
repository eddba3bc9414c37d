"""Language models: the types of file, estimating, and the errors that models and tuning save."""

import gzip
import itertools
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import ctcx
import prompts
import sphinx_model
from harness import DEBIAN_SHARE, Record, Settings, debian_data
from prompts import HALVES, Prompts
from tables import MISSING, mb, ms, number, ratio, table

BINARIES = {
    "probing": [],
    "trie": ["trie"],
    "quantised trie": ["-q", "8", "trie"],
    "array trie": ["-a", "255", "trie"],
    "quantised array trie": ["-q", "8", "-a", "255", "trie"],
    "probing, built with `-v`": ["-v"],
}
DICTIONARIES = ("gcide", "wn", "foldoc")  # each is Debian's package dict-NAME
WORDS = 10_000_000
ESTIMATES = {"order 4": ["--order", "4"], "order 5, pruned": ["--order", "5", "--prune", "0", "1"]}


def _decoding_times(arpa: Path, rounds: int) -> list[Record]:
    speech = prompts.in_letters()
    records, decoders = [], []
    for name, options in BINARIES.items() if shutil.which("build_binary") else ():
        path = arpa.with_name(f"{name}.bin")
        subprocess.run(["build_binary", *options, arpa, path], check=True, capture_output=True)
        start = time.process_time()
        lm = ctcx.NGramModel(path)
        seconds = time.process_time() - start
        records.append({"file": name, "bytes": path.stat().st_size, "opening": seconds})
        decoders.append(ctcx.Decoder(speech.alphabet, lm))

    def seconds_for(decoder: ctcx.Decoder) -> float:
        start = time.process_time()
        for scores in speech.scores:
            decoder.decode(scores)
        return time.process_time() - start

    turns = [list(map(seconds_for, decoders)) for _ in range(4 * rounds)]
    return [x | {"decoding": least} for x, least in zip(records, np.min(turns, 0), strict=True)]


def _write_text(path: Path, words: int) -> int:
    """English in capitals, with no punctuation. It gives the number of words."""
    written = 0
    with path.open("w", encoding="utf-8") as text:
        for name in DICTIONARIES:
            packed = debian_data(f"dictd/{name}.dict.dz", f"dict-{name}")
            with gzip.open(packed, "rt", encoding="latin-1") as lines:
                for line in filter(None, (re.findall("[A-Z']+", x.upper()) for x in lines)):
                    print(" ".join(line), file=text)
                    if (written := written + len(line)) >= words:
                        return written
    return written


def _cost(command: list[Any]) -> Record:
    """`time` measures it, since a child of this process would start with this process's peak."""
    run = subprocess.run(["time", "-f", "%e %U %S %M", *command], check=True, capture_output=True)
    wall, user, system, kilobytes = map(float, run.stderr.splitlines()[-1].split())
    return {"seconds": wall, "cpu_seconds": user + system, "peak_bytes": 1024 * kilobytes}


def _estimating(folder: Path, words: int) -> Iterator[Record]:
    text, arpa = folder / "text.txt", folder / "estimated.arpa"
    words = _write_text(text, words)
    commands: dict[str, list[Any]] = {
        "`ctcx lm`": [Path(sys.executable).with_name("ctcx"), "lm", text, "-q", "-o", arpa],
        "`lmplz`": ["lmplz", "-S", "1G", "-T", folder, "--text", text, "--arpa", arpa],
    }
    for (model, options), (name, command) in itertools.product(ESTIMATES.items(), commands.items()):
        if shutil.which(command[0]):
            cost = _cost([*command, *options])
            yield {"model": model, "name": name, "words": words, **cost}
            os.remove(arpa)


def _other_prompts(speech: Prompts) -> list[str]:
    """Asterisk's prompts that are not in the speech, nor hold one that is."""
    lines = (line for line in prompts.published_lines() if not re.search("[;[]", line))
    texts = [prompts.as_spoken(line.partition(":")[2]) for line in lines]
    said = [f" {text.upper()} " for text in speech.texts]
    return [text for text in texts if text and not any(x in f" {text} " for x in said)]


def _byte_pair_encoding(text: str, classes: dict[str, int]) -> list[int]:
    """As the model's own tokenizer cuts it: of the pairs that form a token, the earliest joins."""
    labels = []
    for word in text.lower().split():
        parts = ["\u2581", *word]
        while joins := [
            (classes[a + b], i)
            for i, (a, b) in enumerate(itertools.pairwise(parts))
            if a + b in classes
        ]:
            _, i = min(joins)
            parts[i : i + 2] = [parts[i] + parts[i + 1]]
        labels += [classes[part] for part in parts]
    return labels


def _cases(general: ctcx.NGramModel) -> Iterator[tuple[str, Prompts, dict[str, ctcx.Decoder]]]:
    estimate = ctcx.NGramModel.estimate
    speech = prompts.in_letters()
    texts = _other_prompts(speech)
    letters = estimate((" ".join(x.replace(" ", "|")) for x in texts), 10)
    yield (
        "letters",
        speech,
        {
            "general words": ctcx.Decoder(speech.alphabet, general),
            "the domain's words": ctcx.Decoder(speech.alphabet, estimate(texts)),
            "the domain's letters, order 10": ctcx.Decoder(speech.alphabet, letters),
        },
    )

    speech = prompts.in_real_pieces()
    texts, classes = _other_prompts(speech), {x: i for i, x in enumerate(speech.tokens)}
    labels = [_byte_pair_encoding(text, classes) for text in texts]
    pieces = estimate((" ".join(speech.tokens[i] for i in x) for x in labels), 6)
    nemo = estimate((" ".join(chr(i + 100) for i in x) for x in labels), 6)
    yield (
        "word pieces",
        speech,
        {
            "general words": ctcx.Decoder(speech.alphabet, general),
            "the domain's words": ctcx.Decoder(speech.alphabet, estimate(texts)),
            "the domain's pieces": ctcx.Decoder(speech.alphabet, pieces),
            "the same, as NeMo writes them": ctcx.Decoder(speech.alphabet, nemo),
            "the same, taken for words": ctcx.Decoder(speech.alphabet, nemo, lm_unit="word"),
        },
    )

    lines = prompts.in_chinese()
    sayings = debian_data("games/fortunes/chinese", "fortunes-zh").read_text("utf-8")
    texts = re.sub(r"\x1b\[[\d;]*m", "", sayings).splitlines()  # without the terminal's colours
    tokens = estimate(" ".join(text) for text in texts if text.strip())
    words = estimate(texts, alphabet=lines.alphabet)
    decoders = {
        "general characters": ctcx.Decoder(lines.alphabet, words),
        "the same, as tokens with punctuation": ctcx.Decoder(
            lines.alphabet, tokens, lm_unit="token"
        ),
    }
    for path in DEBIAN_SHARE.parent.glob("lib/*/libime/zh_CN.lm"):
        decoders["general words, libime's trie"] = ctcx.Decoder(
            lines.alphabet, ctcx.NGramModel(path)
        )
    yield "Chinese print", lines, decoders


def _errors(general: ctcx.NGramModel) -> Iterator[Record]:
    for inputs, speech, decoders in _cases(general):
        halves = [speech.part(half) for half in HALVES.values()]
        common = {"inputs": inputs, "units": speech.errors([""] * len(speech.texts))}
        greedy = [ctcx.greedy_decode(x, blank=speech.blank)[0] for x in speech.scores]
        untuned = speech.errors(list(map(speech.alphabet.decode, greedy)))
        yield common | {"model": "none, greedy", "untuned": untuned}
        for name, decoder in decoders.items():
            tuned = [decoder.tune(x.scores, x.texts, unit=speech.unit) for x in reversed(halves)]
            yield common | {
                "model": name,
                "untuned": speech.errors_of(decoder),
                "tuned": [x.errors_of(y) for x, y in zip(halves, tuned, strict=True)],
                "weights": [[x.settings["lm_weight"], x.settings["word_bonus"]] for x in tuned],
            }


def measure(settings: Settings) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as name:
        arpa = Path(name) / "en-us.arpa"
        source = debian_data("pocketsphinx/model/en-us/en-us.lm.bin", "pocketsphinx-en-us")
        sphinx_model.write_arpa(source, arpa)
        return {
            "errors": list(_errors(ctcx.NGramModel(arpa))),
            "files": _decoding_times(arpa, settings.rounds),
            "estimating": list(_estimating(Path(name), WORDS // 100 if settings.smoke else WORDS)),
        }


def _error_row(record: Record) -> list[str]:
    tuned = record.get("tuned")
    return [
        f"{record['inputs']}, of {record['units']}",
        record["model"],
        str(record["untuned"]),
        f"{sum(tuned)} ({tuned[0]} + {tuned[1]})" if tuned else MISSING,
        "; ".join(f"{x:g}, {y:g}" for x, y in record["weights"]) if tuned else MISSING,
    ]


def tables(results: dict[str, Any]) -> dict[str, str]:
    files = results["files"]
    return {
        "language_models-errors": table(
            ["scores", "language model", "errors at the defaults", "tuned", "tuned weights"],
            map(_error_row, results["errors"]),
        ),
        "language_models-files": table(
            ["binary", "MB", "opening, CPU ms", "decoding, CPU ms", "relative time"],
            (
                [
                    x["file"],
                    mb(x["bytes"]),
                    ms(x["opening"]),
                    ms(x["decoding"]),
                    number(ratio(x["decoding"], files[0]["decoding"]), "x"),
                ]
                for x in files
            ),
        ),
        "language_models-estimating": table(
            ["model", "command", "words", "seconds", "CPU seconds", "peak MB"],
            (
                [
                    x["model"],
                    x["name"],
                    f"{x['words']:,}",
                    number(x["seconds"]),
                    number(x["cpu_seconds"]),
                    mb(x["peak_bytes"]),
                ]
                for x in results["estimating"]
            ),
        ),
    }

"""Saves results, and fills the pages and draws the chart from what is saved."""

import importlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import summary

_ROOT = Path(__file__).parents[1]
RESULTS = _ROOT / "benchmarks" / "results"
TABLES_PAGE = RESULTS / "README.md"
CHART = _ROOT / "docs" / "benchmark.png"
SUMMARIES = {
    _ROOT / "README.md": summary.for_readme,
    _ROOT / "docs/performance.md": summary.for_manual,
}


def save(folder: Path, section: str, machine: str, results: Any) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    text = json.dumps({"machine": machine, "results": results}, indent=1)
    draft = folder / f"{section}.draft"  # so that a run that is killed leaves a whole file
    draft.write_text(text + "\n", encoding="utf-8")
    draft.replace(draft.with_suffix(".json"))


def load(folder: Path) -> dict[str, summary.Saved]:
    """What each section has saved, by its name."""
    return {
        path.stem: summary.Saved(**json.loads(path.read_text(encoding="utf-8")))
        for path in sorted(folder.glob("*.json"))
        if (Path(__file__).with_name("sections") / f"{path.stem}.py").exists()
    }


def filled(page: Path, parts: Mapping[str, str]) -> str:
    """The page's text, with each part between its markers, <!-- name --> and <!-- /name -->."""
    text = page.read_text(encoding="utf-8")
    for name, part in parts.items():
        start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
        pieces = re.split(f"{re.escape(start)}.*?{re.escape(end)}", text, flags=re.DOTALL)
        if len(pieces) != 2:
            raise ValueError(f"{page} must hold {start} and {end} exactly once")
        text = f"{start}\n\n{part}\n\n{end}".join(pieces)
    return text


def all_tables(saved: Mapping[str, summary.Saved]) -> dict[str, str]:
    parts = {}
    for name, (machine, results) in saved.items():
        parts[f"{name}-machine"] = f"Measured on: {machine}."
        parts |= importlib.import_module(f"sections.{name}").tables(results)
    return parts


def write_tables(folder: Path) -> None:
    """Writes the page of all tables beside the results that are saved in the folder."""
    text = filled(TABLES_PAGE, all_tables(load(folder)))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / TABLES_PAGE.name).write_text(text, encoding="utf-8")


def write_manual() -> None:
    """Brings the README, the performance page and the chart up to the checkout's results."""
    import chart  # only now, since nothing else needs matplotlib

    saved = load(RESULTS)
    for page, parts in SUMMARIES.items():
        page.write_text(filled(page, parts(saved)), encoding="utf-8")
    chart.draw(saved["speed"].results, saved["footprint"].results, saved["speed"].machine, CHART)

"""The benchmark of prefix scores, on tiny inputs and with whichever toolkits are installed."""

import pytest

import publish
from harness import Settings


def test_the_section_fills_its_tables(tmp_path):
    pytest.importorskip("torch")
    from sections import prefix

    records = prefix.measure(Settings("cpu", (), rounds=1, memory_cap=0, smoke=True))
    assert all(x["same"] == x["hypotheses"] for x in records if "search" in x)
    publish.save(tmp_path, "prefix", "a machine", records)
    publish.write_tables(tmp_path)
    page = (tmp_path / "README.md").read_text(encoding="utf-8")
    assert all(table in page for table in prefix.tables(records).values())
    assert page.count("| `PrefixScorer` ") == 2 * len(prefix.INPUTS)

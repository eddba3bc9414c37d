"""The pytest plugin of ci/gpu. It reports each test as it ends, so that a killed run loses none."""

import os
from typing import Any

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--shard", default="0/1", help="I/N runs every Nth test, from the Ith")
    parser.addoption("--needing", help="run only the tests that use one of these fixtures")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[Any]) -> None:
    if fixtures := config.option.needing:
        items[:] = [item for item in items if set(fixtures.split(",")) & set(item.fixturenames)]
    first, step = map(int, config.option.shard.split("/"))
    items[:] = items[first::step]


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(config, "workerinput"):  # xdist's workers pass their reports to the main process
        config.pluginmanager.register(Reporter())


class Reporter:
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            _write(report, f" ({report.duration:.1f} s)")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            _write(report)


def _write(report: pytest.TestReport | pytest.CollectReport, time: str = "") -> None:
    lines = ["", f"test {report.outcome}: {report.nodeid}{time}"]
    if report.failed:
        # The error comes before its traceback too, since the console shows only the start.
        lines += [line[:300] for line in report.longreprtext.splitlines() if line[:2] == "E "][:5]
        lines.append(report.longreprtext[-3000:])
    with open(os.environ["CTCX_GPU_LOG"], "a", encoding="utf-8") as log:
        log.write("\n".join([*lines, ""]))  # in one piece, since shards share the log

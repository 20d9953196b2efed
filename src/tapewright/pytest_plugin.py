"""`pytest --tapewright` fails a test that cuts a gradient. Without the flag nothing else is even imported."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import ExitStack

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--tapewright", action="store_true", help="fail tests in which a gradient is cut")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("tapewright"):
        config.pluginmanager.register(_Plugin(config))


class _Plugin:
    def __init__(self, config: pytest.Config) -> None:
        from tapewright.frameworks import FRAMEWORKS
        from tapewright.record import Session

        # Recording from the start sees what modules and shared fixtures build before any test runs.
        recording = ExitStack()
        recording.enter_context(Session(FRAMEWORKS, diagnoses=False))
        config.add_cleanup(recording.close)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        from tapewright.report import render
        from tapewright.tracing import trace

        try:
            with trace() as report:
                yield
        except BaseException:
            if report.findings:  # most likely the reason why the test failed
                item.add_report_section("call", "tapewright", render(report))
            raise
        if report.findings:
            advice = "If this is meant, write `# tapewright: ignore[RULE]` on the line."
            pytest.fail(f"{render(report)}{advice}", pytrace=False)

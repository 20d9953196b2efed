"""`pytest --tapewright` fails a test that shows a fault. Without the flag nothing else is even imported.

Every pytest beside tapewright loads this file, so it keeps to plain hooks, which old versions have too.
"""

from __future__ import annotations

from contextlib import ExitStack
from functools import partial
from warnings import WarningMessage

import pytest

from tapewright.findings import Report

_ADVICE = "If this is meant, write `# tapewright: ignore[RULE]` on the line."


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--tapewright", action="store_true", help="fail tests in which tapewright finds a fault")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("tapewright"):
        config.pluginmanager.register(_Plugin(config))


class _Plugin:
    def __init__(self, config: pytest.Config) -> None:
        from tapewright.errors import UsageError
        from tapewright.frameworks import FRAMEWORKS
        from tapewright.record import Session
        from tapewright.settings.silencing import Silencer

        try:
            self._new_session = partial(Session, FRAMEWORKS, silences=Silencer().silences)
        except UsageError as error:
            raise pytest.UsageError(f"tapewright: {error}") from error
        # Recording from the start sees what modules build before any test runs.
        recording = ExitStack()
        recording.enter_context(Session(FRAMEWORKS, diagnoses=False))
        config.add_cleanup(recording.close)
        self._this_test = recording.enter_context(ExitStack())
        self._report = Report()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        self._trace_afresh()

    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        """Runs after each phase and subtest, before pytest words its outcome."""
        from tapewright.report import render

        if call.when == "setup" and call.excinfo is None:
            return  # the test answers for its fixtures
        report = self._report
        self._trace_afresh()
        if not report.findings:
            if report.warnings:
                _show_warning(item, render(report))
            return
        if call.excinfo is None:
            with pytest.raises(pytest.fail.Exception) as call.excinfo:
                pytest.fail(f"{render(report)}{_ADVICE}", pytrace=False)
        else:  # most likely the reason for the failure
            item.add_report_section(call.when, "tapewright", render(report))

    def _trace_afresh(self) -> None:
        self._this_test.close()
        self._report = self._this_test.enter_context(self._new_session()).report


def _show_warning(item: pytest.Item, text: str) -> None:
    """In the summary. `warnings.warn` would raise under `-W error`, and here that ends the whole run."""
    path, line, _ = item.location
    message = WarningMessage(pytest.PytestWarning(text), pytest.PytestWarning, path, (line or 0) + 1)
    record = {"warning_message": message, "when": "runtest", "nodeid": item.nodeid, "location": None}
    item.ihook.pytest_warning_recorded.call_historic(kwargs=record)

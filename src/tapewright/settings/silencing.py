"""Whether the user has silenced a finding: by option, in pyproject.toml or with a comment."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from tapewright.findings.model import Finding
from tapewright.settings.comments import marks_in
from tapewright.settings.pyproject import Settings, SettingsFinder, rule_names


class Silencer:
    """Make one before the user's program runs: it pins the working folder, and bad settings raise here."""

    def __init__(self, select: Iterable[str] = (), ignore: Iterable[str] = ()) -> None:
        self._select, self._ignore = rule_names(select), rule_names(ignore)
        self._folder = Path.cwd()
        self._finder = SettingsFinder()
        self.settings(".")

    def absolute(self, path: str | Path) -> Path:
        return Path(os.path.normpath(self._folder / path))

    def settings(self, folder: str | Path) -> Settings:
        """The settings that govern this folder. Raises UsageError if they are wrong."""
        return self._finder.for_folder(self.absolute(folder))

    def enables(self, rule: str, file: str | Path) -> bool:
        """Whether options and settings let this rule be reported in this file."""
        path = self.absolute(file)
        settings = self.settings(path.parent)
        # As in Ruff, a selection on the command line replaces both lists of the settings.
        enabled = (self._select or settings.select - settings.ignore) - self._ignore
        return rule in enabled and not settings.ignores_in(path, rule)

    def silences(self, finding: Finding) -> bool:
        rule, at = finding.rule, finding.location
        return not self.enables(rule, at.path) or any(mark.silences(rule) for mark in marks_in(at.text))

"""Whether the user has silenced a finding: by option, in pyproject.toml or with a comment."""

from __future__ import annotations

import contextlib
import io
import os
import re
import tokenize
from collections.abc import Iterable, Iterator
from pathlib import Path

from tapewright.findings.model import Finding
from tapewright.settings.pyproject import Settings, SettingsFinder, rule_names

_IGNORE = re.compile(r"#\s*tapewright:\s*ignore(?:\s*\[(?P<rules>[^\]]*)\]|(?![\w-]|\s*\[))")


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

    def silences(self, finding: Finding) -> bool:
        path = self.absolute(finding.location.path)
        settings = self.settings(path.parent)
        # As in Ruff, a selection on the command line replaces both lists of the settings.
        enabled = (self._select or settings.select - settings.ignore) - self._ignore
        return (
            finding.rule not in enabled
            or settings.ignores_in(path, finding.rule)
            or _ignored_by_comment(finding.location.text, finding.rule)
        )


def _ignored_by_comment(lines: str, rule: str) -> bool:
    if "tapewright" not in lines:
        return False
    marks = (mark for comment in _comments(lines) for mark in _IGNORE.finditer(comment))
    return any(mark["rules"] is None or rule in mark["rules"].replace(",", " ").split() for mark in marks)


def _comments(lines: str) -> Iterator[str]:
    """Real comments, not look-alikes in strings."""
    # The lines may start or end in mid-statement. Open brackets make indentation and stray closers harmless.
    tokens = tokenize.generate_tokens(io.StringIO("(" * 20 + lines + "\n").readline)
    with contextlib.suppress(tokenize.TokenError, SyntaxError):
        yield from (token.string for token in tokens if token.type == tokenize.COMMENT)

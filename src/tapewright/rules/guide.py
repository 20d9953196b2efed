"""What a rule's page says to the users of one framework."""

from __future__ import annotations

import textwrap
from typing import NamedTuple

PYTORCH, TENSORFLOW = "PyTorch", "TensorFlow"
"""As in `Phrases.framework`."""


class Guide(NamedTuple):
    explanation: str
    """Markdown paragraphs, indented as in the source."""
    remedies: tuple[str, ...]
    example: str
    """A whole program as a diff: `- ` marks the lines that have the fault, `+ ` those that mend it."""
    summary: str | None = None
    """Where the framework has better words than the rule's own summary."""
    needs_running: bool = False
    """The source alone does not show the fault of the example."""

    @property
    def paragraphs(self) -> list[str]:
        return [" ".join(paragraph.split()) for paragraph in self.explanation.strip().split("\n\n")]

    @property
    def diff(self) -> str:
        return textwrap.dedent(self.example).strip("\n") + "\n"

    @property
    def bad(self) -> str:
        return self._without("+")

    @property
    def good(self) -> str:
        return self._without("-")

    def _without(self, mark: str) -> str:
        return "".join(f"{line[2:]}\n" for line in self.diff.splitlines() if not line.startswith(mark))

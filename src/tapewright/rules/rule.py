"""The shape of a rule. One definition gives its findings, `explain`, its page and its tests."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from tapewright.analysis import Fault, Flow
from tapewright.findings import Level
from tapewright.rules.wording import Wording, Words

F = TypeVar("F", bound=Fault)


@dataclass(eq=False, repr=False)
class RuleText:
    name: str
    summary: str
    """One sentence."""
    explanation: str
    """Markdown paragraphs, indented as in the source."""
    remedies: tuple[str, ...]
    example: str
    """A whole program as a diff: `- ` marks the lines that have the fault, `+ ` those that mend it."""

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


@dataclass(eq=False, repr=False)
class Rule(RuleText, Generic[F]):
    """One about training. A rule with evidence of its own keeps it in a subclass of `Fault`."""

    describe: Callable[[F, Wording], Words]
    find: Callable[[Flow], Iterable[F]] | None = None
    """None for a rule whose faults come from the search for cuts."""
    level: Level = "error"
    needs_running: bool = False
    """The source alone does not show the fault of its example."""

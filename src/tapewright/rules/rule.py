"""The shape of a rule. One definition gives its findings, `explain`, its page and its tests."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from tapewright.analysis import Fault, Flow
from tapewright.findings import Level
from tapewright.rules.guide import Guide
from tapewright.rules.wording import Wording, Words

F = TypeVar("F", bound=Fault)


@dataclass(eq=False, repr=False, kw_only=True)
class RuleText:
    name: str
    summary: str
    """One sentence, in no framework's words."""
    guides: Mapping[str, Guide]
    """For each framework to which the rule applies."""

    def summary_for(self, framework: str | None) -> str:
        guide = self.guides.get(framework or "")
        return (guide and guide.summary) or self.summary

    def remedies_for(self, framework: str | None) -> tuple[str, ...]:
        guide = self.guides.get(framework or "")
        return guide.remedies if guide else ()


@dataclass(eq=False, repr=False, kw_only=True)
class Rule(RuleText, Generic[F]):
    """One about training. A rule with evidence of its own keeps it in a subclass of `Fault`."""

    describe: Callable[[F, Wording], Words]
    find: Callable[[Flow], Iterable[F]] | None = None
    """None for a rule whose faults come from the search for cuts."""
    level: Level = "error"

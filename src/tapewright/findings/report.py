"""Everything that one `run`, `check` or `trace()` found."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import get_args

from tapewright.findings.flowchart import Flowchart
from tapewright.findings.model import Finding, NotChecked, Site, Verdict
from tapewright.findings.shares import Shares


@dataclass
class Report:
    """The findings, root cause first, and what could not be examined."""

    findings: list[Finding] = field(default_factory=list)
    not_checked: list[NotChecked] = field(default_factory=list)
    gradient_calls: int | None = None
    """Gradients taken, counting every run of a compiled step. None where nothing was run."""
    script_status: int | None = None
    flowcharts: list[Flowchart] = field(default_factory=list, repr=False)
    warnings: list[Finding] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    """One for each place that takes a gradient."""
    files_read: int | None = None
    """None where a program was run."""
    lists_all_unknown: bool = field(default=False, repr=False)
    """Whether text names every unknown site, and not just the first few."""
    framework_versions: dict[str, str] = field(default_factory=dict, repr=False)
    """Of the frameworks' packages that the program imported."""
    shares: list[Shares] = field(default_factory=list, repr=False)
    """What trains what, where that was asked for."""

    @property
    def unknown(self) -> list[Site]:
        return [site for site in self.sites if site.verdict == "unknown"]

    def add(self, finding: Finding) -> None:
        (self.findings if finding.level == "error" else self.warnings).append(finding)

    def fails(self, *, strict: bool) -> bool:
        return bool(self.findings or (strict and (self.warnings or self.unknown or self.not_checked)))


def worst_of_each(sites: Iterable[Site]) -> list[Site]:
    """A call that is reached in several ways takes the worst verdict. The result is in the source's order."""
    ranked = sorted(sites, key=lambda site: -get_args(Verdict).index(site.verdict))
    worst = {site.location: site for site in reversed(ranked)}
    return [worst[at] for at in sorted(worst, key=lambda at: (at.path, at.cell or 0, at.line, at.column))]

"""Turns the gradients that the interpreter came upon into a file's findings and verdicts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from tapewright.analysis import Fault, Flow, Terms
from tapewright.check import variants
from tapewright.check.concern import concerns_call, concerns_fault
from tapewright.findings import Finding, Location, Site
from tapewright.frameworks import framework_named
from tapewright.graph import Op, Unknown
from tapewright.interpret import calls
from tapewright.interpret.nodes import Request
from tapewright.rules.diagnosis import Diagnosis, diagnose, unknown_site
from tapewright.source.document import Document
from tapewright.source.mentions import FunctionKey
from tapewright.source.places import Place


@dataclass
class Results:
    findings: list[Finding] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    provisional: list[Site] = field(default_factory=list)
    """Unknown for want of a caller. A verdict that is reached from another file takes their place."""
    awaited: set[str] = field(default_factory=set)
    """The functions and classes whose callers those are waiting for."""
    followed: set[FunctionKey] = field(default_factory=set)
    takes_gradients: bool = False
    has_doubts: bool = False
    """`run` may find a fault that is not among the findings, even if the provisional sites are settled."""

    def absorb(self, other: Results) -> None:
        self.findings += other.findings
        self.sites += other.sites
        self.followed |= other.followed
        self.has_doubts |= other.has_doubts


class Judge:
    """With `about`, it keeps only what concerns those files."""

    def __init__(self, documents: list[Document], results: Results, about: frozenset[str] | None) -> None:
        self._documents, self._results, self._about = documents, results, about
        self._judged: set[Location] = set()

    def judge(self, requests: list[Request], *, is_from_the_top: bool) -> list[Flow]:
        """Returns those that are unknown."""
        unknown = []
        for request, partners in _with_partners(requests):
            diagnosis = _diagnose(request, partners)
            self._keep(request, diagnosis, is_from_the_top=is_from_the_top)
            unknown += [diagnosis.flow] * (diagnosis.site.verdict == "unknown")
        return unknown

    def judge_variant(self, requests: list[Request], variant: variants.Variant) -> None:
        """The program has been judged already. What the variant does not settle stays as it was."""
        results = self._results
        for request, partners in _with_partners(requests):
            meant: list[Fault] = []
            diagnosis = _diagnose(request, partners, partial(_is_accident, meant))
            if diagnosis.faults:
                findings = list(map(variant.explain, diagnosis.findings))
                self._keep(request, diagnosis._replace(findings=findings), is_from_the_top=True)
            elif variant.may_settle and not meant and diagnosis.site.verdict == "reaches":
                settled = {place.location for place in _places(request)}
                results.sites += [
                    Site(site.location, "reaches") for site in results.provisional if site.location in settled
                ]
                results.provisional = [site for site in results.provisional if site.location not in settled]
                results.has_doubts = True

    def note_unjudged(self, call: Place, doubt: Unknown) -> None:
        if call.location in self._judged:
            return
        if self._about is None:
            self._results.provisional.append(unknown_site(call, doubt))
        else:
            self._results.has_doubts = True

    def _keep(self, request: Request, diagnosis: Diagnosis, *, is_from_the_top: bool) -> None:
        flow, faults, findings, site = diagnosis
        results, is_wanted = self._results, True
        if self._about is not None:
            pairs = zip(faults, findings, strict=True)
            findings = [each for fault, each in pairs if concerns_fault(self._about, flow, fault, each)]
            is_wanted = bool(findings) if faults else concerns_call(self._about, flow)
        results.findings += findings
        is_open = site.verdict == "unknown" and not is_from_the_top
        places = _places(request)
        for place in places:
            self._judged.add(place.location)
            is_provisional = is_open and place.document in self._documents
            if is_wanted:
                sites = results.provisional if is_provisional else results.sites
                sites.append(replace(site, location=place.location))
        results.takes_gradients |= bool(places)
        awaits_caller = (
            is_open and is_wanted and [place.document in self._documents for place in places] == [True]
        )
        if request.rules is not None or (site.verdict == "unknown" and not awaits_caller):
            results.has_doubts = True
        elif faults:
            results.has_doubts = results.has_doubts or _may_hide_a_fault(flow)


def _with_partners(requests: list[Request]) -> list[tuple[Request, list[Request]]]:
    by_target = defaultdict(list)
    for request in requests:
        by_target[request.target.inputs].append(request)
    return [(request, by_target[request.target.inputs]) for request in requests]


def _diagnose(
    request: Request, partners: list[Request], counts: Callable[[Fault], bool] = lambda _: True
) -> Diagnosis:
    def applies(fault: Fault) -> bool:
        is_wanted = request.rules is None or (fault.rule in request.rules and fault.symptom != "silent")
        return is_wanted and counts(fault)

    framework = framework_named(request.framework)
    return diagnose(calls.describe(request, framework, partners), framework.phrases, applies)


def _is_accident(meant: list[Fault], fault: Fault) -> bool:
    """The others are set aside in `meant`."""
    if not (is_accident := variants.is_never_meant(fault)):
        meant.append(fault)
    return is_accident


def _places(request: Request) -> list[Place]:
    return [*request.repeated_at, *[request.place] * (not request.is_supposed)]


def _may_hide_a_fault(flow: Flow) -> bool:
    """A call with a fault is not asked for its doubts, and may have a second fault where it is unknown."""
    is_unsure = any(node.unknown or (node.op is Op.CHOICE and node.inputs[1:]) for node in flow.ancestors)
    return is_unsure or bool(Terms(flow).doubtful)

"""From a gradient call to its findings and its verdict. `run` and `check` both end here."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from tapewright.analysis import Fault, Flow, Terms, find_faults, first_doubt
from tapewright.analysis.intent import asserts_none
from tapewright.findings import Finding, Site
from tapewright.graph import GradientCall, Unknown
from tapewright.rules import RULES
from tapewright.rules.phrases import Phrases
from tapewright.rules.wording import Wording
from tapewright.source.places import Place


class Diagnosis(NamedTuple):
    flow: Flow
    faults: list[Fault]
    findings: list[Finding]
    """One for each fault."""
    site: Site


def diagnose(
    call: GradientCall, phrases: Phrases, applies: Callable[[Fault], bool] = lambda _: True
) -> Diagnosis:
    flow = Flow(call)
    terms = Terms(flow)
    faults = list(filter(applies, find_faults(flow, terms)))
    if all(fault.symptom == "silent" for fault in faults):  # else what follows is the doing of the cut
        faults += filter(applies, (f for rule in RULES.values() if rule.find for f in rule.find(flow)))
    is_probe = any(fault.symptom in ("none", "some-none") for fault in faults) and asserts_none(call.place)
    if is_probe or not faults:
        doubt = Unknown(call.place, "is asserted to give None") if is_probe else first_doubt(flow, terms)
        site = unknown_site(call.place, doubt) if doubt else Site(call.place.location, "reaches")
        return Diagnosis(flow, [], [], _in_words(site, phrases))
    wording, findings = Wording(flow, phrases), []
    for fault in faults:
        rule = RULES[fault.rule]
        findings.append(wording.finding(fault, rule.describe(fault, wording), rule.level))
    first = findings[0]
    reason = f"{first.message} ({first.rule}, {first.location})"
    return Diagnosis(flow, faults, findings, _in_words(Site(call.place.location, "fault", reason), phrases))


def _in_words(site: Site, phrases: Phrases) -> Site:
    return replace(site, framework=phrases.framework, variable=phrases.variable)


def unknown_site(call: Place, doubt: Unknown) -> Site:
    subject = f"`{doubt.name}`" if doubt.name else doubt.place.quoted
    reason = f"{subject} {doubt.reason} ({doubt.place.location})"
    return Site(call.location, "unknown", reason)

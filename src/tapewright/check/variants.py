"""When a verdict is unknown for a choice that the program leaves open: the choices to follow one by one."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from tapewright.analysis import Fault, Flow
from tapewright.findings import Finding, Related
from tapewright.graph import Op, downstream
from tapewright.interpret.options import ANOTHER, LEFT_OUT
from tapewright.source.places import Place

MOST_VALUES = 12


class Variant(NamedTuple):
    assumed: tuple[str, object]
    """An option and its value."""
    place: Place | None = None
    may_settle: bool = False
    """Whether its `reaches` holds for the call, as that of a caller in another file would."""

    def explain(self, finding: Finding) -> Finding:
        if self.place is None:
            return finding
        name, value = self.assumed
        state = "has any other value" if value is ANOTHER else f"is {value!r}"
        condition = Related(f"when `{name}` {state}", self.place.location)
        return replace(finding, related=(condition, *finding.related))


def worth_following(
    unknown: list[Flow], options: dict[tuple[str, object], Place], *, is_from_the_top: bool
) -> list[Variant]:
    has_cut = any(map(_has_cut_before_choice, unknown))
    nearest_to_loss = list(options.items())[::-1][:MOST_VALUES] if has_cut else []
    found = [Variant(*option) for option in nearest_to_loss]
    if not is_from_the_top and any(map(_has_fallback_model, unknown)):
        found.append(Variant(LEFT_OUT, may_settle=not has_cut))
    return found


def _has_cut_before_choice(flow: Flow) -> bool:
    edges = (edge for node in flow.computed if node in flow.ancestors for edge in node.inputs)
    cut = [edge.head for edge in edges if edge.tail in flow.computed and (edge.cut or edge.is_unrecorded)]
    return any(n.op is Op.CHOICE and len(n.inputs) > 1 and n in flow.ancestors for n in downstream(cut))


def _has_fallback_model(flow: Flow) -> bool:
    """As after `self.critic = critic or Critic()`."""
    return {source.unknown is None for source in flow.call.sources} == {True, False}


def is_never_meant(fault: Fault) -> bool:
    """An option may well freeze a part or leave it out. None is there to lose a gradient by accident."""
    return bool(fault.way) and fault.rule != "stop-gradient"

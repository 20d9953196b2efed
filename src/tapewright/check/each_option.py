"""Follow a program again for each value of its options, where a cut lies on one side of a choice."""

from __future__ import annotations

from dataclasses import replace

from tapewright.analysis import Fault, Flow
from tapewright.findings import Finding, Related
from tapewright.graph import Op, downstream
from tapewright.interpret.options import ANOTHER
from tapewright.source.places import Place

MOST_VALUES = 12


def may_depend_on_one(flow: Flow) -> bool:
    """Whether a cut value goes through a choice on its way to the loss."""
    edges = (edge for node in flow.computed if node in flow.ancestors for edge in node.inputs)
    cut = [edge.head for edge in edges if edge.tail in flow.computed and (edge.cut or edge.is_unrecorded)]
    return any(n.op is Op.CHOICE and len(n.inputs) > 1 and n in flow.ancestors for n in downstream(cut))


def is_never_meant(fault: Fault) -> bool:
    """An option may well freeze a part or leave it out. None is there to lose a gradient by accident."""
    return bool(fault.way) and fault.rule != "stop-gradient"


def with_option(finding: Finding, option: tuple[str, object], place: Place) -> Finding:
    name, value = option
    state = "has any other value" if value is ANOTHER else f"is {value!r}"
    return replace(finding, related=(Related(f"when `{name}` {state}", place.location), *finding.related))

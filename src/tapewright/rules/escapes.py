"""Words for the rules under which a value leaves the framework and comes back as a constant."""

from __future__ import annotations

from tapewright.analysis import Fault
from tapewright.analysis.names import listing
from tapewright.rules.wording import Step
from tapewright.source.mentions import calls_named
from tapewright.source.places import Place


def way_back(fault: Fault) -> list[Step]:
    """Through the helpers that hand the value back, to where it becomes a tensor again."""
    helpers, entry = _helper_calls(fault), _entry(fault)
    if helpers and fault.way[0].head.recorded:
        passed_on: list[Step] = [(place, "is handed on") for place in helpers[:0:-1]]
        return [*passed_on, (helpers[0], "and comes back as a constant")]
    if entry.statement.node is not fault.place.statement.node:
        return [(entry, "and comes back as a constant")]
    return []


def help_for_shared_helper(fault: Fault, tensor: str) -> str | None:
    """A helper that also serves acting or a target should stay as it is for those."""
    guilty, name = fault.place.caller, getattr(fault.place.scope, "name", None)
    if guilty is None or name is None or guilty not in _helper_calls(fault):
        return None
    line = guilty.location.line
    others = {guilty.at(call).location.line for call in calls_named(guilty.document, [name])} - {line}
    if not others:
        return None
    lines = listing(map(str, sorted(others)), 5)
    calls = f"calls on lines {lines}" if len(others) > 1 else f"call on line {lines}"
    return (
        f"on line {line}, compute {tensor} in place of {guilty.quoted} and keep the tensor. "
        f"The {calls} can stay, if no gradient is needed there."
    )


def _entry(fault: Fault) -> Place:
    """With no way back, the array itself is the target."""
    return next((edge.head for edge in fault.way if not edge.head.on_host), fault.way[-1].head).place


def _helper_calls(fault: Fault) -> list[Place]:
    """The calls that ended between the cut and the way back, outermost first."""
    still_running = _entry(fault).stack[:-1]
    return [place for place in fault.way[0].head.place.stack[:-1] if place not in still_running]

"""Whether what was found in an importer has to do with the files that were named."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from tapewright.analysis import Fault, Flow
from tapewright.findings import Finding
from tapewright.graph import Node, upstream
from tapewright.source.places import Place


def concerns_call(paths: Collection[str], flow: Flow) -> bool:
    """Its loss or its variables were made there, in whole or in part, or the call itself is there."""
    nodes = [*flow.ancestors, *flow.nodes(flow.call.sources)]
    return _any_in(paths, [flow.call.place, *_places(nodes)])


def concerns_fault(paths: Collection[str], flow: Flow, fault: Fault, finding: Finding) -> bool:
    """Its story is told there, or the broken way leads through there."""
    if finding.location.path in paths or any(step.location.path in paths for step in finding.related):
        return True
    if not fault.way:
        return concerns_call(paths, flow)
    before = (node for node in upstream([fault.way[0].tail]) if node in flow.computed)
    return _any_in(paths, [fault.place, *_places([*before, *(edge.head for edge in fault.way)])])


def _places(nodes: Iterable[Node]) -> Iterable[Place]:
    for node in nodes:
        yield node.place
        if node.layer and node.layer.built:
            yield node.layer.built


def _any_in(paths: Collection[str], places: Iterable[Place]) -> bool:
    return any(each.document.path in paths for place in places for each in place.stack)

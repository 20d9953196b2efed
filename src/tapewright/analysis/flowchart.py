"""Fold the graph behind a gradient call into a picture with one box for each source line or layer."""

from __future__ import annotations

from collections.abc import Container, Hashable
from typing import Literal

from tapewright.analysis import names
from tapewright.analysis.faults import Fault
from tapewright.analysis.flow import Flow
from tapewright.analysis.lines import Lines
from tapewright.findings.flowchart import Box, Flowchart, VariableGradient
from tapewright.graph import Edge, Node, Source, downstream, upstream

_MAX_BOXES = 120


def draw(flow: Flow, faults: list[Fault]) -> Flowchart:
    call, lines, live = flow.call, Lines(flow.call), flow.gets_gradient
    cuts = {fault.way[0].head: fault for fault in faults if fault.way}
    blamed = {edge for cut in cuts.values() for edge in cut.way}

    def is_drawn(edge: Edge) -> bool:  # ways outside the framework are only candidates
        return not edge.tail.on_host or edge in blamed

    shown = downstream(flow.nodes(call.sources), is_drawn).keys() & upstream([flow.target], is_drawn)
    boxes: dict[Hashable, Box] = {}
    box_of: dict[Node, Hashable] = {}
    named = {source: names.of_source(call, source) for source in call.sources}
    groups: dict[str, list[Source]] = {}
    for source, name in named.items():
        layer = name.rpartition("/")[0] or source.name.rpartition(".")[0]
        groups.setdefault(layer or name, []).append(source)
    for group, sources in groups.items():
        flows = any(map(flow.is_reached, sources)) and not all(source.missing for source in sources)
        boxes[group] = Box("variables", names.listing(named[source] for source in sources), None, flows)
        box_of.update(dict.fromkeys(flow.nodes(sources), group))
    for node in sorted(shown - box_of.keys(), key=lambda node: node.time):
        cut = cuts.get(node)
        place = cut.place if cut and cut.rule == "outside-tape" else lines.ran(node)
        key = box_of[node] = place.document, place.node.lineno, _layer_of(node)
        if not cut and (not node.is_operation or (key not in boxes and len(boxes) >= _MAX_BOXES)):
            continue
        title = node.layer.name if node.layer else place.statement.location.text.strip().split("\n")[0]
        before = boxes.get(key)
        rule = cut.rule if cut else before.cut if before else None
        boxes[key] = Box("step", title, place.location, node in live or bool(before and before.live), rule)
    boxes[None] = Box("loss", names.of_target(call).strip("`"), call.place.location, live=True)

    order = {key: index for index, key in enumerate(boxes)}
    number = {node: order[key] for node, key in box_of.items() if key in order} | {flow.target: order[None]}
    arrows = {(order[box_of[flow.target]], order[None])} if box_of.get(flow.target) in order else set()
    number[flow.target] = min(arrows, default=(order[None],))[0]
    for node in shown & number.keys():
        arrows |= {(number[node], number[after]) for after in _next_boxes(node, shown, number)}
    forward = tuple(sorted((tail, head) for tail, head in arrows if tail < head))
    gradients = tuple(
        VariableGradient(name, flow.node(source).shape or (), _state(source, faults), source.norm)
        for source, name in named.items()
    )
    return Flowchart(call.place.location, tuple(boxes.values()), forward, gradients)


def _layer_of(node: Node) -> Hashable:
    """Layers that are named after their class differ in where they were built."""
    layer = node.layer
    return layer and (layer.name, layer.built and layer.built.node)


def _next_boxes(node: Node, shown: Container[Node], boxed: Container[Node]) -> list[Node]:
    """Looks through nodes that have no box."""
    after = downstream([node], lambda e: e.head in shown and (e.tail is node or e.tail not in boxed))
    return [other for other in after if other in boxed]


def _state(source: Source, faults: list[Fault]) -> Literal["flows", "none", "zero"]:
    symptoms = {fault.symptom for fault in faults if source in fault.sources}
    if source.missing or symptoms & {"none", "some-none"}:
        return "none"
    return "zero" if source.norm == 0 or "zero" in symptoms else "flows"

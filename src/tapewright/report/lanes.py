"""The arrows of a flowchart as SVG: one row for each box, joined by lanes as in a commit graph."""

from __future__ import annotations

from tapewright.findings.flowchart import Box, Flowchart

ROW = 48
_LANE = 18


def compacted(chart: Flowchart) -> Flowchart:
    """Variables move down to just above their first use. Else each layer would need a lane."""
    first_use = dict(sorted(chart.arrows, reverse=True))
    fed = {end for _, end in chart.arrows}
    waits = {
        row: use for row, use in first_use.items() if chart.boxes[row].kind == "variables" and row not in fed
    }
    order = sorted(range(len(chart.boxes)), key=lambda row: (waits.get(row, row), row))
    moved = {old: new for new, old in enumerate(order)}
    arrows = tuple((moved[start], moved[end]) for start, end in chart.arrows)
    return chart._replace(boxes=tuple(chart.boxes[row] for row in order), arrows=arrows)


def draw(chart: Flowchart) -> str:
    lanes = assign_lanes(chart)
    centres = [(_LANE * lane + 14, ROW * row + ROW // 2) for row, lane in enumerate(lanes)]
    shapes = []
    for start, end in chart.arrows:
        (x, y), (end_x, end_y) = centres[start], centres[end]
        state = "live" if chart.boxes[start].live and chart.boxes[end].live else "dead"
        bend = end_y - ROW * 3 // 4
        shapes.append(f'<path class="{state}" d="M{x} {y}V{bend}Q{x} {end_y} {end_x} {end_y}"/>')
    shapes += [_node(box, *centre) for box, centre in zip(chart.boxes, centres, strict=True)]
    size = f'width="{_LANE * max(lanes, default=0) + 30}" height="{ROW * len(lanes)}"'
    return f'<svg {size} aria-hidden="true">{"".join(shapes)}</svg>'


def assign_lanes(chart: Flowchart) -> list[int]:
    """Each box takes the leftmost free lane and holds it down to the last box that it feeds."""
    last_use = list(range(len(chart.boxes)))
    for start, end in chart.arrows:
        last_use[start] = max(last_use[start], end)
    held_until: dict[int, int] = {}
    lanes = []
    for row, until in enumerate(last_use):
        lane = next((lane for lane, end in held_until.items() if end <= row), len(held_until))
        held_until[lane] = until
        lanes.append(lane)
    return lanes


def _node(box: Box, x: int, y: int) -> str:
    if box.cut:
        cross = f"M{x - 4} {y - 4}l8 8m0 -8l-8 8"
        return f'<circle class="cut" cx="{x}" cy="{y}" r="10"/><path class="cross" d="{cross}"/>'
    state = "live" if box.live else "dead"
    if box.kind == "variables":
        return f'<rect class="{state}" x="{x - 6}" y="{y - 6}" width="12" height="12" rx="2"/>'
    return f'<circle class="{state}" cx="{x}" cy="{y}" r="{8 if box.kind == "loss" else 5}"/>'

"""Tables that come in from outside the framework, where no operation and no shape was recorded."""

from __future__ import annotations

from tapewright.analysis import array_syntax
from tapewright.analysis.axes import SUMS, tails
from tapewright.graph import Array, GradientCall, Node, Op, upstream
from tapewright.graph.nodes import Nodes
from tapewright.source.places import Place

_ARITHMETIC = SUMS | {Op.MULTIPLY, Op.DIVIDE}
_MOST_FACTORS = 3
"""`reward + discount * next - value` is a sum of three outer products."""


def is_accident_outside(call: GradientCall, data: Node) -> bool:
    behind = _behind(data)
    made = (node for node in behind if node.op in _ARITHMETIC | {Op.MATMUL} and not node.on_host)
    if any(all(tail.shape != node.shape for tail in tails(node)) for node in made):
        return False  # the framework made it, and in some other way
    if (values := call.value(data)) is not None:
        return values.shape == data.shape and (values != values.T).any() and _is_outer(values)
    origin = array_syntax.likeliest_meeting(_on_host(behind))
    return origin is not None and not array_syntax.adds_axis(origin.node)


def made_at(data: Node) -> Place | None:
    behind = _behind(data)
    entry = min((node for node in behind if node.shape == data.shape), key=lambda node: node.time)
    return array_syntax.likeliest_meeting(_on_host(behind) or array_syntax.arithmetic_behind(entry.place))


def _behind(data: Node) -> Nodes:
    """As far back as it may have been a table."""
    return upstream([data], lambda edge: edge.head.shape in (None, data.shape) and not edge.cut)


def _on_host(behind: Nodes) -> list[Place]:
    """The arithmetic on values that had left the framework, the earliest first."""
    return [node.place for node in reversed(behind) if node.on_host and node.op in _ARITHMETIC]


def _is_outer(values: Array) -> bool:
    """Whether a matrix varies along both axes, and is the sum of a few columns times rows."""
    rest, size = values.astype(float), len(values)
    if (rest == rest[:1]).all() or (rest == rest[:, :1]).all() or not (largest := abs(rest).max()) < 1e100:
        return False
    for _ in range(min(_MOST_FACTORS, size - 2)):
        row, column = divmod(int(abs(rest).argmax()), size)
        rest = rest - rest[:, column, None] * (rest[row] / rest[row, column])
        if abs(rest).max() < 1e-5 * largest:
            return True
    return False

"""Of all the broken ways from the sources to a value, find the one that the gradient was meant to take.

Both sides of an error may be cut, and only the prediction's side is a fault. So a way costs more the more it
looks like the making of a target or the gathering of data, and the cheapest way gets the blame.
"""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Iterable

from tapewright.analysis.roles import Roles, Way
from tapewright.graph import Edge, Node, Op, Time
from tapewright.graph.nodes import Follows

COSTS = {
    "weighs another output": 7.0,  # more than a stop, so that a stopped log-probability still gets the blame
    "stopped on purpose": 6.0,
    "guessed": 5.0,
    "decided a branch": 5.0,
    "made a target": 4.0,
    "made discrete": 3.0,
    "cut outside the scope": 2.0,
    "best of the actions": 1.0,
}


class Ways:
    """The cheapest way from a set of sources to every node that depends on them.

    Of two ways that cost the same, the one that was cut later wins: a target stays outside for longer.
    """

    def __init__(
        self, roles: Roles | None, sources: Iterable[Node], follows: Follows = lambda _: True
    ) -> None:
        self._roles = roles
        self._bootstraps = roles.bootstraps if roles else set()
        self._is_stop_meant = roles is None or roles.stop_shows_intent
        self._arrival: dict[Node, Edge | None] = {}
        order = itertools.count()
        queue: list[tuple[float, Time, int, Node, Edge | None]]
        queue = [(0.0, (), next(order), source, None) for source in sources]
        while queue:
            cost, age, _, node, arrival = heapq.heappop(queue)
            if node in self._arrival:
                continue
            self._arrival[node] = arrival
            for edge in node.uses:
                if edge.head not in self._arrival and edge.head.op is not Op.ATTRIBUTE and follows(edge):
                    breaks = not age and not edge.carries_gradient
                    new_age = tuple(-part for part in edge.head.time) if breaks else age
                    price = cost + self._cost(edge, breaks=breaks, is_broken=bool(new_age))
                    heapq.heappush(queue, (price, new_age, next(order), edge.head, edge))

    def __contains__(self, node: object) -> bool:
        return node in self._arrival

    def to(self, node: Node) -> Way:
        way = []
        while edge := self._arrival[node]:
            way.append(edge)
            node = edge.tail
        return way[::-1]

    def _cost(self, edge: Edge, *, breaks: bool, is_broken: bool) -> float:
        head = edge.head
        is_stop = edge.cut == "stop-gradient"
        # A plain stop before the first live operation only looks as if it were from an earlier pass.
        is_outside = breaks and head.recorded is False and (self._is_stop_meant or not is_stop)
        signs = {
            "weighs another output": is_broken and self._roles is not None and self._roles.weighs(edge),
            "stopped on purpose": is_stop and self._is_stop_meant,
            "guessed": not edge.certain,
            "decided a branch": head.op is Op.CONDITION,
            "made a target": edge in self._bootstraps or head.op is Op.LABEL,
            "made discrete": edge.is_discrete,
            "cut outside the scope": is_outside,
            "best of the actions": head.op is Op.MAX,
        }
        return sum(COSTS[sign] for sign, is_shown in signs.items() if is_shown)

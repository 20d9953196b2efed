"""Choose the line to point at, and the names that the user would recognise."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from tapewright.flow.events import GradientCall, Source
from tapewright.flow.graph import Node, Variable
from tapewright.flow.unfold import Vertex
from tapewright.source import definitions
from tapewright.source.document import Document
from tapewright.source.sites import Site, Sources, Spot, callee_name

_RUNS_ONCE = ("build", "__init__")
_CALLED_AS_A_LAYER = ("call", "__call__")
NOWHERE = Spot(Document("<unknown>", "", ast.Module([], [])), ast.Pass(lineno=1, col_offset=0))


class Places:
    """The user's source, as seen from one gradient call."""

    def __init__(self, sources: Sources, call: GradientCall) -> None:
        self.stack, self._call = sources.stack, call
        self.gradient = next(reversed(sources.stack(call.site)), NOWHERE)
        opened = self.at(call.recording.tape.site).statement if call.recording else self.gradient
        self.tape = opened if isinstance(opened.node, ast.With) else None
        """The `with` statement, unless a library holds it."""

    def at(self, site: Site) -> Spot:
        return next(reversed(self.stack(site)), self.gradient)

    def ran(self, node: Node) -> Spot:
        """Where an operation is written: for one that a model replays, that is where its layer was built."""
        return self.built(node) if node.layer and node.layer.replayed else self.at(node.cut_site or node.site)

    def built(self, node: Node) -> Spot:
        built = node.layer.built if node.layer else None
        return self.at(built if built and built.frames else node.site)

    def statement_outside(self, vertex: Vertex) -> Spot:
        """The work as the function that holds the tape sees it, since that is what can be moved."""
        stack = self.stack(vertex.outermost.node.site) or [self.gradient]
        if not any(_function_name(spot) in _RUNS_ONCE for spot in stack):
            if held := [spot for spot in stack if self.holds_tape(spot)]:
                return held[-1]
            inside_layer = [i for i, spot in enumerate(stack) if _function_name(spot) in _CALLED_AS_A_LAYER]
            return stack[max(inside_layer[0] - 1, 0) if inside_layer else -1]
        return stack[-1]

    def holds_tape(self, spot: Spot) -> bool:
        return self.tape is not None and spot.scope is self.tape.scope

    def argument(self, position: int, *keywords: str) -> Spot | None:
        """An argument of the gradient call, if the user wrote that call."""
        node = self.gradient.node
        if not isinstance(node, ast.Call) or not (callee_name(node) or "").endswith(("gradient", "jacobian")):
            return None
        named = [keyword.value for keyword in node.keywords if keyword.arg in keywords]
        return next(map(self.gradient.at, named + node.args[position : position + 1]), None)

    @property
    def sources_argument(self) -> Spot | None:
        return self.argument(1, "sources", "source")

    @property
    def target_name(self) -> str:
        target = self.argument(0, "target")
        return f"`{target.code}`" if target else "the loss"

    @property
    def tape_name(self) -> str:
        node = self.gradient.node
        if self.sources_argument and isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            return self.gradient.at(node.func.value).code
        return "tape"

    def list_read(self) -> Spot:
        """Where the list of sources was taken."""
        spot = self.sources_argument or self.gradient
        if isinstance(spot.node, ast.Name):
            found = definitions.reaching(spot, spot.node.id)[0]
            found = found or definitions.of_name(spot.node.id, spot.document.tree.body)
        elif isinstance(spot.node, ast.Attribute):
            found = definitions.of_attribute(spot.node.attr, spot.document)
        else:
            found = []
        return spot.at(found[0].value) if found else spot

    def name(self, source: Source) -> str:
        """A Keras path is a good name. `Variable:0` is not, so the source is asked for a better one."""
        if source.name:
            return source.name
        listed = self.sources_argument
        if listed and source in self._call.sources:
            items = listed.node.elts if isinstance(listed.node, ast.List | ast.Tuple) else [listed.node]
            if len(items) == len(self._call.sources):
                return listed.at(items[self._call.sources.index(source)]).code
        return self.name_of(source.node)

    def name_of(self, node: Node) -> str:
        if isinstance(node, Variable) and node.name:
            return node.name
        for spot in reversed(self.stack(node.site)):
            parent = spot.document.parents.get(spot.node)
            if isinstance(parent, ast.Assign):
                return spot.at(parent.targets[0]).code
            if isinstance(parent, ast.Dict) and spot.node in parent.values:
                key = parent.keys[parent.values.index(spot.node)]
                return spot.at(key or parent).code.strip("'\"")
        kind = "variable" if isinstance(node, Variable) else "tensor"
        return f"{kind} from line {self.at(node.site).location.line}" if node.site.frames else kind


def listing(names: Iterable[str], most: int = 3) -> str:
    """`a`, `b` and 4 more."""
    items = list(dict.fromkeys(names))
    if len(items) > most:
        items[most - 1 :] = [f"{len(items) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _function_name(spot: Spot) -> str | None:
    return getattr(spot.scope, "name", None)

"""Which of the calls that take values out of a framework have to go, so that one which was blamed can."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile

from tapewright.editing import syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import File, NoEditError, Proposal
from tapewright.editing.translating.route import Route


@dataclass
class Escapes:
    fault: Fault
    route: type[Route]

    def proposals(self, summary: str, summary_of_more: str) -> Iterator[Proposal]:
        fault, file, node = self.fault, self.fault.file, self.fault.node
        candidates = syntax.calls(_whole_literal(file, node))
        cuts: set[ast.AST] = {call for call in candidates if call is node or self._can_escape(call)}
        narrow = self._followed(cuts)
        # Mending only the escape that was reported can clear the finding and leave half of the gradient out.
        # So the other tensors in the same NumPy formula are tried too, and then all that the value meets.
        formula = self._inputs([fault.statement, *narrow.translated], through_calls=False)
        met = self._inputs(narrow.carriers, through_calls=True)
        proposals = [fault.proposal(summary, narrow.edits)]
        for others in (formula, formula | met):
            with suppress(NoEditError):
                wider = fault.proposal(summary_of_more, self._followed(cuts | others).edits)
                is_new = wider.edits not in [proposal.edits for proposal in proposals]
                if is_new and others is formula and fault.finding.symptom == "silent":
                    proposals.clear()  # a dead term is dead as a whole
                if is_new:
                    proposals.append(wider)
        yield from proposals

    def _can_escape(self, call: ast.Call) -> bool:
        return self.route.can_escape(self.fault.file, call)

    def _followed(self, escapes: set[ast.AST]) -> Route:
        route, file = self.route(self.fault, escapes), self.fault.file
        route.follow(
            file, min([self.fault.node, *escapes], key=lambda start: file.statement(start).lineno), {}
        )
        return route

    def _inputs(self, roots: Iterable[ast.AST], *, through_calls: bool) -> set[ast.AST]:
        """The escapes that feed these nodes, directly or by an assignment earlier in the same block."""
        seen: set[ast.AST] = set()
        pending = [root for root in roots if root in self.fault.file.parents]
        while pending:
            if (node := pending.pop()) not in seen:
                seen.add(node)
                pending += self._operands(node, through_calls)
        return {node for node in seen if isinstance(node, ast.Call) and self._can_escape(node)}

    def _operands(self, node: ast.AST, through_calls: bool) -> list[ast.AST]:
        file = self.fault.file
        match node:
            case ast.Call(function, arguments):
                receiver = [function.value] if isinstance(function, ast.Attribute) else []
                return [*receiver, *(arguments if through_calls or self._can_escape(node) else [])]
            case ast.Name(name, ast.Load()):
                here = file.statement(node)
                earlier = [
                    s for s in file.siblings(here) if s.lineno < here.lineno and isinstance(s, ast.Assign)
                ]
                return [*[s.value for s in earlier if name in syntax.names(s, ast.Store)][-1:]]
            case ast.Subscript(value):
                return [value]
            case ast.Tuple(items) | ast.List(items):
                return [*items]
            case ast.Assign() | ast.AugAssign() | ast.Return() | ast.BinOp() | ast.UnaryOp():
                return list(ast.iter_child_nodes(node))
        return []


def takes_a_value(file: File, call: ast.Call) -> bool:
    """And not only constants, such as `np.pi`."""
    names = (node.id for given in call.args for node in ast.walk(given) if isinstance(node, ast.Name))
    return any(name not in syntax.imports(file) for name in names)


def _whole_literal(file: File, node: ast.AST) -> ast.AST:
    """The entries of one matrix leave together, and have to stay together."""
    arithmetic = takewhile(
        lambda up: isinstance(up, ast.List | ast.BinOp | ast.UnaryOp), syntax.ancestors(file, node)
    )
    return [node, *(up for up in arithmetic if isinstance(up, ast.List))][-1]

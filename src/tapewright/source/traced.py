"""Which expressions of a function shaped what it computed, given the lines on which it made operations."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator
from functools import cached_property

from tapewright.source.definitions import definitions_in, walk_scope
from tapewright.source.places import Function, callee_name, last_name

Step = str | tuple[object]
"""An attribute, or a key."""

RUNS_ONCE = ("__init__", "build")
GENERATORS = ("default_rng", "RandomState", "Random")
NO_DRAWS = {"seed", "get_state", "set_state", "getstate", "setstate", "spawn", "Generator", "SeedSequence"}
_REPORTS = {"print", "debug", "info", "warning", "warn", "write", "scalar", "histogram", "set_description"}
_KEEPS_FIRST_VALUE = {"Variable", "add_weight", "Parameter"}
_LABELS = {"name", "message", "seed"}


def path_of(node: ast.expr) -> tuple[str, tuple[Step, ...]] | None:
    """`a` and the steps from it, for `a.b["c"]`."""
    match node:
        case ast.Name(name):
            return name, ()
        case ast.Attribute(owner, attribute) if path := path_of(owner):
            return path[0], (*path[1], attribute)
        case ast.Subscript(owner, ast.Constant(key)) if path := path_of(owner):
            return path[0], (*path[1], (key,))
    return None


def key_name(node: ast.expr) -> object:
    """What tells one place to keep a value from another: `c` for `c`, `a.b.c` and `a["c"]`."""
    if isinstance(node, ast.Subscript):
        return node.slice.value if isinstance(node.slice, ast.Constant) else key_name(node.value)
    return last_name(node)


class TracedCall:
    """One run of a function while it was traced. Where a branch made no operation, it may not have run."""

    def __init__(self, function: Function, lines: Collection[int]) -> None:
        self.function, self._lines = function, lines

    @cached_property
    def own_names(self) -> set[str]:
        """Those that are neither globals nor taken from an enclosing function."""
        nodes = list(ast.walk(self.function))
        stored = {n.id for n in nodes if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Load)}
        declared = {name for n in nodes if isinstance(n, ast.Global | ast.Nonlocal) for name in n.names}
        return (stored | {n.arg for n in nodes if isinstance(n, ast.arg)}) - declared

    @cached_property
    def writes(self) -> list[tuple[ast.expr, ast.stmt]]:
        """Each target that outlives the call, with its statement."""
        found = []
        for statement in walk_scope(ast.iter_child_nodes(self.function)):
            if isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign):
                for node in ast.walk(statement):
                    is_stored = isinstance(getattr(node, "ctx", None), ast.Store)
                    is_own = isinstance(node, ast.Name) and node.id in self.own_names
                    if is_stored and isinstance(node, ast.expr) and path_of(node) and not is_own:
                        found.append((node, statement))
        return list(found)

    @cached_property
    def shaping(self) -> list[ast.expr]:
        """Whole paths and calls whose values reach an operation, a result or a choice between them."""
        if isinstance(self.function, ast.Lambda):
            return list(_parts(self.function.body))
        needed: set[object] = set()
        found: list[ast.expr] = []
        for statement in reversed(list(self._ran(self.function.body))):
            for expression in self._inputs(statement, needed):
                parts = list(_parts(expression))
                found[:0] = parts
                needed.update(path[0] for part in parts if (path := path_of(part)) and path[0] != "self")
                needed.update(map(key_name, parts))
        return found

    def _has_operation(self, first: ast.stmt, last: ast.stmt) -> bool:
        return any(first.lineno <= line <= (last.end_lineno or last.lineno) for line in self._lines)

    def _ran(self, block: list[ast.stmt]) -> Iterator[ast.stmt]:
        for statement in block:
            if isinstance(statement, ast.FunctionDef | ast.ClassDef):
                continue
            yield statement
            for field in ("body", "orelse", "finalbody"):
                inner = getattr(statement, field, None)
                if inner and (isinstance(statement, ast.With) or self._has_operation(inner[0], inner[-1])):
                    yield from self._ran(inner)
            may_leave = any(isinstance(node, ast.Return) for node in walk_scope([statement]))
            if may_leave and max(self._lines, default=0) <= (statement.end_lineno or 0):
                return

    def _inputs(self, statement: ast.stmt, needed: set[object]) -> list[ast.expr]:
        match statement:
            case ast.If(test) | ast.While(test) | ast.For(iter=test):
                return [test] * any(map(_does_work, walk_scope([statement])))
            case ast.Return(ast.expr() as value):
                return [value]
            case ast.Assign(value=value) | ast.AugAssign(value=value) | ast.Expr(value):
                changed = {key_name(each.target) for each in definitions_in(statement)}
                if isinstance(value, ast.Call) and callee_name(value) == "shuffle":
                    changed = set(map(key_name, value.args))
                return [value] * bool(
                    self._has_operation(statement, statement) or (changed - {None}) & needed
                )
        return []


def advances(target: ast.expr, statement: ast.stmt) -> bool:
    """Whether the statement computes the target's new value from its old one."""
    written = ast.unparse(target)
    reads = (n for n in ast.walk(statement) if isinstance(getattr(n, "ctx", None), ast.Load))
    return isinstance(statement, ast.AugAssign) or any(ast.unparse(node) == written for node in reads)


def _reports(call: ast.Call) -> bool:
    name = callee_name(call) or ""
    return name in _REPORTS or name.lower().startswith("assert")


def _does_work(node: ast.AST) -> bool:
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Call) and not _reports(node.value)
    return isinstance(node, ast.Assign | ast.AugAssign | ast.Return)


def _parts(node: ast.AST) -> Iterator[ast.expr]:
    """Those that are surely evaluated, and that are more than a label."""
    if isinstance(node, ast.expr) and path_of(node):
        yield node
    elif isinstance(node, ast.Call):
        if not _reports(node) and callee_name(node) not in _KEEPS_FIRST_VALUE:
            yield node
            for child in (node.func, *node.args, *(k.value for k in node.keywords if k.arg not in _LABELS)):
                yield from _parts(child)
    elif isinstance(node, ast.IfExp):
        yield from _parts(node.test)
    elif not isinstance(node, ast.Lambda | ast.JoinedStr):
        for each in ast.iter_child_nodes(node):
            yield from _parts(each)

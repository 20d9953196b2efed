"""What differs between two versions of a file, read from their syntax and not from what a remedy claims."""

from __future__ import annotations

import ast
import copy
import difflib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tapewright.editing import syntax
from tapewright.editing.files import File
from tapewright.editing.patch import Patch

_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


@dataclass
class Changes:
    old: File
    new: File

    @classmethod
    def between(cls, before: Patch, after: Patch) -> list[Changes]:
        pairs = (cls(before.file(path), after.file(path)) for path in after.changed)
        return [pair for pair in pairs if pair.old.text != pair.new.text]

    @cached_property
    def removed(self) -> list[ast.stmt]:
        """The old file's statements that were edited, moved or dropped."""
        return _outside(self.old, {line for old, _, size in self._kept for line in range(old, old + size)})

    @cached_property
    def added(self) -> list[ast.stmt]:
        return _outside(self.new, {line for _, new, size in self._kept for line in range(new, new + size)})

    def functions(self) -> Iterator[tuple[ast.FunctionDef, ast.FunctionDef]]:
        """Each as it was and as it is."""
        old, new = (
            {_path(f, n): n for n in f.parents if isinstance(n, ast.FunctionDef)} for f in self._files
        )
        return ((old[name], new[name]) for name in new if name in old)

    def repeated_calls(self) -> list[ast.Call]:
        """Those of something that was called before too, which now stand in more places, or in a loop."""
        unreached = {
            node
            for old, new in self.functions()
            if (branch := switch_in(old, new))
            for statement in new.body[new.body.index(branch) + 1 :]
            for node in ast.walk(statement)
        }
        before = Counter(_place(self.old, call) for call in syntax.calls(self.old.tree))
        known = {callee for callee, *_ in before}
        calls = [call for call in syntax.calls(self.new.tree) if call not in unreached]
        more = Counter(_place(self.new, call) for call in calls) - before
        return [call for call in calls if _place(self.new, call) in more and ast.unparse(call.func) in known]

    @property
    def _files(self) -> tuple[File, File]:
        return self.old, self.new

    @cached_property
    def _kept(self) -> list[difflib.Match]:
        return difflib.SequenceMatcher(None, self.old.lines, self.new.lines, False).get_matching_blocks()


def switch_in(old: ast.FunctionDef, new: ast.FunctionDef) -> ast.If | None:
    """The branch that was added, if that is all that changed and it is behind a new parameter that is off."""
    defaults = [ast.unparse(default) for default in [*new.args.defaults, *new.args.kw_defaults] if default]
    added = set(syntax.parameters(new)) - set(syntax.parameters(old))
    if (
        len(added) != 1
        or defaults[-1:] != ["False"]
        or len(syntax.parameters(new)) <= len(syntax.parameters(old))
    ):
        return None
    for branch in new.body:
        if isinstance(branch, ast.If) and {ast.unparse(branch.test)} == added and not branch.orelse:
            rest = [ast.dump(statement) for statement in new.body if statement is not branch]
            return branch if rest == list(map(ast.dump, old.body)) else None
    return None


def own_lines(statement: ast.stmt) -> range:
    """Those of its blocks left out."""
    inner = [node.lineno for node in ast.iter_child_nodes(statement) if isinstance(node, ast.stmt)]
    last = min(inner) - 1 if inner else statement.end_lineno or 0
    return range(statement.lineno, max(last, statement.lineno) + 1)


def heading(statement: ast.stmt) -> str:
    """Its code without its blocks."""
    bare = copy.copy(statement)
    vars(bare).update((block, []) for block in _BLOCKS if hasattr(bare, block))
    return ast.unparse(bare)


def _outside(file: File, rows: set[int]) -> list[ast.stmt]:
    statements = (node for node in file.parents if isinstance(node, ast.stmt))
    return [s for s in statements if any(line - 1 not in rows for line in own_lines(s))]


def _path(file: File, node: ast.AST) -> tuple[str, ...]:
    named = (
        up for up in (node, *syntax.ancestors(file, node)) if isinstance(up, ast.FunctionDef | ast.ClassDef)
    )
    return tuple(definition.name for definition in named)


def _place(file: File, call: ast.Call) -> tuple[str, tuple[str, ...], int]:
    return ast.unparse(call.func), _path(file, call), len(syntax.loops_around(file, call))

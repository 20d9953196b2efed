"""Whether a patch could break code that no trial ran: another branch, or another of the project's files.

The twins show which names and results hold another kind of value after the patch. Code that ran has met
those. Code that did not must be seen, from its source, not to mind.
"""

from __future__ import annotations

import ast
import copy
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tapewright.editing import syntax
from tapewright.editing.files import File
from tapewright.editing.patch import Patch
from tapewright.fix.twins.record import RESULT, Record
from tapewright.fix.verification.changes import Changes, heading, own_lines, switch_in
from tapewright.source import definitions
from tapewright.source.places import Place

Key = tuple[str, str, str]
"""A file, a function and a name, as in `Record.kinds`."""
Mention = tuple[File, ast.expr]


class Exposure:
    def __init__(self, original: Patch, patch: Patch, before: Record, after: Record) -> None:
        self._patch, self._changes = patch, Changes.between(original, patch)
        self._vocabulary = patch.vocabulary
        self._ran = {Path(path).resolve(): set(lines) for path, lines in after.lines.items()}
        self._old, self._new = _kinds(before), _kinds(after)
        self._is_whole = after.failure is None

    def doubts(self) -> Iterator[str]:
        for changes in self._changes:
            yield from self._untried_edits(changes)
            yield from self._other_branches(changes)
            yield from self._new_signatures(changes)
        for key in self._old:
            gained = self._new.get(key, set()) - self._old[key]
            if gained or (key not in self._new and self._is_whole):
                yield from self._untried_readers(key, gained)

    def aliases(self) -> list[str]:
        """The names that held a copy of some values, and now hold variables."""
        had_copy = (
            key
            for key, kinds in self._old.items()
            if any("array" in kind or "number" in kind for kind in kinds)
        )
        return [
            k[2]
            for k in had_copy
            if any("variable" in kind for kind in self._new.get(k, set()) - self._old[k])
        ]

    def _untried_edits(self, changes: Changes) -> Iterator[str]:
        known = {self._plain(statement) for statement in changes.removed}
        for statement in changes.added:
            if not self._has_run(changes.new, statement) and self._plain(statement) not in known:
                yield f"no trial ran the edit at {changes.new.where(statement)}"

    def _plain(self, statement: ast.stmt) -> str:
        """Its code, less the conversions that only give a reader back what it had."""

        def bare(conversion: re.Match[str], unless: str) -> str:
            name = conversion[1].rpartition(".")[2]
            had = {kind for key, kinds in self._old.items() if key[2] == name for kind in kinds}
            return conversion[0] if unless in had else conversion[1]

        code = heading(statement)
        for pattern, unless in self._vocabulary.conversions.items():
            code = re.sub(pattern, partial(bare, unless=unless), code)
        return code

    def _other_branches(self, changes: Changes) -> Iterator[str]:
        """An edit may take for granted the branch that the trial took to give a name its value."""
        file = changes.new
        was_read, is_read = (_read_by(statements) for statements in (changes.removed, changes.added))
        for name in sorted(was_read.keys() - is_read.keys()):
            for other, store in self._attribute_stores(file, name):
                if not self._has_run(other, store):
                    yield f"`{name}` is no longer read, and no trial ran {other.where(store)}, which sets it"
        for name in sorted(is_read.keys() - was_read.keys()):
            stores = self._attribute_stores(file, name)
            is_sometimes_set = stores and all(_is_conditional(*store) for store in stores)
            if is_sometimes_set and not _is_conditional(file, is_read[name]):
                yield f"{file.where(is_read[name])} now reads `{name}`, which only some branches set"
        for name in sorted(is_read.keys() - was_read.keys()):
            match is_read[name]:
                case ast.Attribute(ast.Name(tensor) as read, "numpy"):
                    givers = _givers(file, read, tensor)
                    for giver in (each for each in givers if givers[1:] and each not in changes.added):
                        yield f"{file.where(read)} needs a tensor; {file.where(giver)} may give none"

    def _new_signatures(self, changes: Changes) -> Iterator[str]:
        for old, new in changes.functions():
            if switch_in(old, new):
                namesakes = [
                    (file, node)
                    for file in self._patch.around(changes.new)
                    for node in file.parents
                    if isinstance(node, ast.FunctionDef) and node.name == new.name and node is not new
                ]
                for file, other in namesakes:
                    yield f"`{new.name}` has a new parameter, which its namesake at {file.where(other)} lacks"
                continue
            keys = [(changes.new.path, new.name, name) for name in syntax.parameters(new)]
            is_retyped = any(self._new.get(key, set()) - self._old[key] for key in keys if key in self._old)
            if not _takes_the_same(old.args, new.args) or (is_retyped and ast.dump(old) != ast.dump(new)):
                for file, node in self._callers(changes.new, new.name):
                    if not self._has_run(file, node):
                        yield f"`{new.name}` takes other arguments now, and no trial ran {file.where(node)}"

    def _untried_readers(self, key: Key, gained: set[str]) -> Iterator[str]:
        path, function, name = key
        if function.startswith("<") and function != "<module>":  # all of a comprehension ran
            return
        readers: list[Mention]
        if not path:
            files = self._patch.around(*(changes.new for changes in self._changes))
            readers = [
                (f, n) for f in files for n in syntax.mentions(f, name) if isinstance(n, ast.Attribute)
            ]
        elif not Path(path).is_file() or self._is_switched(path, function):
            return
        elif name == RESULT:
            readers = self._callers(self._patch.file(path), function)
        else:
            readers = self._readers(self._patch.file(path), function, name)
        what = f"what `{function}` returns" if name == RESULT else f"`{name}`"
        for file, node in readers:
            value = file.parents[node] if name == RESULT else node
            if not self._has_run(file, node) and not self._vocabulary.is_indifferent(file, value, gained):
                change = "is of another type now" if gained else "is gone"
                yield f"{what} {change}, and no trial ran {file.where(node)}, which uses it"

    def _callers(self, file: File, function: str) -> list[Mention]:
        files, names = self._patch.around(file), {function}
        if function in (self._vocabulary.forward, "__call__"):  # by the names of the class's instances
            methods = [n for n in file.parents if isinstance(n, ast.FunctionDef) and n.name == function]
            classes = {getattr(file.parents[method], "name", "") for method in methods}
            assigned = [pair for other in files for pair in syntax.assignments(other.tree)]
            made = [(target, value.func) for target, value in assigned if isinstance(value, ast.Call)]
            names |= {
                syntax.last_name(target) for target, maker in made if syntax.last_name(maker) in classes
            }
        found = [(other, node) for other in files for name in names for node in syntax.mentions(other, name)]
        return [(f, n) for f, n in found if syntax.last_name(n) == function or _is_called(f, n)]

    def _readers(self, file: File, function: str, name: str) -> list[Mention]:
        def owner(node: ast.AST) -> str:
            scopes = (up for up in syntax.ancestors(file, node) if isinstance(up, ast.FunctionDef))
            return next((scope.name for scope in scopes if name in syntax.bound_in(scope)), "<module>")

        found = [(file, node) for node in syntax.reads(file.tree, name) if owner(node) == function]
        for other in self._patch.around(file)[1:] if function == "<module>" else ():
            imported = syntax.imports(other)
            by_star = "*" in imported and name not in syntax.bound_in(other.tree)
            found += [
                (other, n) for n in syntax.mentions(other, name) if by_star or syntax.qualified(other, n)
            ]
        return found

    def _attribute_stores(self, file: File, name: str) -> list[Mention]:
        files = self._patch.around(file) if name.startswith("self.") else []
        return [(f, t) for f in files for t, _ in syntax.assignments(f.tree) if ast.unparse(t) == name]

    def _is_switched(self, path: str, function: str) -> bool:
        pairs = (
            pair for changes in self._changes if changes.new.path == path for pair in changes.functions()
        )
        return any(new.name == function and switch_in(old, new) for old, new in pairs)

    def _has_run(self, file: File, node: ast.AST) -> bool:
        return not self._ran.get(Path(file.path).resolve(), set()).isdisjoint(own_lines(file.statement(node)))


def _takes_the_same(old: ast.arguments, new: ast.arguments) -> bool:
    """A last parameter with a default makes no difference to a call."""
    shorter = copy.copy(new)
    if len(new.args) == len(old.args) + 1 and len(new.defaults) == len(old.defaults) + 1:
        shorter.args, shorter.defaults = new.args[:-1], new.defaults[:-1]
    return ast.dump(old) == ast.dump(shorter)


def _kinds(record: Record) -> dict[Key, set[str]]:
    kinds = defaultdict(set)
    for path, function, name, kind in record.kinds:
        kinds[path, function, name].add(kind)
    return dict(kinds)


def _read_by(statements: list[ast.stmt]) -> dict[str, ast.expr]:
    nodes = (node for s in statements for part in syntax.expressions(s) for node in ast.walk(part))
    return {ast.unparse(n): n for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Load)}


def _givers(file: File, read: ast.expr, name: str) -> list[ast.stmt]:
    """The statements whose value a name may have. One that is sure to run hides those before it."""
    found, _ = definitions.reaching(Place(file, read), name)
    givers = [file.statement(each.target) for each in found if each.replaces]
    around = set(syntax.ancestors(file, read))
    sure = [
        giver.lineno
        for giver in givers
        if giver.lineno < read.lineno
        and all(up in around or isinstance(up, ast.With) for up in syntax.ancestors(file, giver))
    ]
    return [giver for giver in givers if giver.lineno >= max(sure, default=0)]


def _is_conditional(file: File, node: ast.AST) -> bool:
    inside = set(ast.walk(syntax.scope_of(file, node)))
    return any(isinstance(up, ast.If | ast.IfExp) and up in inside for up in syntax.ancestors(file, node))


def _is_called(file: File, node: ast.expr) -> bool:
    return getattr(file.parents[node], "func", None) is node

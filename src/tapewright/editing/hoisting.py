"""Move the making of an optimizer, a layer or a variable to where it happens once."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from dataclasses import dataclass

from tapewright.editing import syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Edit, File, NoEditError

_UNSET = "0.0"  # a learning rate that is set before its first use


@dataclass
class Hoist(ABC):
    fault: Fault

    @abstractmethod
    def _rate(self, file: File, made: ast.Call) -> ast.expr | None:
        """The learning rate, if this makes an optimizer."""

    @abstractmethod
    def _setting(self, optimizer: str, rate: str) -> str:
        """The statement that gives an optimizer a new rate."""

    @abstractmethod
    def _makes_a_part(self, function: str) -> bool:
        """Whether the function of this dotted name makes the same thing each time, as a schedule's does."""

    def _holder(self, file: File, statement: ast.stmt) -> str:
        """Where the optimizer is kept, if this statement hands it to a model."""
        return ""

    def _name_for(self, made: ast.Call) -> str:
        name = syntax.last_name(made.func)
        return "weight" if name in (self.fault.patch.vocabulary.variable, "add_weight") else name.lower()

    def before_function(self, made: ast.Call, function: ast.FunctionDef) -> list[Edit]:
        file = self.fault.file
        if syntax.names(file.statement(made), ast.Store) & syntax.bound_in(syntax.scope_of(file, function)):
            raise NoEditError
        code, edits = self.taken_out(file, made, syntax.bound_in(function) | self.unsteady(made))
        first = min([function.lineno, *(each.lineno for each in function.decorator_list)])
        start = file.extent(ast.Pass(lineno=first, col_offset=0))[0]
        [inserted] = file.insert_before(function, code + "\n\n")
        return [*edits, Edit(file.path, start, start, inserted.text)]

    def taken_out(self, file: File, made: ast.Call, changing: set[str]) -> tuple[str, list[Edit]]:
        """The statements to run once, and the edits at their old place. `changing` names differ by turn."""
        statement = file.statement(made)
        moves: ast.stmt | None
        match statement:
            case ast.Assign([ast.Name() | ast.Attribute() as target], value) if value is made:
                holder, moves = file.code(target), statement
            case _ if holder := self._holder(file, statement):
                moves = statement
            case ast.Expr(value) if value is made:
                holder, moves = "", statement
            case _:
                holder, moves = syntax.fresh_name(file, self._name_for(made)), None
        if any(
            isinstance(up, ast.If) and syntax.names(up.test) & changing for up in syntax.ancestors(file, made)
        ):
            raise NoEditError
        needs = self._needs(file, moves or made, changing)
        changing = changing - {name for each in (*needs, statement) for name in syntax.names(each, ast.Store)}
        rate = self._changing_rate(file, made, moves or made, changing)
        setting = self._setting(holder, file.code(rate)) if rate else ""
        parts = {rate: _UNSET} if rate else {}
        edits = [edit for each in needs for edit in file.remove(each)]
        if moves:
            code = file.splice(moves, parts).replace("\n" + file.indent(moves), "\n")
            edits += file.replace(moves, setting) if rate else file.remove(moves)
        else:
            code = f"{holder} = {file.splice(made, parts)}"
            edits += file.replace(made, holder) + (file.insert_before(statement, setting) if rate else [])
        return "\n".join([*map(file.code, needs), code]), edits

    def _changing_rate(
        self, file: File, made: ast.Call, moved: ast.AST, changing: set[str]
    ) -> ast.expr | None:
        """A learning rate can be set anew on every turn. Nothing else that moves may change."""
        rate = self._rate(file, made)
        is_computed = rate and any(not syntax.qualified(file, call.func) for call in syntax.calls(rate))
        if rate and not syntax.names(rate) & changing and not is_computed:
            rate = None
        rest = set(ast.walk(moved)) - set(ast.walk(rate) if rate else ())
        if any(ast.unparse(each) in changing for each in rest if isinstance(each, ast.Name | ast.Attribute)):
            raise NoEditError
        return rate

    def unsteady(self, made: ast.Call) -> set[str]:
        """The names in its arguments that the program sets in more than one place."""
        nodes = (
            node
            for file in self.fault.project
            for node in file.parents
            if isinstance(node, ast.Name | ast.Attribute)
        )
        stores = [(type(each), syntax.last_name(each)) for each in nodes if isinstance(each.ctx, ast.Store)]
        given = (node for part in (*made.args, *made.keywords) for node in ast.walk(part))
        reads = (each for each in given if isinstance(each, ast.Name | ast.Attribute))
        return {ast.unparse(each) for each in reads if stores.count((type(each), syntax.last_name(each))) > 1}

    def _needs(self, file: File, node: ast.AST, changing: set[str]) -> list[ast.stmt]:
        """The earlier statements of its block that make its parts, such as a schedule, always alike."""
        statement = file.statement(node)
        block = file.siblings(statement)
        found = []
        for each in block[: block.index(statement)]:
            names = syntax.names(each, ast.Store)
            is_only = sum(bool(names & syntax.names(other, ast.Store)) for other in block) == 1
            makers = [syntax.qualified(file, call.func) for call in syntax.calls(each)]
            is_steady = all(map(self._makes_a_part, makers)) and not syntax.names(each) & changing
            if is_plain(each) and names & syntax.names(node) and is_only and is_steady:
                found.append(each)
        return found

    def into_constructor(self, made: ast.Call, method: ast.FunctionDef, owner: ast.ClassDef) -> list[Edit]:
        file, statement = self.fault.file, self.fault.file.statement(made)
        constructor = next((each for each in owner.body if getattr(each, "name", "") == "__init__"), None)
        if not isinstance(constructor, ast.FunctionDef):
            raise NoEditError
        rate = self._changing_rate(file, made, made, syntax.bound_in(method) - {"self"} | self.unsteady(made))
        match statement:
            case ast.Assign([ast.Attribute(ast.Name("self"), name)], value) if value is made:
                uses = []
            case ast.Assign([ast.Name(local)], value) if value is made and _is_set_once(method, local):
                name, uses = _free_attribute(owner, local), syntax.reads(method, local)
            case _:
                name, uses = _free_attribute(owner, self._name_for(made), made), [made]
        edits = [edit for use in uses for edit in file.replace(use, f"self.{name}")]
        edits += [] if made in uses else file.remove(statement)
        edits += file.insert_before(statement, self._setting(f"self.{name}", file.code(rate))) if rate else []
        code = f"self.{name} = {file.splice(made, {rate: _UNSET} if rate else {})}"
        # Layers are listed in the order of their use, and after whatever they read.
        used = (
            applied if isinstance(applied := file.parents[made], ast.Call) and applied.func is made else made
        )
        later = {
            ast.unparse(c.func) for c in syntax.calls(method) if file.extent(c)[1] > file.extent(used)[1]
        }
        for index, each in enumerate(constructor.body):
            is_ready = not any(
                syntax.names(s, ast.Store) & syntax.names(made) for s in constructor.body[index:]
            )
            if is_ready and syntax.names(each, ast.Store) & later:
                return edits + file.insert_before(each, code)
        return edits + file.insert_after(constructor.body[-1], code)


def _free_attribute(owner: ast.ClassDef, wanted: str, made: ast.Call | None = None) -> str:
    """Several layers of one kind may be moved at once, so each is numbered by its place."""
    alike = [c for c in syntax.calls(owner) if made and ast.dump(c.func) == ast.dump(made.func)]
    others = [c for c in alike if not any(_is_in(c, each) for each in owner.body)]
    if made and len(others) > 1:
        wanted += f"_{sorted(others, key=lambda c: (c.lineno, c.col_offset)).index(made) + 1}"
    taken = {each.attr for each in ast.walk(owner) if isinstance(each, ast.Attribute)}
    taken |= {"layers", "weights", *(getattr(each, "name", "") for each in owner.body)}
    while wanted in taken:
        wanted += "_"
    return wanted


def _is_in(call: ast.Call, method: ast.stmt) -> bool:
    return getattr(method, "name", "") == "__init__" and call in syntax.calls(method)


def _is_set_once(function: ast.FunctionDef, name: str) -> bool:
    stores = (n for n in ast.walk(function) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    return sum(each.id == name for each in stores) == 1


def is_plain(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assign) and all(isinstance(each, ast.Name) for each in statement.targets)

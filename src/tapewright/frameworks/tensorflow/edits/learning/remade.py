"""Make an optimizer, a layer or a variable once: before the loop, before the function, or in `__init__`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress

from tapewright.editing import following, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, Edit, File, NoEditError, Proposal
from tapewright.frameworks.tensorflow.edits.learning import updates


def make_once(fault: Fault) -> Iterator[Proposal]:
    file, made, is_optimizer = fault.file, fault.node, fault.says("the optimizer is made")
    if isinstance(made, ast.Call) and isinstance(made.func, ast.Call):
        made = made.func
    around = syntax.ancestors(file, made)
    if not isinstance(made, ast.Call) or any(isinstance(up, ast.ListComp | ast.Lambda) for up in around):
        return
    function = syntax.scope_of(file, made)
    if is_optimizer and _only_sets_up(function) and not syntax.loops_around(file, made):
        [(other, call), *rest] = following.callers(fault.files, function) or [(file, made)]
        if rest or not isinstance(other.parents[call], ast.Expr):
            return
        where, edits = "before the loop", _before_loop(fault, other, call)
    elif syntax.loops_around(file, made) and getattr(function, "name", "") != "call":
        where, edits = "before the loop", _before_loop(fault, file, made)
    elif isinstance(function, ast.FunctionDef) and not syntax.loops_around(file, made):
        if isinstance(owner := file.parents[function], ast.ClassDef):
            where, edits = "in `__init__`", _into_constructor(file, made, function, owner)
        else:
            where, edits = f"before `{function.name}`", _before_function(file, made, function)
    else:
        return
    change = Change.UPDATE if is_optimizer else Change.FORWARD  # new weights draw their values in a new order
    yield fault.proposal(f"make it once, {where}", edits, change, changes_variables=not is_optimizer)


def _only_sets_up(function: ast.AST) -> bool:
    """Whether it compiles a model, and does nothing else but name the parts for that."""
    match getattr(function, "body", []) if isinstance(function, ast.FunctionDef) else []:
        case [*parts, ast.Expr(ast.Call(ast.Attribute(attr="compile")))]:
            return all(
                _is_plain(part) or isinstance(getattr(part, "value", 0), ast.Constant) for part in parts
            )
    return False


def _before_loop(fault: Fault, file: File, made: ast.Call) -> list[Edit]:
    """Out of every loop that keeps the same model."""
    models: set[str] = set()
    with suppress(NoEditError):
        models = set(updates.trained_models(fault)) - syntax.names(file.statement(made), ast.Store)
    models |= {ast.unparse(c.func).rpartition(".")[0] for _, node in fault.story for c in syntax.calls(node)}
    for loop in reversed(syntax.loops_around(file, made)):
        stored = syntax.names(loop, ast.Store) - syntax.names(file.statement(made), ast.Store)
        # A model may be compiled anew so that a change to what is frozen takes effect.
        if isinstance(loop, ast.stmt) and not stored & models and not any(".trainable" in n for n in stored):
            with suppress(NoEditError):
                code, edits = _taken_out(file, made, stored)
                return edits + file.insert_before(loop, code)
    raise NoEditError


def _before_function(file: File, made: ast.Call, function: ast.FunctionDef) -> list[Edit]:
    holder = file.statement(made)
    if syntax.names(holder, ast.Store) & syntax.bound_in(syntax.scope_of(file, function)):
        raise NoEditError
    code, edits = _taken_out(file, made, syntax.bound_in(function))
    first = min([function.lineno, *(each.lineno for each in function.decorator_list)])
    start = file.extent(ast.Pass(lineno=first, col_offset=0))[0]
    [inserted] = file.insert_before(function, code + "\n\n")
    return [*edits, Edit(file.path, start, start, inserted.text)]


def _taken_out(file: File, made: ast.Call, changing: set[str]) -> tuple[str, list[Edit]]:
    """The statements to run once, and the edits at their old place. `changing` names differ on each turn."""
    statement = file.statement(made)
    moves: ast.stmt | None
    match statement:
        case ast.Assign([ast.Name() | ast.Attribute() as target], value) if value is made:
            holder, moves = file.code(target), statement
        case ast.Expr(ast.Call(ast.Attribute(model, "compile"))):
            holder, moves = f"{file.code(model)}.optimizer", statement
        case ast.Expr(value) if value is made:
            holder, moves = "", statement
        case _:
            holder, moves = syntax.fresh_name(file, _name_for(made)), None
    if any(
        isinstance(up, ast.If) and syntax.names(up.test) & changing for up in syntax.ancestors(file, made)
    ):
        raise NoEditError
    needs = _needs(file, moves or made, changing)
    changing = changing - {name for each in (*needs, statement) for name in syntax.names(each, ast.Store)}
    rate = (
        syntax.argument(made, 0, "learning_rate")
        if ".optimizers." in syntax.qualified(file, made.func)
        else None
    )
    rate = rate if rate and syntax.names(rate) & changing else None
    read = (each for each in ast.walk(moves or made) if not rate or each not in ast.walk(rate))
    if any(ast.unparse(each) in changing for each in read if isinstance(each, ast.Name | ast.Attribute)):
        raise NoEditError
    setting = f"{holder}.learning_rate = {file.code(rate)}" if rate else ""
    parts = {rate: "0.0"} if rate else {}  # it is set before its first use
    edits = [edit for each in needs for edit in file.remove(each)]
    if moves:
        code = file.splice(moves, parts).replace("\n" + file.indent(moves), "\n")
        edits += file.replace(moves, setting) if rate else file.remove(moves)
    else:
        code = f"{holder} = {file.splice(made, parts)}"
        edits += file.replace(made, holder) + (file.insert_before(statement, setting) if rate else [])
    return "\n".join([*map(file.code, needs), code]), edits


def _needs(file: File, node: ast.AST, changing: set[str]) -> list[ast.stmt]:
    """The earlier statements of its block that make its parts, such as a schedule, alike on every turn."""
    statement = file.statement(node)
    block = file.siblings(statement)
    found = []
    for each in block[: block.index(statement)]:
        names = syntax.names(each, ast.Store)
        is_only = sum(bool(names & syntax.names(other, ast.Store)) for other in block) == 1
        makers = [syntax.qualified(file, call.func) for call in syntax.calls(each)]
        is_steady = all("keras." in maker for maker in makers) and not syntax.names(each) & changing
        if _is_plain(each) and names & syntax.names(node) and is_only and is_steady:
            found.append(each)
    return found


def _into_constructor(file: File, made: ast.Call, method: ast.FunctionDef, owner: ast.ClassDef) -> list[Edit]:
    constructor = next((each for each in owner.body if getattr(each, "name", "") == "__init__"), None)
    statement, own = file.statement(made), syntax.bound_in(method) - {"self"}
    if not isinstance(constructor, ast.FunctionDef) or syntax.names(made) & own:
        raise NoEditError
    match statement:
        case ast.Assign([ast.Attribute(ast.Name("self"), name)], value) if value is made:
            edits = file.remove(statement)
        case ast.Assign([ast.Name(local)], value) if value is made and _is_set_once(method, local):
            name = _free_attribute(owner, local)
            edits = file.remove(statement)
            edits += [
                edit for read in syntax.reads(method, local) for edit in file.replace(read, f"self.{name}")
            ]
        case _:
            name = _free_attribute(owner, _name_for(made), made)
            edits = file.replace(made, f"self.{name}")
    code = f"self.{name} = {file.code(made)}"
    # Layers are listed in the order of their use, and after whatever they read.
    later = {ast.unparse(c.func) for c in syntax.calls(method) if file.extent(c)[1] > file.extent(made)[1]}
    for index, each in enumerate(constructor.body):
        is_ready = not any(syntax.names(s, ast.Store) & syntax.names(made) for s in constructor.body[index:])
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
    while wanted in taken | {getattr(each, "name", "") for each in owner.body} | {
        "layer",
        "layers",
        "weights",
    }:
        wanted += "_"
    return wanted


def _is_in(call: ast.Call, method: ast.stmt) -> bool:
    return getattr(method, "name", "") == "__init__" and call in syntax.calls(method)


def _name_for(made: ast.Call) -> str:
    name = syntax.last_name(made.func)
    return "weight" if name in ("Variable", "add_weight") else name.lower()


def _is_set_once(function: ast.FunctionDef, name: str) -> bool:
    stores = (n for n in ast.walk(function) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    return sum(each.id == name for each in stores) == 1


def _is_plain(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assign) and all(isinstance(each, ast.Name) for each in statement.targets)

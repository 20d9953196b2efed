"""Make an optimizer, a layer or a variable once: before the loop, before the function, or in `__init__`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress

from tapewright.editing import following, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, Edit, File, NoEditError, Proposal
from tapewright.frameworks.tensorflow.edits import tapes

_TRAINS = ("fit", "train_on_batch")
_UNSET = "0.0"  # a learning rate that is set before its first use


def make_once(fault: Fault) -> Iterator[Proposal]:
    file, made, is_optimizer = fault.file, fault.node, fault.says("the optimizer is made")
    if isinstance(made, ast.Call) and isinstance(made.func, ast.Call):
        made = made.func
    around = syntax.ancestors(file, made)
    if not isinstance(made, ast.Call) or any(isinstance(up, ast.ListComp | ast.Lambda) for up in around):
        return
    function = syntax.scope_of(file, made)
    if not is_optimizer and _serves_twice(fault, function):
        return
    if is_optimizer and _only_sets_up(function) and not syntax.loops_around(file, made):
        [(other, call), *rest] = following.callers(fault.project, function) or [(file, made)]
        if rest or not isinstance(other.parents[call], ast.Expr):
            return
        where, edits = "before the loop", _before_loop(fault, other, call)
    elif syntax.loops_around(file, made) and getattr(function, "name", "") != "call":
        where, edits = "before the loop", _before_loop(fault, file, made)
    elif isinstance(function, ast.FunctionDef) and not syntax.loops_around(file, made):
        if isinstance(owner := file.parents[function], ast.ClassDef):
            where, edits = "in `__init__`", _into_constructor(fault, made, function, owner)
        else:
            where, edits = f"before `{function.name}`", _before_function(fault, made, function)
    else:
        return
    change = Change.UPDATE if is_optimizer else Change.FORWARD  # new weights draw their values in a new order
    yield fault.proposal(f"make it once, {where}", edits, change, changes_variables=not is_optimizer)


def _serves_twice(fault: Fault, function: ast.AST) -> bool:
    """Whether one pass calls it in two places, each of which wants weights of its own."""
    calls = following.callers(fault.project, function)
    inner = [c for c in calls if tapes.is_under_tape(*c) or not isinstance(syntax.scope_of(*c), ast.Module)]
    return len({syntax.scope_of(*call) for call in inner}) < len(inner)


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
    models = set(tapes.trained_models(fault)) - syntax.names(file.statement(made), ast.Store)
    methods = (call.func for _, node in fault.story for call in syntax.calls(node))
    models |= {ast.unparse(each).rpartition(".")[0] for each in methods if syntax.last_name(each) in _TRAINS}
    for loop in reversed(syntax.loops_around(file, made)):
        stored = syntax.names(loop, ast.Store) - syntax.names(file.statement(made), ast.Store)
        # A model may be compiled anew so that a change to what is frozen takes effect.
        if isinstance(loop, ast.stmt) and not stored & models and not any(".trainable" in n for n in stored):
            with suppress(NoEditError):
                code, edits = _taken_out(file, made, stored | _unsteady(fault, made))
                return edits + file.insert_before(loop, code)
    raise NoEditError


def _before_function(fault: Fault, made: ast.Call, function: ast.FunctionDef) -> list[Edit]:
    file = fault.file
    if syntax.names(file.statement(made), ast.Store) & syntax.bound_in(syntax.scope_of(file, function)):
        raise NoEditError
    code, edits = _taken_out(file, made, syntax.bound_in(function) | _unsteady(fault, made))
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
    rate = _changing_rate(file, made, moves or made, changing)
    setting = f"{holder}.learning_rate = {file.code(rate)}" if rate else ""
    parts = {rate: _UNSET} if rate else {}
    edits = [edit for each in needs for edit in file.remove(each)]
    if moves:
        code = file.splice(moves, parts).replace("\n" + file.indent(moves), "\n")
        edits += file.replace(moves, setting) if rate else file.remove(moves)
    else:
        code = f"{holder} = {file.splice(made, parts)}"
        edits += file.replace(made, holder) + (file.insert_before(statement, setting) if rate else [])
    return "\n".join([*map(file.code, needs), code]), edits


def _changing_rate(file: File, made: ast.Call, moved: ast.AST, changing: set[str]) -> ast.expr | None:
    """A learning rate can be set anew on every turn. Nothing else that moves may change."""
    is_optimizer = ".optimizers." in syntax.qualified(file, made.func)
    rate = syntax.argument(made, 0, "learning_rate") if is_optimizer else None
    is_computed = rate and any(not syntax.qualified(file, call.func) for call in syntax.calls(rate))
    if rate and not syntax.names(rate) & changing and not is_computed:
        rate = None
    rest = set(ast.walk(moved)) - set(ast.walk(rate) if rate else ())
    if any(ast.unparse(each) in changing for each in rest if isinstance(each, ast.Name | ast.Attribute)):
        raise NoEditError
    return rate


def _unsteady(fault: Fault, made: ast.Call) -> set[str]:
    """The names in its arguments that the program sets in more than one place."""
    nodes = (
        node for file in fault.project for node in file.parents if isinstance(node, ast.Name | ast.Attribute)
    )
    stores = [(type(each), syntax.last_name(each)) for each in nodes if isinstance(each.ctx, ast.Store)]
    given = (node for part in (*made.args, *made.keywords) for node in ast.walk(part))
    reads = (each for each in given if isinstance(each, ast.Name | ast.Attribute))
    return {ast.unparse(each) for each in reads if stores.count((type(each), syntax.last_name(each))) > 1}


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


def _into_constructor(
    fault: Fault, made: ast.Call, method: ast.FunctionDef, owner: ast.ClassDef
) -> list[Edit]:
    file, statement = fault.file, fault.file.statement(made)
    constructor = next((each for each in owner.body if getattr(each, "name", "") == "__init__"), None)
    if not isinstance(constructor, ast.FunctionDef):
        raise NoEditError
    rate = _changing_rate(file, made, made, syntax.bound_in(method) - {"self"} | _unsteady(fault, made))
    match statement:
        case ast.Assign([ast.Attribute(ast.Name("self"), name)], value) if value is made:
            uses = []
        case ast.Assign([ast.Name(local)], value) if value is made and _is_set_once(method, local):
            name, uses = _free_attribute(owner, local), syntax.reads(method, local)
        case _:
            name, uses = _free_attribute(owner, _name_for(made), made), [made]
    edits = [edit for use in uses for edit in file.replace(use, f"self.{name}")]
    edits += [] if made in uses else file.remove(statement)
    edits += file.insert_before(statement, f"self.{name}.learning_rate = {file.code(rate)}") if rate else []
    code = f"self.{name} = {file.splice(made, {rate: _UNSET} if rate else {})}"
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
    taken |= {"layers", "weights", *(getattr(each, "name", "") for each in owner.body)}
    while wanted in taken:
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

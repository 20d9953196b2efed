"""Questions that remedies ask of a syntax tree."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile

from tapewright.editing.files import Edit, File, NoEditError
from tapewright.findings import Location
from tapewright.source.definitions import walk_scope
from tapewright.source.document import Spanned

Scope = ast.Module | ast.FunctionDef | ast.AsyncFunctionDef


_ATOMS = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.Constant, ast.List, ast.ListComp)


def node_at(file: File, where: Location) -> Spanned:
    """The smallest expression or statement that holds the span."""
    where = file.placed(where)

    def holds(node: Spanned) -> bool:
        span = file.locate(node)
        starts_before = (span.line, span.column) <= (where.line, where.column)
        return starts_before and (span.end_line, span.end_column) >= (where.end_line, where.end_column)

    nodes = (node for node in ast.walk(file.tree) if isinstance(node, Spanned))
    found = [node for node in nodes if node.lineno <= where.line <= (node.end_lineno or 0) and holds(node)]
    if not found:
        raise NoEditError
    return found[-1]


def ancestors(file: File, node: ast.AST) -> Iterator[ast.AST]:
    while node in file.parents:
        node = file.parents[node]
        yield node


def scope_of(file: File, node: ast.AST) -> Scope:
    return next(parent for parent in ancestors(file, node) if isinstance(parent, Scope))


def statements(parent: ast.AST) -> Iterator[ast.stmt]:
    """In source order, nested blocks included and nested definitions left out."""
    for child in ast.iter_child_nodes(parent):
        if not isinstance(child, Scope | ast.ClassDef | ast.expr):
            if isinstance(child, ast.stmt):
                yield child
            yield from statements(child)


def expressions(statement: ast.stmt) -> list[ast.expr]:
    """What a statement itself evaluates: neither its targets nor its blocks."""
    own = [child for child in ast.iter_child_nodes(statement) if isinstance(child, ast.expr)]
    return [child for child in own if not isinstance(getattr(child, "ctx", None), ast.Store)]


def calls(node: ast.AST) -> list[ast.Call]:
    return [child for child in ast.walk(node) if isinstance(child, ast.Call)]


def names(node: ast.AST, context: type[ast.expr_context] = ast.Load) -> set[str]:
    """The names and attribute chains, such as `self.net`, that are read (or stored) under a node."""
    chains = (child for child in ast.walk(node) if isinstance(child, ast.Name | ast.Attribute))
    return {ast.unparse(chain) for chain in chains if isinstance(chain.ctx, context)}


def reads(node: ast.AST, name: str) -> list[ast.expr]:
    chains = (child for child in ast.walk(node) if isinstance(child, ast.Name | ast.Attribute))
    return [chain for chain in chains if isinstance(chain.ctx, ast.Load) and ast.unparse(chain) == name]


def assignments(node: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Each target of the plain assignments under a node, with the value that it is, or is a part of."""
    for statement in ast.walk(node):
        match statement:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                yield from zip(targets, values, strict=True)
            case ast.Assign([ast.Tuple(targets)], value) | ast.Assign(targets, value):
                yield from ((target, value) for target in targets)
            case ast.AnnAssign(target, _, ast.expr() as value):
                yield target, value


def parameters(scope: Scope) -> list[str]:
    signature = [] if isinstance(scope, ast.Module) else ast.walk(scope.args)
    return [node.arg for node in signature if isinstance(node, ast.arg)]


def bound_in(scope: Scope) -> set[str]:
    """The names that are a scope's own."""
    nodes = list(walk_scope(scope.body))
    stored = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    outer = {name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
    return (stored - outer) | set(parameters(scope))


def loops_around(file: File, node: ast.AST) -> list[ast.AST]:
    """Within its function."""
    enclosing = takewhile(lambda parent: not isinstance(parent, Scope), ancestors(file, node))
    return [parent for parent in enclosing if isinstance(parent, ast.For | ast.While)]


def mentions(file: File, name: str) -> list[ast.expr]:
    """Where a name, or an attribute of that name, is read."""
    found = (node for node in file.parents if isinstance(node, ast.Name | ast.Attribute))
    aliases = {name, *(alias for alias, full in imports(file).items() if full.endswith(f".{name}"))}
    return [node for node in found if last_name(node) in aliases and isinstance(node.ctx, ast.Load)]


def last_name(node: ast.expr) -> str:
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def qualified(file: File, node: ast.expr) -> str:
    """`np.mean` as `numpy.mean`, by the file's imports. Empty for what is not imported."""
    root, dot, rest = ast.unparse(node).partition(".")
    is_dotted_name = all(isinstance(part, ast.Name | ast.Attribute | ast.Load) for part in ast.walk(node))
    return imports(file)[root] + dot + rest if is_dotted_name and root in imports(file) else ""


@lru_cache(maxsize=16)
def imports(file: File) -> dict[str, str]:
    bound = {}
    for statement in file.parents:
        if isinstance(statement, ast.Import):
            for alias in statement.names:
                root = alias.name.partition(".")[0]
                bound[alias.asname or root] = alias.name if alias.asname else root
        elif isinstance(statement, ast.ImportFrom):
            bound |= {
                alias.asname or alias.name: f"{statement.module}.{alias.name}" for alias in statement.names
            }
    return bound


def name_for(file: File, module: str, usual: str) -> str:
    return next((name for name, imported in imports(file).items() if imported == module), usual)


def argument(call: ast.Call, position: int, *keywords: str) -> ast.expr | None:
    if position < len(call.args):
        return call.args[position]
    return next((keyword.value for keyword in call.keywords if keyword.arg in keywords), None)


def atom(code: str) -> str:
    """The code, in brackets if an operator beside it could bind more tightly."""
    return code if isinstance(ast.parse(f"({code})", mode="eval").body, _ATOMS) else f"({code})"


def fitted(file: File, node: ast.expr, code: str) -> str:
    """The code, bracketed as it must be to stand where `node` stands."""
    tight = ast.BinOp | ast.UnaryOp | ast.Attribute | ast.Subscript | ast.Compare | ast.Starred
    return atom(code) if isinstance(node, _ATOMS) and isinstance(file.parents[node], tight) else code


def wrapped(file: File, node: ast.expr, function: str) -> list[Edit]:
    """Makes it the argument of a call, in the brackets that it has as an operand, if any."""
    start, end = file.extent(node)
    if isinstance(file.parents[node], ast.BinOp) and file.text[start - 1] + file.text[end : end + 1] == "()":
        return [Edit(file.path, start - 1, start, f"{function}(")]
    return file.replace(node, f"{function}({file.code(node)})")


def replaced_operand(file: File, node: ast.expr, code: str) -> list[Edit]:
    """Brackets that it has as an operand, or before a dot, are kept only if the new code needs them."""
    start, end = file.extent(node)
    is_tight = isinstance(file.parents[node], ast.BinOp | ast.UnaryOp | ast.Attribute)
    if is_tight and file.text[start - 1] + file.text[end : end + 1] == "()" and "#" not in file.code(node):
        return [Edit(file.path, start - 1, end + 1, atom(code))]
    return file.replace(node, fitted(file, node, code))


def unwrapped(file: File, call: ast.Call, value: ast.expr) -> list[Edit]:
    """Puts an argument in the place of its call."""
    match file.parents[call]:
        case ast.Assign([target]) as statement if ast.unparse(target) == ast.unparse(value):
            return file.remove(statement)
    code = file.code(value)
    return file.replace(call, atom(code) if "\n" in code else fitted(file, call, code))


def fresh_name(file: File, wanted: str) -> str:
    taken = {getattr(node, field, "") for node in ast.walk(file.tree) for field in ("id", "arg", "name")}
    while wanted in taken:
        wanted += "_"
    return wanted

"""What the source alone shows about a value: NumPy treats a list, a tuple and a mask differently."""

from __future__ import annotations

import ast
from enum import Enum, auto

from tapewright.editing import syntax
from tapewright.editing.files import File
from tapewright.source import definitions
from tapewright.source.definitions import EACH, Definition
from tapewright.source.places import Place


class Kind(Enum):
    INTEGER = auto()
    SCALAR = auto()
    """Any other value of rank 0."""
    LIST = auto()
    TUPLE = auto()
    ARRAY = auto()
    MASK = auto()
    """Booleans, of any rank."""


SCALARS = (Kind.INTEGER, Kind.SCALAR)
SEQUENCES = (Kind.LIST, Kind.TUPLE)

_RESULTS = {
    **dict.fromkeys(("int", "len"), Kind.INTEGER),
    **dict.fromkeys(("float", ".item"), Kind.SCALAR),
    **dict.fromkeys(("list", "sorted"), Kind.LIST),
    **dict.fromkeys(("numpy.arange", "range"), Kind.ARRAY),
    **dict.fromkeys(
        ("numpy.argsort", "numpy.array", "numpy.asarray", "numpy.random.permutation"), Kind.ARRAY
    ),
}
_REDUCTIONS = {"max", "mean", "min", "norm", "prod", "std", "sum", "var", "variance"}
_ELEMENTWISE = {"abs", "constant", "exp", "log", "numpy", "sqrt", "square", "Variable"}


def callee(file: File, call: ast.Call) -> str:
    """`numpy.mean` for a function, `.mean` for a method, and a bare name for anything else."""
    dot = "." * isinstance(call.func, ast.Attribute)
    return syntax.qualified(file, call.func) or dot + syntax.last_name(call.func)


def operands(file: File, call: ast.Call) -> list[ast.expr]:
    """The positional arguments, after the receiver if the call is of a method."""
    if isinstance(call.func, ast.Attribute) and callee(file, call).startswith("."):
        return [call.func.value, *call.args]
    return call.args


def literal(file: File, node: ast.expr) -> object:
    """The value of a literal, or of a name that was given one. The node itself for anything else."""
    try:
        return ast.literal_eval(written(file, node))
    except (TypeError, ValueError):
        return node


def written(file: File, node: ast.expr) -> ast.expr:
    """The expression that a name stands for, where there is only one."""
    match _definitions(file, node) if isinstance(node, ast.Name) else []:
        case [Definition(value=ast.expr() as value, out_of=(), into=())]:
            return value
    return node


def kind_of(file: File, node: ast.AST, asking: tuple[ast.AST, ...] = ()) -> Kind | None:
    """None where the source does not show it."""
    if node in asking:
        return None  # a name that is defined by itself, in a loop
    asking = (*asking, node)
    match node:
        case ast.Constant(bool()) | ast.Compare():
            return Kind.MASK
        case ast.Constant(int()) | ast.Subscript(ast.Attribute(attr="shape"), ast.Constant() | ast.UnaryOp()):
            return Kind.INTEGER
        case ast.Constant(float()):
            return Kind.SCALAR
        case ast.List() | ast.ListComp():
            return Kind.LIST
        case ast.Tuple():
            return Kind.TUPLE
        case ast.UnaryOp(ast.USub() | ast.Invert(), operand):
            return kind_of(file, operand, asking)
        case ast.BinOp(left, operator, right):
            return _of_operation(operator, {kind_of(file, left, asking), kind_of(file, right, asking)})
        case ast.Call():
            return _of_call(file, node, asking)
        case ast.Name():
            kinds = {_of_definition(file, each, asking) for each in _definitions(file, node) if each.replaces}
            return kinds.pop() if len(kinds) == 1 else None
    return None


def is_python_float(file: File, node: ast.expr, depth: int = 8) -> bool:
    """And not one of NumPy's, which `json` for one refuses."""
    match written(file, node) if depth else None:
        case ast.Call() as call:
            return (name := callee(file, call)) in ("float", ".item") or name.startswith(
                ("math.", "statistics.")
            )
        case ast.BinOp(left, _, right):
            sides = [side for side in (left, right) if not isinstance(written(file, side), ast.Constant)]
            return all(is_python_float(file, side, depth - 1) for side in sides)
        case ast.UnaryOp(ast.USub(), operand):
            return is_python_float(file, operand, depth - 1)
    return False


def _of_operation(operator: ast.operator, kinds: set[Kind | None]) -> Kind | None:
    if isinstance(operator, ast.BitAnd | ast.BitOr):
        return Kind.MASK if Kind.MASK in kinds else None
    if kinds == {Kind.INTEGER} and not isinstance(operator, ast.Div | ast.Pow):
        return Kind.INTEGER
    return Kind.SCALAR if kinds <= set(SCALARS) else None


def _of_call(file: File, call: ast.Call, asking: tuple[ast.AST, ...]) -> Kind | None:
    name, given = callee(file, call), operands(file, call)
    library, _, function = name.partition(".")
    function = function.rpartition(".")[2].removeprefix("reduce_")
    if name in _RESULTS:
        return _RESULTS[name]
    if library in ("math", "statistics"):
        return Kind.SCALAR
    if library and function in ("arange", "range"):
        return Kind.ARRAY
    if library != "scipy" and len(given) == 1 and not isinstance(given[0], ast.Starred):
        if function in _REDUCTIONS and not call.keywords:
            return Kind.SCALAR
        if function in _ELEMENTWISE and kind_of(file, given[0], asking) in SCALARS:
            return None if any(keyword.arg in ("shape", None) for keyword in call.keywords) else Kind.SCALAR
    return None


def _of_definition(file: File, definition: Definition, asking: tuple[ast.AST, ...]) -> Kind | None:
    match definition.value, definition.out_of:
        case value, ():
            return kind_of(file, value, asking)
        case ast.Tuple(items), (int(position),) if position < len(items):
            return kind_of(file, items[position], asking)
        case ast.Call(ast.Name(counter)), selector:
            counts = (counter, selector) in (("range", (EACH,)), ("enumerate", (EACH, 0)))
            return Kind.INTEGER if counts else None
    return None


def _definitions(file: File, name: ast.Name) -> list[Definition]:
    """All that may have given a name its value. Empty if it may be a parameter."""
    found, certain = definitions.reaching(Place(file, name), name.id)
    if certain:
        return found
    if any(isinstance(node, ast.arg) and node.arg == name.id for node in file.parents):
        return []
    anywhere = (each for node in file.parents for each in definitions.definitions_in(node))
    return [each for each in anywhere if isinstance(each.target, ast.Name) and each.target.id == name.id]

"""Remedies for a value that left TensorFlow: `predict` to a call, and NumPy to its TensorFlow equal."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile

from tapewright.editing import syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import File, NoEditError, Proposal
from tapewright.frameworks.tensorflow.edits.route import Route
from tapewright.frameworks.tensorflow.edits.translation import Was, callee
from tapewright.frameworks.tensorflow.equivalents import CONVERSIONS, FUNCTIONS


def translate_host_function(fault: Fault) -> Iterator[Proposal]:
    """`py_function` carries a gradient once its function keeps to TensorFlow; `numpy_function` has to go."""
    for call in syntax.calls(fault.node):
        wrapper = syntax.last_name(call.func)
        named, inputs = syntax.argument(call, 0, "func"), syntax.argument(call, 1, "inp")
        if wrapper in ("py_function", "numpy_function") and named and (found := fault.function(named)):
            file, function = found
            route = Route(fault, {inner for inner in syntax.calls(function) if _can_escape(file, inner)})
            was = Was.TENSOR if wrapper == "py_function" else Was.ARRAY
            route.enter(file, function, {parameter.arg: was for parameter in function.args.args})
            if wrapper == "numpy_function" and isinstance(inputs, ast.List | ast.Tuple):
                direct = f"{fault.file.code(named)}({', '.join(map(fault.file.code, inputs.elts))})"
                route.edits += fault.file.replace(call, direct)
            yield fault.proposal(f"compute `{function.name}` in TensorFlow", route.edits)


def stay_in_tensorflow(fault: Fault) -> Iterator[Proposal]:
    file, node = fault.file, fault.node
    candidates = syntax.calls(_whole_literal(file, node))
    cuts: set[ast.AST] = {call for call in candidates if call is node or _can_escape(file, call)}
    narrow = _followed(fault, cuts)
    summary = "call the model" if fault.finding.rule == "predict" else "keep the value in TensorFlow"
    # Mending only the escape that was reported can clear the finding and leave half of the gradient out.
    # So the other tensors in the same NumPy formula are tried too, and then all that the value meets.
    formula = _inputs(file, [fault.statement, *narrow.translated], through_calls=False)
    met = _inputs(file, narrow.carriers, through_calls=True)
    proposals = [fault.proposal(summary, narrow.edits)]
    for others in (formula, formula | met):
        with suppress(NoEditError):
            wider = fault.proposal(
                "keep the whole formula in TensorFlow", _followed(fault, cuts | others).edits
            )
            if others is formula and fault.finding.symptom == "silent" and wider.edits != proposals[0].edits:
                proposals.clear()  # a dead term is dead as a whole
            if wider.edits not in [proposal.edits for proposal in proposals]:
                proposals.append(wider)
    yield from proposals


def _whole_literal(file: File, node: ast.AST) -> ast.AST:
    """The entries of one matrix leave TensorFlow together, and have to stay together."""
    arithmetic = takewhile(
        lambda up: isinstance(up, ast.List | ast.BinOp | ast.UnaryOp), syntax.ancestors(file, node)
    )
    return [node, *(up for up in arithmetic if isinstance(up, ast.List))][-1]


def _followed(fault: Fault, escapes: set[ast.AST]) -> Route:
    route = Route(fault, escapes)
    first = min([fault.node, *escapes], key=lambda start: fault.file.statement(start).lineno)
    route.follow(fault.file, first, {})
    return route


def _can_escape(file: File, call: ast.Call) -> bool:
    name = callee(file, call)
    if name in (".numpy", ".predict", ".predict_on_batch", ".get_weights"):
        return True
    takes_value = any(read not in syntax.imports(file) for arg in call.args for read in _roots(arg))
    return takes_value and (name in FUNCTIONS or (name in CONVERSIONS and name[0] != "."))


def _roots(node: ast.expr) -> list[str]:
    return [child.id for child in ast.walk(node) if isinstance(child, ast.Name)]


def _inputs(file: File, roots: Iterable[ast.AST], *, through_calls: bool) -> set[ast.AST]:
    """The escapes that feed these nodes, directly or by an assignment earlier in the same block."""
    seen: set[ast.AST] = set()
    pending = [root for root in roots if root in file.parents]
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            pending += _operands(file, node, through_calls)
    return {node for node in seen if isinstance(node, ast.Call) and _can_escape(file, node)}


def _operands(file: File, node: ast.AST, through_calls: bool) -> list[ast.AST]:
    match node:
        case ast.Call(function, arguments):
            receiver = [function.value] if isinstance(function, ast.Attribute) else []
            return [*receiver, *(arguments if through_calls or _can_escape(file, node) else [])]
        case ast.Name(name, ast.Load()):
            here = file.statement(node)
            earlier = [s for s in file.siblings(here) if s.lineno < here.lineno and isinstance(s, ast.Assign)]
            return [*[s.value for s in earlier if name in syntax.names(s, ast.Store)][-1:]]
        case ast.Subscript(value):
            return [value]
        case ast.Tuple(items) | ast.List(items):
            return [*items]
        case ast.Assign() | ast.AugAssign() | ast.Return() | ast.BinOp() | ast.UnaryOp():
            return list(ast.iter_child_nodes(node))
    return []

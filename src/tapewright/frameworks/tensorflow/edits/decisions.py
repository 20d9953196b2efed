"""A hard decision that a loss only counts, such as the hits of an F1 score: count its probability instead.

That is the count's expected value, so there is no constant to choose. A decision that feeds a model, or that
anything else reads, is left alone.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from tapewright.editing import syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, File, NoEditError, Proposal
from tapewright.editing.kinds import literal, written
from tapewright.frameworks.tensorflow.edits import tapes

_COUNTS = {"mean", "reduce_mean", "reduce_sum", "sum"}
_RESHAPES = {"batch_flatten", "cast", "expand_dims", "flatten", "reshape", "squeeze"}
_ARITHMETIC = {*_RESHAPES, "abs", "add", "multiply", "square", "subtract"}
_STAY_BETWEEN_0_AND_1 = {*_RESHAPES, "clip", "clip_by_value"}
_SOFTMAX = re.compile(r"(?<!log_)softmax(?!_cross)", re.IGNORECASE)
_LOGITS = re.compile("_with_logits|from_logits=True")
_SUMMARY = "count the probability, not the decision"


def count_probability(fault: Fault) -> Iterator[Proposal]:
    """For `round(p)` and `p > 0.5`, also where they are compared with the truth."""
    file, node = fault.file, fault.node
    if not isinstance(node, ast.expr) or not re.search("sigmoid|softmax", _code(fault), re.IGNORECASE):
        return
    if fault.finding.symptom == "some-none" or _is_shared(fault, file, node):
        return  # with weights after it, it is a gate; with another caller, it may be a metric too
    for decision in (node, file.parents[node]):
        if isinstance(decision, ast.expr) and _is_only_counted(file, decision):
            code = _chance(file, decision) or _chance_of_agreement(file, decision)
            if code:
                edits = file.replace(decision, syntax.fitted(file, decision, code))
                yield fault.proposal(_SUMMARY, edits, Change.VALUE)
                return


def count_class_probabilities(fault: Fault) -> Iterator[Proposal]:
    """For `one_hot(argmax(scores))`. Unless the source shows what the scores are, both readings are given."""
    file, tf = fault.file, tapes.tensorflow_name(fault.file)
    if _is_shared(fault, file, fault.node):
        return
    for call in syntax.calls(syntax.scope_of(file, fault.node)):
        if syntax.last_name(call.func) != "one_hot" or len(call.args) + len(call.keywords) != 2:
            continue
        match written(file, call.args[0]) if call.args else None:
            case ast.Call(function, [scores, *_]) as best if best is fault.node:
                axis = syntax.argument(best, 1, "axis")
                is_last = axis is not None and literal(file, axis) in (-1, 1)
                if syntax.last_name(function) != "argmax" or not is_last or not _is_only_counted(file, call):
                    raise NoEditError
                has_softmax, code = bool(_SOFTMAX.search(_code(fault))), file.code(scores)
                readings = [f"{tf}.nn.softmax({code})"] * (
                    not has_softmax or bool(_LOGITS.search(_code(fault)))
                )
                for reading in readings + [syntax.fitted(file, call, code)] * has_softmax:
                    yield fault.proposal(_SUMMARY, file.replace(call, reading), Change.VALUE)


def _chance(file: File, decision: ast.expr) -> str | None:
    match decision:
        case ast.Call(function, [value]) if syntax.last_name(function) in ("round", "rint"):
            pass
        case ast.Compare(value, [ast.Gt() | ast.GtE()], [bound]) if literal(file, bound) == 0.5:
            pass
        case ast.Call(function, [value, bound]) if syntax.last_name(function) in ("greater", "greater_equal"):
            if literal(file, bound) != 0.5:
                return None
        case _:
            return None
    return file.code(value) if _may_be_probability(written(file, value)) else None


def _chance_of_agreement(file: File, comparison: ast.expr) -> str | None:
    match comparison:
        case ast.Call(function, [left, right]) if syntax.last_name(function) in ("equal", "not_equal"):
            is_equal = syntax.last_name(function) == "equal"
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as operator], [right]):
            is_equal = isinstance(operator, ast.Eq)
        case _:
            return None
    chances = [_chance(file, side) for side in (left, right)]
    if not any(chances):
        return None
    one, other = (syntax.atom(c or file.code(side)) for c, side in zip(chances, (left, right), strict=True))
    gap = f"{tapes.tensorflow_name(file)}.abs({one} - {other})"
    return syntax.atom(f"1.0 - {gap}") if is_equal else gap


def _may_be_probability(value: ast.expr) -> bool:
    """Not once it is scaled or shifted, as it is for rounding to many levels."""
    match value:
        case ast.BinOp(left, ast.Mult(), right):
            return _may_be_probability(left) and _may_be_probability(right)
        case ast.Call(function, [inner, *_]) if syntax.last_name(function) in _STAY_BETWEEN_0_AND_1:
            return _may_be_probability(inner)
        case ast.Name(name):
            return not name.isupper()
    return isinstance(value, ast.Subscript | ast.Call)


def _is_only_counted(file: File, value: ast.expr) -> bool:
    """Whether every use of it ends in a sum or a mean, by way of arithmetic alone."""
    match user := file.parents[value]:
        case ast.BinOp() | ast.UnaryOp(ast.USub()) | ast.Subscript():
            return getattr(user, "slice", None) is not value and _is_only_counted(file, user)
        case ast.Call(function) if syntax.qualified(file, function):
            name = syntax.last_name(function)
            return name in _COUNTS or (name in _ARITHMETIC and _is_only_counted(file, user))
        case ast.Assign([ast.Name(name)]):
            reads = syntax.reads(syntax.scope_of(file, user), name)
            later = [read for read in reads if read.lineno > (user.end_lineno or 0)]
            return bool(later) and all(_is_only_counted(file, read) for read in later)
    return False


def _is_shared(fault: Fault, file: File, node: ast.AST, passed: tuple[ast.AST, ...] = ()) -> bool:
    """Whether more than one place uses the function that holds it, or a function on the way to that."""
    scope = syntax.scope_of(file, node)
    if isinstance(scope, ast.Module) or scope in passed:
        return False
    if any(map(tapes.is_gradient_call, ast.walk(scope))):
        return False  # whoever calls it trains
    files = fault.patch.around(*fault.files)
    users = [(other, mention) for other in files for mention in syntax.mentions(other, scope.name)]
    return len(users) > 1 or any(_is_shared(fault, *user, (*passed, scope)) for user in users)


def _code(fault: Fault) -> str:
    return "\n".join(ast.unparse(file.tree) for file in fault.patch.around(*fault.files))

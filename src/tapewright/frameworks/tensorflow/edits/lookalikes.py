"""Remedies for a source that has the numbers of a tensor on the way to the loss, but is another tensor."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapewright.editing import syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import NoEditError, Proposal
from tapewright.editing.kinds import written
from tapewright.frameworks.tensorflow.edits import tapes

_CONVERSIONS = ("cast", "constant", "convert_to_tensor", "identity")


def compute_source_once(fault: Fault) -> Iterator[Proposal]:
    """For `gradient(f(x + d), x + d)`."""
    file, call = tapes.gradient_call(fault)
    source = syntax.argument(call, 1, "sources", "xs")
    if not isinstance(source, ast.BinOp | ast.Subscript | ast.Call):
        return
    earlier = [s for s in syntax.statements(syntax.scope_of(file, call)) if s.lineno <= call.lineno]
    nodes = (node for s in earlier for part in syntax.expressions(s) for node in ast.walk(part))
    same = [node for node in nodes if isinstance(node, ast.expr) and ast.dump(node) == ast.dump(source)]
    first = file.statement(same[0])
    changed = {name for s in earlier[earlier.index(first) :] for name in syntax.names(s, ast.Store)}
    if len(same) < 2 or changed & syntax.names(source) or fault.effects.possible_in(file, source):
        raise NoEditError
    name = syntax.fresh_name(file, "source")
    edits = file.insert_before(first, f"{name} = {file.code(source)}")
    edits += [edit for node in same for edit in file.replace(node, name)]
    yield fault.proposal(f"compute `{file.code(source)}` once", edits)


def compute_from_source(fault: Fault) -> Iterator[Proposal]:
    """For a source that is a conversion of an array, where the forward pass reads the array."""
    file, tape, _ = tapes.tape_of(fault)
    source = syntax.argument(tapes.gradient_call(fault)[1], 1, "sources")
    if not isinstance(source, ast.Name):
        return
    match written(file, source):
        case ast.Call(function, [ast.Name(array), *_]) as made if syntax.last_name(function) in _CONVERSIONS:
            later = [read for read in syntax.reads(tape, array) if read.lineno > (made.end_lineno or 0)]
            if array != source.id:
                edits = [edit for read in later for edit in file.replace(read, source.id)]
                yield fault.proposal(f"compute from `{source.id}`, not from `{array}`", edits)


def call_uncompiled(fault: Fault) -> Iterator[Proposal]:
    """To a tape, a compiled function is one op, and none of its results comes from another."""
    match fault.statement:
        case ast.Assign([ast.Tuple()], ast.Call(callee)) if found := fault.function(callee):
            file, function = found
            decorators = (getattr(each, "func", each) for each in function.decorator_list)
            if any(syntax.qualified(file, decorator) == "tensorflow.function" for decorator in decorators):
                edits = fault.file.replace(callee, f"{fault.file.code(callee)}.python_function")
                yield fault.proposal(f"let the tape see inside `{function.name}`", edits)


def take_input_of_next_layer(fault: Fault) -> Iterator[Proposal]:
    """The `output` of a model inside another belongs to its own graph, and not to the outer model's."""
    for file in fault.files:
        for call in syntax.calls(file.tree):
            match syntax.argument(call, 0, "inputs"), syntax.argument(call, 1, "outputs"):
                case (
                    ast.Attribute(model, "input" | "inputs") | ast.List([ast.Attribute(model)]),
                    ast.List(outputs),
                ):
                    outer = file.code(model)
                case _:
                    continue
            for output in (written(file, each) for each in outputs):
                match output:
                    case ast.Attribute(inner, "output") if file.code(inner) != outer:
                        code = f"{outer}.layers[{outer}.layers.index({file.code(inner)}) + 1].input"
                        summary = f"take what the layer after `{file.code(inner)}` receives"
                        yield fault.proposal(summary, file.replace(output, code))

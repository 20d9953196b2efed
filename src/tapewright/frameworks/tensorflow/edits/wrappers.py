"""Remedies that drop or exchange one call: a copy, a cast, a rounding, a metric used as a loss."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapewright.editing import syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, File, Proposal
from tapewright.frameworks.tensorflow.edits import decisions, tapes

_LOSSES_AND_METRICS = {
    *("BinaryCrossentropy", "CategoricalCrossentropy", "SparseCategoricalCrossentropy", "KLDivergence"),
    *("MeanAbsoluteError", "MeanAbsolutePercentageError", "MeanSquaredError", "MeanSquaredLogarithmicError"),
    *("CategoricalHinge", "Hinge", "Poisson", "SquaredHinge"),
}


def drop_variable(fault: Fault) -> Iterator[Proposal]:
    for call, value in _wrapped(fault, "Variable"):
        yield fault.proposal(
            "use the tensor, not a variable made from it", syntax.unwrapped(fault.file, call, value)
        )


def drop_cast(fault: Fault) -> Iterator[Proposal]:
    for call, value in _wrapped(fault, "cast"):
        yield fault.proposal("drop the cast", syntax.unwrapped(fault.file, call, value), Change.VALUE)


def make_source_float(fault: Fault) -> Iterator[Proposal]:
    for call, value in _wrapped(fault, "constant", "Variable"):
        numbers = [node for node in ast.walk(value) if isinstance(node, ast.Constant)]
        if len(call.args) == 1 and not syntax.names(value) and all(type(n.value) is int for n in numbers):
            edits = [edit for n in numbers for edit in fault.file.replace(n, f"{n.value!r}.0")]
            yield fault.proposal("write the numbers as floats", edits)


def soften_rounding(fault: Fault) -> Iterator[Proposal]:
    """Both remedies are usual and they train differently, so the choice is left to the user."""
    if any(decisions.count_probability(fault)):
        return  # a loss that counts decisions has one remedy
    file, tf = fault.file, tapes.tensorflow_name(fault.file)
    for call, value in _wrapped(fault, "round", "rint", "floor", "ceil", "sign"):
        name = syntax.last_name(call.func)
        x = file.code(value)
        through = f"{tf}.grad_pass_through({file.code(call.func)})({x})"
        yield fault.proposal(f"pass the gradient straight through `{name}`", file.replace(call, through))
        yield fault.proposal(f"train without `{name}`", syntax.unwrapped(file, call, value), Change.VALUE)


def use_loss_for_metric(fault: Fault) -> Iterator[Proposal]:
    """A metric gives the mean of all batches so far, so the value changes from the second on."""
    file = fault.file
    called = {ast.unparse(call.func) for call in syntax.calls(fault.node)}
    makers = [
        s.value for s in file.parents if isinstance(s, ast.Assign) and syntax.names(s, ast.Store) & called
    ]
    for call in (call for node in [fault.node, *makers] for call in syntax.calls(node)):
        match call.func:
            case ast.Attribute(ast.Attribute(keras, "metrics") as module, name) if (
                name in _LOSSES_AND_METRICS
            ):
                edits = file.replace(module, f"{file.code(keras)}.losses")
                yield fault.proposal(f"use the loss `{name}`, not the metric", edits, Change.VALUE)
                return


def keep_written_array(fault: Fault) -> Iterator[Proposal]:
    match fault.statement:
        case ast.Expr(ast.Call(ast.Attribute(array, "write" | "scatter" | "unstack")) as call):
            name = fault.file.code(array)
            edits = fault.file.replace(call, f"{name} = {fault.file.code(call)}")
            yield fault.proposal("keep the TensorArray that the call returns", edits, Change.VALUE)


def sigmoid_for_lone_softmax(fault: Fault) -> Iterator[Proposal]:
    """One output that is meant as a probability. In the middle of a model, the axis is the likelier slip."""
    for file, node in fault.story:
        for call in syntax.calls(node):
            units, activation = syntax.argument(call, 0, "units"), syntax.argument(call, 1, "activation")
            lone = syntax.last_name(call.func) == "Dense" and units and ast.unparse(units) == "1"
            if lone and activation and "softmax" in file.code(activation) and _is_output(file, call):
                edits = file.replace(activation, file.code(activation).replace("softmax", "sigmoid"))
                yield fault.proposal("use a sigmoid for a single output", edits, Change.VALUE)
                # The output is always 1, and so misses a label between 0 and 1 by no more than that.
                is_likelihood = any("crossentropy" in ast.unparse(f.tree).lower() for f in fault.files)
                if not is_likelihood and any(abs(loss) > 1 for loss in fault.stalled_losses):
                    edits = file.replace(activation, "None")
                    yield fault.proposal("use no activation for a number", edits, Change.VALUE)
                return


def _is_output(file: File, layer: ast.Call) -> bool:
    """Whether no other layer is made after this one in its list or block."""
    holder = file.parents[layer]
    if isinstance(holder, ast.List):
        return holder.elts[-1] is layer
    later = [call for s in file.siblings(file.statement(layer)) for call in syntax.calls(s)]
    return not any(c.lineno > layer.lineno and ".layers." in syntax.qualified(file, c.func) for c in later)


def _wrapped(fault: Fault, *functions: str) -> list[tuple[ast.Call, ast.expr]]:
    """The outermost call of one of these functions at the fault, with its first argument."""
    found = [call for call in syntax.calls(fault.node) if syntax.last_name(call.func) in functions]
    return [(call, value) for call in found[:1] if (value := syntax.argument(call, 0, "x", "initial_value"))]

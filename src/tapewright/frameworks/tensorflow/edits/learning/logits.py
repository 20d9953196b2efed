"""Make what a loss, a draw or a distribution expects agree with what it gets.

The edit is made where the value is taken, so that the model's other readers get what they got.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress

from tapewright.editing import arguments, following, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, Edit, File, NoEditError, Proposal
from tapewright.editing.following import Written
from tapewright.frameworks.tensorflow.edits import tapes
from tapewright.frameworks.tensorflow.edits.learning import activations

_CLASSES = {
    "binary_crossentropy": "BinaryCrossentropy",
    "bce": "BinaryCrossentropy",
    "binary_focal_crossentropy": "BinaryFocalCrossentropy",
    "categorical_crossentropy": "CategoricalCrossentropy",
    "categorical_focal_crossentropy": "CategoricalFocalCrossentropy",
    "sparse_categorical_crossentropy": "SparseCategoricalCrossentropy",
}
_FOR_PROBABILITIES = {
    "sparse_softmax_cross_entropy_with_logits": "losses.sparse_categorical_crossentropy",
    "softmax_cross_entropy_with_logits": "losses.categorical_crossentropy",
    "sigmoid_cross_entropy_with_logits": "backend.binary_crossentropy",  # it too gives one for each element
}
_DRAWS = ("categorical", "stateless_categorical")
_LOSSES = {*_FOR_PROBABILITIES, "weighted_cross_entropy_with_logits"}
_TAKE_LOGITS = {*_LOSSES, *_DRAWS, "softmax", "log_softmax", "sigmoid", "argmax"}


def take_logits(fault: Fault) -> Iterator[Proposal]:
    if not fault.says("logits are taken for probabilities"):
        return
    if any(activations.name_of(*part) not in ("", "linear", "log_softmax") for part in fault.story):
        return  # it ends in a wrong activation, and what comes out of that is no logit either
    if isinstance(fault.node, ast.Call) and arguments.keyword(fault.node, "probs"):
        yield fault.proposal(
            "pass the values as `logits`", _renamed(fault, "probs", "logits"), Change.FORWARD
        )
        return
    file, loss = _cross_entropy(fault)
    if _class_of(loss).startswith("Binary") and _is_read_as_a_probability(fault):
        with suppress(NoEditError):
            edits = activations.added(fault, "sigmoid")
            yield fault.proposal("end in a sigmoid, as the other readers expect", edits, Change.FORWARD)
            return
    if isinstance(loss, ast.Call):
        edits = _switched(file, loss, "True")
    else:
        edits = file.replace(loss, f"{tapes.keras_name(file)}.losses.{_class_of(loss)}(from_logits=True)")
    yield fault.proposal("tell the loss that it gets logits", edits, Change.LOSS)


def take_probabilities(fault: Fault) -> Iterator[Proposal]:
    file, call = fault.file, fault.node
    if not fault.says("probabilities are taken for logits") or not isinstance(call, ast.Call):
        return
    name, tf = syntax.last_name(call.func), tapes.tensorflow_name(file)
    given = syntax.argument(call, int(name in _LOSSES), "logits", "x")
    maker = next((part for part in fault.story[1:] if activations.name_of(*part)), None)
    first = activations.name_of(*maker) if maker else ""
    if name not in _TAKE_LOGITS or given is None:
        if arguments.keyword(call, "logits"):
            yield fault.proposal(
                "pass the values as `probs`", _renamed(fault, "logits", "probs"), Change.FORWARD
            )
        elif maker and activations.name_of(file, call):  # a layer
            if activations.name_of(file, call) == first:
                maker = file, call
            yield fault.proposal(
                f"keep one activation, and drop the {first}",
                activations.removed(fault, *maker),
                Change.FORWARD,
            )
        else:
            edits = _switched(*_cross_entropy(fault), "False")
            yield fault.proposal("tell the loss that it gets probabilities", edits, Change.LOSS)
    elif maker and _is_only_taken_for_logits(fault, given):
        edits = activations.removed(fault, *maker)
        yield fault.proposal(f"drop the {first}, since every reader wants logits", edits, Change.FORWARD)
    elif name in _FOR_PROBABILITIES and (labels := syntax.argument(call, 0, "labels")):
        code = f"{tf}.keras.{_FOR_PROBABILITIES[name]}({file.code(labels)}, {file.code(given)})"
        if len(call.args) + len(call.keywords) == 2 and first in name:  # its own kind of activation
            yield fault.proposal(
                "use the loss that takes probabilities", file.replace(call, code), Change.LOSS
            )
    elif name == first:
        yield fault.proposal(f"drop the second {name}", syntax.unwrapped(file, call, given), Change.FORWARD)
    elif name in (*_DRAWS, "log_softmax") and first != "sigmoid":
        inside = file.code(given) if name in _DRAWS else f"{syntax.atom(file.code(given))} + 1e-12"
        edits = file.replace(given if name in _DRAWS else call, f"{tf}.math.log({inside})")
        yield fault.proposal("take the logarithm of the probabilities", edits, Change.FORWARD)


def _is_read_as_a_probability(fault: Fault) -> bool:
    """Whether the program or a stock metric decides at one half, and nothing takes the output for a logit."""
    compiles = _compiles(fault)
    models = {*tapes.trained_models(fault), *(ast.unparse(c.func).rpartition(".")[0] for _, c in compiles)}
    metrics = (arguments.keyword(call, "metrics") for _, call in compiles)
    limits: set[object] = {0 if "threshold" in ast.unparse(each) else 0.5 for each in metrics if each}
    for file, node in ((f, n) for f in fault.project for n in f.parents):
        match node:
            case ast.Compare(value, _, [ast.Constant(limit)]):
                if syntax.names(following.origin(fault.project, file, value)[1]) & models:
                    limits.add(limit)
    return limits == {0.5} and not any(syntax.mentions(file, "sigmoid") for file in fault.project)


def _compiles(fault: Fault) -> list[tuple[File, ast.Call]]:
    calls = ((file, call) for file in fault.project for call in syntax.calls(file.tree))
    return [(file, call) for file, call in calls if syntax.last_name(call.func) == "compile"]


def _is_only_taken_for_logits(fault: Fault, given: ast.expr) -> bool:
    """Whether every result of the model, or of the one softmax, goes where logits will do."""
    file, made = following.origin(fault.project, fault.file, given)
    if not isinstance(made, ast.Call):
        return False
    results: list[Written] = [(file, made)]
    if not activations.name_of(file, made):
        if not isinstance(following.origin(fault.project, file, made.func)[1], ast.Call) or _has_twin(fault):
            return False
        results = []
        for other in fault.project:
            for model in syntax.mentions(other, syntax.last_name(made.func)):
                match other.parents[model]:
                    case ast.Call(function) as use if function is model:
                        results.append((other, use))
                    case ast.Attribute(attr=name) if name.endswith(("weights", "variables")):
                        pass
                    case _:
                        return False
    uses = (f.parents[read] for result in results for f, read in following.readers(fault.project, *result))
    return all(_takes_logits(use) for use in uses)


def _has_twin(fault: Fault) -> bool:
    """Whether the line with the activation may build more than one model."""
    scopes = (syntax.scope_of(*part) for part in fault.story[1:] if activations.name_of(*part))
    return any(len(following.callers(fault.project, scope)) > 1 for scope in scopes)


def _takes_logits(use: ast.AST) -> bool:
    if isinstance(use, ast.keyword):
        return use.arg == "logits"
    return isinstance(use, ast.Call) and syntax.last_name(use.func) in _TAKE_LOGITS


def _cross_entropy(fault: Fault) -> Written:
    """Where the loss of the finding is chosen: a call, a string, or a function that is handed over."""
    calls = [(file, node) for file, node in fault.story if isinstance(node, ast.Call)]
    for file, call in calls:
        other, made = following.origin(fault.project, file, call.func)
        if _class_of(call) or (isinstance(made, ast.Call) and _class_of(made)):
            return (file, call) if _class_of(call) else (other, made)
    compiles = _compiles(fault)
    models = {ast.unparse(call.func).rpartition(".")[0] for _, call in calls}
    own = [(f, call) for f, call in compiles if ast.unparse(call.func).rpartition(".")[0] in models]
    found = []
    for file, call in own or compiles:
        if loss := syntax.argument(call, 1, "loss"):
            other, value = following.origin(fault.project, file, loss)
            parts = getattr(value, "elts", None) or getattr(value, "values", None) or [value]
            found += [following.origin(fault.project, other, part) for part in parts]
    match [each for each in dict.fromkeys(found) if _class_of(each[1])]:
        case [only]:
            return only
    raise NoEditError


def _class_of(loss: ast.expr) -> str:
    loss = loss.func if isinstance(loss, ast.Call) else loss
    name = str(loss.value) if isinstance(loss, ast.Constant) else syntax.last_name(loss)
    return name if name in _CLASSES.values() else _CLASSES.get(name.lower(), "")


def _switched(file: File, loss: ast.expr, code: str) -> list[Edit]:
    if not isinstance(loss, ast.Call):
        raise NoEditError
    name = syntax.last_name(loss.func)
    position = None if "focal" in name.lower() else 2 if name in _CLASSES else 0
    return arguments.given(file, loss, "from_logits", code, position)


def _renamed(fault: Fault, old: str, new: str) -> list[Edit]:
    assert isinstance(fault.node, ast.Call)
    named = next(each for each in fault.node.keywords if each.arg == old)
    start = fault.file.extent(ast.copy_location(ast.Pass(), named))[0]
    return [Edit(fault.file.path, start, start + len(old), new)]

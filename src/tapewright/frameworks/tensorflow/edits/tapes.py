"""Where a file takes its gradient, and what it calls TensorFlow."""

from __future__ import annotations

import ast
from itertools import takewhile
from typing import TypeGuard

from tapewright.editing import following, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import File, NoEditError
from tapewright.frameworks.tensorflow.calls import OF_GRAPHS, OF_TAPES

_LISTS = ("trainable_variables", "trainable_weights", "variables", "weights")


def tensorflow_name(file: File) -> str:
    """What the file calls TensorFlow. A patch adds the import where there is none."""
    return syntax.name_for(file, "tensorflow", "tf")


def keras_name(file: File) -> str:
    """What the file calls the Keras that it uses."""
    kinds = ("tf_keras", "keras", "tensorflow.keras")
    named = (syntax.name_for(file, module, "") for module in kinds)
    return next(filter(None, named), f"{tensorflow_name(file)}.keras")


def is_under_tape(file: File, node: ast.AST) -> bool:
    """By the blocks of its own function."""
    around = takewhile(lambda up: not isinstance(up, syntax.Scope), syntax.ancestors(file, node))
    opened = (item.context_expr for up in around if isinstance(up, ast.With) for item in up.items)
    return any(
        syntax.last_name(call.func) == "GradientTape" for each in opened for call in syntax.calls(each)
    )


def is_gradient_call(node: ast.AST, names: tuple[str, ...] = OF_TAPES) -> TypeGuard[ast.Call]:
    return isinstance(node, ast.Call) and syntax.last_name(node.func) in names and bool(node.args)


def gradient_call(fault: Fault) -> tuple[File, ast.Call]:
    for file, node in reversed(fault.story):
        for call in syntax.calls(node):
            if is_gradient_call(call, (*OF_TAPES, *OF_GRAPHS)):
                return file, call
    raise NoEditError  # Keras takes this gradient, inside `fit`


def tape_of(fault: Fault) -> tuple[File, ast.With, str]:
    """The `with` statement that recorded for the gradient call, and its name for the tape."""
    file, call = gradient_call(fault)
    name = ast.unparse(call.func).rpartition(".")[0]
    for statement in reversed(list(syntax.statements(syntax.scope_of(file, call)))):
        if isinstance(statement, ast.With) and statement.lineno <= call.lineno:
            bound = [item.optional_vars or item.context_expr for item in statement.items]
            if name in map(ast.unparse, bound):
                return file, statement, name
    raise NoEditError


def trained_models(fault: Fault) -> list[str]:
    """Those whose weights the gradient call asks for, where the source shows them."""
    try:
        file, call = gradient_call(fault)
    except NoEditError:
        return []
    sources = syntax.argument(call, 1, "sources")
    trail = following.trail([file], file, sources) if sources else ()
    return owners_of_weights(*(each for _, each in trail))


def owners_of_weights(*nodes: ast.AST) -> list[str]:
    found = (each for node in nodes for each in ast.walk(node) if isinstance(each, ast.Attribute))
    return list(dict.fromkeys(ast.unparse(each.value) for each in found if each.attr in _LISTS))


def is_made_each_step(file: File, maker: ast.AST, use: ast.AST) -> bool:
    """Whether no loop opens the tape round the use again without making the value again."""
    blocks = [up for up in syntax.ancestors(file, use) if isinstance(up, ast.With)]
    steps = syntax.loops_around(file, blocks[-1]) if blocks else []
    return set(steps) <= set(syntax.loops_around(file, maker))


def is_call_of(file: File, node: ast.AST, *names: str) -> bool:
    """Of one of TensorFlow's or Keras's functions, with an operand by position."""
    if not isinstance(node, ast.Call) or not node.args or syntax.last_name(node.func) not in names:
        return False
    return syntax.qualified(file, node.func).startswith(("tensorflow", "keras", "tf_keras"))

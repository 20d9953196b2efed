"""What a cut does, and what to write in its place."""

from __future__ import annotations

import ast

from tapewright.findings.rules import RULES
from tapewright.source.equivalents import tensorflow_equal
from tapewright.static.graph import Site

_LONGEST_QUOTE = 70
_LABELS = {
    "host-escape": "the tape stops here: this value leaves TensorFlow",
    "predict": "the tape stops here: `predict` returns a NumPy array",
    "variable-copy": "the tape stops here: a variable keeps the numbers and not where they came from",
    "integer-cast": "the tape stops here: integers have no gradient",
    "no-gradient-op": "the tape stops here: this operation has no gradient",
    "zero-gradient-op": "the gradient of this is zero for every input",
    "host-function": "the tape stops here: this part of the computation runs in NumPy",
    "stop-gradient": "this stops the only gradient that they have",
    "custom-gradient": "the backward function returns None for this input",
    "discarded-result": "this returns a new value, which is thrown away",
}


def quote(code: str) -> str:
    return f"`{code if len(code) <= _LONGEST_QUOTE else code[: _LONGEST_QUOTE - 3] + '...'}`"


def cut_label(rule: str, site: Site, *, after_tape: bool) -> str:
    if rule != "outside-tape":
        return _LABELS[rule]
    if site.frame.role == "setup":
        return "this runs once, while no tape is recording, and its result is a constant"
    return (
        "this runs after the tape has stopped recording" if after_tape else "the tape is not recording this"
    )


def cut_help(rule: str, site: Site, back: Site | None) -> str:
    def code(node: ast.expr) -> str:
        return site.at(node).code

    match rule, site.node:
        case "host-escape", ast.Call(func=ast.Attribute(attr="numpy", value=tensor)):
            if back and back in site.stack()[1:]:
                return (
                    f"on line {back.location.line}, compute {quote(code(tensor))} and keep the tensor. "
                    "Callers that need no gradient can stay as they are."
                )
            return f"keep {quote(code(tensor))} as a tensor, and work on it with TensorFlow operations."
        case "host-escape", ast.Call(func=function) if equal := tensorflow_equal(code(function)):
            return f"use `{equal}` in place of {quote(code(function))}."
        case "host-escape", ast.Call(func=ast.Name(id="float"), args=[tensor]):
            return f"keep {quote(code(tensor))} as a tensor; `tf.stack` makes one tensor of a list of them."
        case "predict", ast.Call(func=ast.Attribute(value=model), args=[inputs, *_]):
            return f"call the model: {quote(f'{code(model)}({code(inputs)})')}."
        case "variable-copy", ast.Call(func=ast.Attribute(attr="Variable"), args=[tensor, *_]):
            return f"use {quote(code(tensor))} itself. To overwrite some of its elements, use `tf.where`."
        case "variable-copy", ast.Call(func=ast.Attribute(attr="set_weights", value=model)):
            return f"pass the new weights to `{code(model)}.stateless_call`, which keeps their history."
        case "variable-copy", ast.Call(func=ast.Attribute(attr=name), args=[*_, tensor]) if "assign" in name:
            return f"compute the loss from {quote(code(tensor))} itself, not from the variable."
        case "variable-copy", _:
            return "a metric reads its result from its own variables; use its namesake in `keras.losses`."
        case "discarded-result", ast.Call(
            func=ast.Attribute(attr="write" | "scatter" | "unstack", value=array)
        ):
            return f"keep the result: {quote(f'{code(array)} = {site.code}')}."
        case "outside-tape", _ if site.frame.role == "setup":
            return "compute this in each forward pass, in `call`."
        case "outside-tape", _:
            return f"compute {quote(site.code)} inside the `with` block."
    remedy = RULES[rule].remedies[0]
    return remedy[0].lower() + remedy[1:]

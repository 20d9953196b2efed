"""The shapes that Keras's commonest layers give."""

from __future__ import annotations

import re

from tapewright.graph import Shape
from tapewright.interpret import shapes
from tapewright.interpret.core import Arguments, Const

_KEEPS_SHAPE = re.compile(
    r"\w*(Dropout(\dD)?|Normalization|ReLU)|ELU|Activation|Softmax|GaussianNoise|Rescaling|Masking"
)
_SPATIAL = re.compile(r"(Conv\dD(Transpose)?|(Max|Average)Pool(ing)?\dD|UpSampling\dD)")


def declared_input(options: Arguments) -> Shape:
    """What a first layer says of its input, in place of a `keras.Input`."""
    shape = shapes.written(options.get(None, "input_shape"))
    return None if shape is None else (None, *shape)


def output(base: str, options: Arguments, given: Shape) -> Shape:
    """For merging layers, `given` has a first axis for the list of their inputs."""
    batch = given[0] if given else None
    if options.spread or "data_format" in options.keywords:
        return None
    if base == "Flatten":
        return batch, shapes.count(given and given[1:])
    if base == "Reshape":
        target = shapes.written(options.get(0, "target_shape"))
        return None if target is None else (batch, *target)
    if base.startswith("Global") and "keepdims" not in options.keywords:
        return batch, given[-1] if given else None
    return _from_input(base, options, given) if given else None


def _from_input(base: str, options: Arguments, given: tuple[int | None, ...]) -> Shape:
    width = shapes.size(options.get(0, "units", "filters"))
    if _KEEPS_SHAPE.fullmatch(base):
        return given
    if _SPATIAL.fullmatch(base):
        return (given[0], *[None] * (len(given) - 2), width if base.startswith("Conv") else given[-1])
    match base:
        case "Dense":
            return (*given[:-1], width)
        case "Embedding":
            return (*given, shapes.size(options.get(1, "output_dim")))
        case "Add" | "Subtract" | "Multiply" | "Average" if None not in given[2:]:
            return given[1:]
        case "Concatenate":
            at = shapes.position(options.get(0, "axis") or Const(-1), len(given) - 1)
            return None if at is None else (*given[1 : at + 1], None, *given[at + 2 :])
        case "LSTM" | "GRU" | "SimpleRNN" if not options.keywords.keys() & {"return_state", "time_major"}:
            is_sequence = (options.get(None, "return_sequences") or Const(False)).truth()
            return None if is_sequence is None else (*given[: 1 + is_sequence], width)
    return None

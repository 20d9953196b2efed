"""What real gradients showed of each function and class of the libraries. See docs/library-tables.md."""

from __future__ import annotations

from enum import Enum
from functools import cache
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).with_name("measured")
OWN = "self."
"""In the row of a method, it marks the parameters of the constructor."""


class Effect(Enum):
    """What becomes of the gradient of one argument."""

    PASSES = "+"
    NONE = "-"
    ZEROS = "~"
    UNUSED = "!"
    """The result does not depend on it."""
    DELEGATES = ">"
    """It is an object, and its method of the same name decides."""
    UNMEASURED = ""


class Result(Enum):
    TENSOR = "tensor"
    COMPLEX = "complex"
    DISCRETE = "discrete"
    SEVERAL = "several"
    HOST = "host"
    OBJECT = "object"
    WEIGHTED = "weighted"
    """An object that makes trainable weights."""


Effects = dict[str, Effect]


class Row(NamedTuple):
    result: Result
    effects: Effects
    """For each parameter, in order."""
    variants: dict[tuple[str, str], Effects]
    """The effects that differ when a parameter has this value or form: <list>, <variable>, <complex>."""

    @staticmethod
    def parse(text: str) -> Row:
        result, effects, *rest = text.split("\t")
        variants = {}
        for variant in rest:
            condition, _, changes = variant.partition(" ")
            parameter, _, value = condition.partition("=")
            variants[parameter, value] = _parsed(changes)
        return Row(Result(result), _parsed(effects), variants)

    def __str__(self) -> str:
        variants = (f"{name}={value} {_written(changes)}" for (name, value), changes in self.variants.items())
        return "\t".join([self.result.value, _written(self.effects), *variants])


def _parsed(text: str) -> Effects:
    names = ((word.rstrip("+-~!>"), word) for word in text.split())
    return {name: Effect(word.removeprefix(name)) for name, word in names}


def _written(effects: Effects) -> str:
    return " ".join(name + effect.value for name, effect in effects.items())


@cache
def rows_of(library: str) -> dict[str, str]:
    """The unparsed row of each name and alias. A table is read only once a program calls into its library."""
    lines = (FOLDER / f"{library}.tsv").read_text(encoding="utf-8").splitlines()
    entries = (line.partition("\t") for line in lines[1:])  # the first says which version was measured
    return {name: row for names, _, row in entries for name in names.split()}


@cache
def find(dotted: str) -> Row | None:
    library, _, name = dotted.partition(".")
    text = rows_of(library).get(name)
    return Row.parse(text) if text else None

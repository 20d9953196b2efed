"""What real gradients showed of each of PyTorch's functions and classes. See docs/library-tables.md."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import NamedTuple

PATH = Path(__file__).with_name("measured.tsv")

PASSES, ZEROS, NOTHING, UNUSED, KEY, UNMEASURED = "+~-!k."
FLOAT, DISCRETE, ANY_NUMBER, VARIES = "fd*?"


class Row(NamedTuple):
    results: str
    """For a function, a mark for each of its results. For a class, "layer" or "distribution"."""
    effects: str
    """A mark for each positional argument, the names of a layer's parameters, or the mark of `rsample`."""


@cache
def rows() -> dict[str, Row]:
    """By their names without `torch.`."""
    lines = PATH.read_text(encoding="utf-8").splitlines()[1:]  # the first says which version was measured
    return {name: Row(results, effects) for name, results, effects in (line.split("\t") for line in lines)}

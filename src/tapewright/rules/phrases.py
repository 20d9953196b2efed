"""The words of a finding that belong to one framework."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from tapewright.graph import Op
from tapewright.graph.facts.logits import Taker
from tapewright.source.places import Place


class Phrases(NamedTuple):
    framework: str
    recorder: str
    """What records a forward pass, as in "the tape stops here"."""
    recorded: str
    """Where work must be done to be recorded."""
    watch: str
    """How to have `{source}` recorded, for the gradient call of `{owner}`."""
    make_trainable: str
    keep_variable: str
    stop: str
    """The function that stops a gradient on purpose."""
    straight_through: str
    smooth_function: str
    stand_ins: Mapping[Op, str]
    """What to use in place of an operation that has no gradient."""
    lone_unit: str
    keep_result: str
    unfreeze: str
    all_weights: str
    for_probabilities: Mapping[Taker, str]
    """What to do when one of these is given probabilities and expects logits."""
    for_logits: Mapping[Taker, str]
    """And the reverse."""
    equivalent: Callable[[str], str | None]
    """The framework's function for one of NumPy's, as it is written."""
    avoid_copy: Callable[[Place, str], str]
    """How to use the tensor that is copied into a variable at this place."""

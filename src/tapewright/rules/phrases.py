"""The words of a finding that belong to one framework."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from tapewright.graph import Op
from tapewright.graph.facts.logits import Taker
from tapewright.rules.words import Causes


class Phrases(NamedTuple):
    framework: str
    recorder: str
    """What records a forward pass, as in "the tape stops here"."""
    recorded: str
    """Where work must be done to be recorded."""
    variable: str
    """What an optimizer trains."""
    sources: str
    """What a gradient call asks for, where it names them."""
    refusal: str | None
    """What the framework says of a loss that nothing leads back from, if that makes the call fail."""
    stop: str
    """The function that stops a gradient on purpose."""
    use_stop: str
    very_tensor: str
    """What to ask for in place of a tensor that the loss was not computed from."""
    return_gradients: str
    """What a hand-written backward function owes."""
    straight_through: str
    smooth_function: str
    stand_ins: Mapping[Op, str]
    """What to use in place of an operation that has no gradient."""
    flat_stand_ins: Mapping[str, str]
    """By its name: likewise for one whose gradient is zero, where a smooth function is no answer."""
    keywords: Mapping[str, str]
    """Its own, where they differ from NumPy's."""
    lone_unit: str
    keep_result: str
    unfreeze: str
    all_weights: str
    no_weights: str
    """What is wrong where the program lists no sources itself, and there are none."""
    get_weights: str
    for_probabilities: Mapping[Taker, str]
    """What to do when one of these is given probabilities and expects logits."""
    for_logits: Mapping[Taker, str]
    """And the reverse."""
    causes: Causes

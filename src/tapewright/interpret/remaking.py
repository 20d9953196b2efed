"""An optimizer that the source shows to be made at every turn of a training loop."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapewright.graph import GradientCall, Op
from tapewright.graph.facts.lifetimes import RemadeOptimizer
from tapewright.source import changes, repetition
from tapewright.source.places import Place, callee_name


def remade_optimizer(
    made: Place, used: Place, call: GradientCall, *, freezes: str
) -> Iterator[RemadeOptimizer]:
    """For one with state. `freezes` is the attribute by which a program trains in stages."""
    loops = repetition.loops_of(used)
    if not loops or not repetition.is_long(loops[-1], 3) or not repetition.runs_every_turn(made, loops[-1]):
        return
    weights = [call.graph.sources[source] for source in call.sources]
    carry_on = all(
        each.op is Op.VARIABLE and loops[-1] not in repetition.loops_of(each.place) for each in weights
    )
    # Any copying of weights may start each turn afresh, and a loop over anything but a count may be a sweep.
    is_count = (
        not isinstance(loops[-1], ast.For) or callee_name(loops[-1].iter) == "range" or used is call.place
    )
    documents = {each.document for place in (made, used) for each in place.stack}
    is_staged = any(changes.stores(document, freezes) for document in documents)
    if weights and carry_on and is_count and not is_staged and not changes.weight_copies(documents):
        yield RemadeOptimizer(made)

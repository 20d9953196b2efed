"""Where a program changes the learning rate, going by its syntax."""

from __future__ import annotations

import ast

from tapewright.source import changes
from tapewright.source.mentions import calls_named
from tapewright.source.places import Place, last_name
from tapewright.source.repetition import loops_of


def set_by_hand(near: Place) -> Place | None:
    """The one write to a group's `"lr"`."""
    documents = dict.fromkeys(place.document for place in near.stack)
    stores = [each for document in documents for each in changes.stores(document, "lr")]
    stores = [each for each in stores if isinstance(each.node, ast.Subscript)]
    return stores[0].statement if len(stores) == 1 else None


def stepped_with(scheduler: Place, update: Place) -> Place | None:
    """The `step()` of the scheduler that is made here, if it is in the loop of the optimizer's own."""
    names = [last_name(target) for target in getattr(scheduler.parent, "targets", ())]
    loop = loops_of(update)[-1:]
    for place in reversed(update.stack):
        for call in calls_named(place.document, ["step"]):
            is_its = isinstance(call.func, ast.Attribute) and last_name(call.func.value) in names
            if is_its and place.at(call).scope is place.scope and loops_of(place.at(call))[-1:] == loop:
                return place.at(call)
    return None

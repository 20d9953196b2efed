"""Which differences between twins an edit's declared change explains, and which it does not."""

from __future__ import annotations

import math
from typing import NamedTuple

from tapewright.editing.files import Change
from tapewright.fix.twins.comparison import Difference, is_close
from tapewright.fix.twins.record import Record

_MOST_FROM_ROUNDING = 0.05


class Account(NamedTuple):
    declared: list[Difference]
    """What the edit was meant to change, where it first does."""
    unexplained: list[Difference]
    excess: str | None = None
    """Why the declared change is more than such an edit may make."""


def account(found: list[Difference], change: Change, before: Record, after: Record) -> Account:
    if change <= Change.VALUE:
        return _for_a_cut(found, change)
    data = [each for each in found if each.is_of_data]
    results = [each for each in found if not each.is_of_data and each.kind != "ending"]
    loss = next((each for each in results if each.kind == "loss"), None)
    shown = loss or next((each for each in results if each.kind == "output"), None)
    # Once a result has changed, a program may rightly stop earlier or choose other data.
    last = 0 if change is Change.UPDATE else results[0].stretch if results else len(after.stretches)
    unexplained = [each for each in found if each.stretch <= last and each not in results]
    if change is Change.FORWARD:  # it may draw anew, and an agent may take another way
        acts = any(name.endswith(".step") for stretch in before.stretches for name in stretch.uses)
        unexplained = [each for each in unexplained if each.kind != "draw" and not acts]
    excess = None
    if change is Change.UPDATE and after.losses and not is_close(before.losses[0], after.losses[0]):
        excess = f"{loss}, before any update"
    if (
        change is Change.FINITE
        and loss
        and loss.before not in ("nan", "inf", "-inf")
        and not _is_slight(loss)
    ):
        excess = f"{loss}, where it was finite"
    parting = next((each for each in data if each not in unexplained), None)
    return Account([each for each in (shown, parting) if each], unexplained, excess)


def _for_a_cut(found: list[Difference], change: Change) -> Account:
    declared = next((each for each in found if each.kind == "loss"), None)
    if not declared or change is Change.NONE or (change is Change.REFRESH and declared.stretch == 0):
        return Account([], found)
    if change is Change.ROUNDING and not _is_slight(declared):
        return Account([declared], [], f"{declared}, which is more than rounding explains")
    # Values go their own way from here on, but until the loss has changed no more may be used up.
    last = declared.stretch - (change is not Change.REFRESH)
    early = (each for each in found if each.stretch <= last and each is not declared)
    return Account([declared], [each for each in early if _is_undeclared(each, change)])


def _is_slight(change: Difference) -> bool:
    losses = change.before, change.after
    return "none" not in losses and math.isclose(*map(float, losses), rel_tol=_MOST_FROM_ROUNDING)


def _is_undeclared(difference: Difference, change: Change) -> bool:
    return difference.kind in ("use", "draw") or (change is Change.REFRESH and difference.stretch == 0)

"""Where two twins part."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator
from decimal import Decimal
from functools import partial
from typing import Literal, NamedTuple

from tapewright.fix.twins.record import Record, Stretch, Summary
from tapewright.frameworks import FRAMEWORKS

RELATIVE_TOLERANCE = 1e-4
ABSOLUTE_TOLERANCE = 1e-6

# What tells the print of a tensor from that of the same array, and one run's addresses from another's.
_OF_ARRAYS = r"dtype=\w+|np\.\w+(?=\()|array(?=\()|0x\w+"
_DRESSING = re.compile("|".join([*(each.edits().VOCABULARY.dressing for each in FRAMEWORKS), _OF_ARRAYS]))
_TOKEN = re.compile(r"(-?\d+\.?\d*(?:e[-+]?\d{1,3})?)|([^\W\d]+)")


class Difference(NamedTuple):
    stretch: int
    """Its index."""
    step: int
    kind: Literal["use", "draw", "loss", "value", "output", "ending"]
    subject: str
    """What differs, the same at every step."""
    before: str = ""
    after: str = ""

    @property
    def is_of_data(self) -> bool:
        """Whether it is in what the program uses up or draws, and not in what it computes."""
        return self.kind in ("use", "draw") or self.subject.startswith("len(list(")

    def __str__(self) -> str:
        change = f"from {self.before} to {self.after}"
        match self.kind:
            case "use":
                what = f"the number of calls to `{self.subject}` changes {change}"
            case "draw":
                what = f"the draws from `{self.subject}` change"
            case "value":
                what = f"`{self.subject}` changes {change}"
            case _:
                what = f"the {self.kind} changes {change}"
        return f"at step {self.step} {what}"


def differences(before: Record, after: Record) -> Iterator[Difference]:
    """Step by step, as far as the original gets: one that is broken may die even on made-up gradients."""
    ends = [len(record.stretches) - 1 for record in (before, after) if record.failure]
    largest = 0.0
    for index, (old, new) in enumerate(zip(before.stretches, after.stretches, strict=False)):
        if index in ends:
            break
        # Rounding errors are those of the loss's terms, also at a step where the terms nearly cancel.
        largest = max([largest, *(abs(loss) for loss in old.losses if math.isfinite(loss))])
        yield from _in_stretch(index, old, new, largest)
    if after.failure and (not before.failure or len(after.stretches) < len(before.stretches)):
        step = after.stretches[-1].step if after.stretches else 0
        yield Difference(len(after.stretches), step, "ending", "", "a good one", after.failure)


def steps_compared(before: Record, after: Record) -> int:
    pairs = zip(before.stretches, after.stretches, strict=False)
    return max((old.step for old, new in pairs if old.losses and new.losses), default=0)


def _in_stretch(index: int, old: Stretch, new: Stretch, largest: float) -> Iterator[Difference]:
    differs = partial(Difference, index, old.step)
    for name in sorted(old.uses.keys() | new.uses.keys()):
        if old.uses.get(name) != new.uses.get(name):
            yield differs("use", name, str(old.uses.get(name, 0)), str(new.uses.get(name, 0)))
    for name in old.draws:
        if old.draws[name] != new.draws.get(name, old.draws[name]):
            yield differs("draw", name)
    for first, second in itertools.zip_longest(old.losses, new.losses):
        if not is_close(first, second, scale=largest / 10):
            yield differs("loss", "", *(_shown(loss) for loss in (first, second)))
    for name in old.values:
        if name in new.values and not _is_same_value(old.values[name], new.values[name]):
            yield differs("value", name, _described(old.values[name]), _described(new.values[name]))
    for one, other in itertools.zip_longest(old.output, new.output, fillvalue=""):
        for subject in _changed_tokens(one, other):
            yield differs("output", subject, f"`{one[:80]}`", f"`{other[:80]}`")


def is_close(first: float | None, second: float | None, *, scale: float = 0.0) -> bool:
    if first is None or second is None:
        return first is second
    if math.isnan(first) and math.isnan(second):
        return True
    margin = max(ABSOLUTE_TOLERANCE, RELATIVE_TOLERANCE * scale)
    return math.isclose(first, second, rel_tol=RELATIVE_TOLERANCE, abs_tol=margin)


def _is_same_value(old: Summary, new: Summary) -> bool:
    scale = old.norm if math.isfinite(old.norm) else 0.0
    return (
        old.size == new.size and is_close(old.norm, new.norm) and is_close(old.blend, new.blend, scale=scale)
    )


def _changed_tokens(one: str, other: str) -> Iterator[str]:
    """Each is named by its place in the message, so that a date beside a loss does not excuse the loss."""
    old, new = (_TOKEN.findall(_DRESSING.sub("", message)) for message in (one, other))
    if len(old) != len(new):
        yield f"all {len(old)}"
        return
    for place, ((number, word), (new_number, new_word)) in enumerate(zip(old, new, strict=True)):
        if word != new_word or (number != new_number and not _is_same_number(number, new_number)):
            yield f"{place} of {len(old)}"


def _is_same_number(one: str, other: str) -> bool:
    """Rounding for print may move the last decimal by one."""
    last = min(int(Decimal(number).as_tuple().exponent) for number in (one, other))
    slack = Decimal(1).scaleb(last) if last < 0 else 0
    return abs(Decimal(one) - Decimal(other)) <= slack or is_close(float(one), float(other))


def _described(value: Summary) -> str:
    return _shown(value.first) if value.size == 1 else f"{value.size} numbers of norm {value.norm:.6g}"


def _shown(number: float | None) -> str:
    return "none" if number is None else f"{number:.6g}"

"""The judge of a patch: its own trial, what its source shows, its twins, and the code that nothing ran."""

from __future__ import annotations

import ast
import itertools
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass

from tapewright.editing import syntax
from tapewright.editing.effects import Effects
from tapewright.editing.files import Change
from tapewright.editing.patch import Patch
from tapewright.fix.trials import Script, Trials
from tapewright.fix.twins.comparison import Difference, differences, steps_compared
from tapewright.fix.twins.record import Record
from tapewright.fix.verification.allowances import account
from tapewright.fix.verification.changes import Changes, own_lines
from tapewright.fix.verification.exposure import Exposure
from tapewright.fix.verification.trial import Trial

# These move the making of a layer or a variable, or add a draw, on purpose.
_WITH_EFFECTS = (Change.UPDATE, Change.FORWARD)


@dataclass(frozen=True)
class Verdict:
    trial: Trial
    objection: str | None = None
    """Why the patch is wrong, or could not be compared."""
    doubt: str | None = None
    """Why a patch that passed every trial is still not verified."""
    steps: int = 0
    """For how many steps the twins were compared."""
    changes: tuple[Difference, ...] = ()
    """What the edits have to change, each where it first does."""


class _ObjectionError(Exception):
    pass


class Judge:
    def __init__(self, script: Script, trials: Trials) -> None:
        self._script, self._trials = script, trials
        self._records: dict[str, Record] = {}

    def verdict(self, trial: Trial) -> Verdict:
        original, patch = trial.earlier[0].patch, trial.patch
        edited = Changes.between(original, patch)
        if objection := next(itertools.chain(trial.objections(), _repeated_effects(trial)), None):
            return Verdict(trial, objection)
        try:
            changes = [change for leg in _legs(trial) for change in self._compare(*leg, edited)]
        except _ObjectionError as error:
            return Verdict(trial, str(error))
        before, after = self._twins([original, patch], edited)
        exposure, steps = Exposure(original, patch, before, after), steps_compared(before, after)
        doubts = itertools.chain(trial.shortfalls(), exposure.doubts())
        if trial.baseline.cuts and steps < 2 <= steps_compared(after, after):
            doubts = itertools.chain(
                _need_more_steps(edited, exposure, before, patch.vocabulary.own_calls), doubts
            )
        return Verdict(trial, None, next(doubts, None), steps, tuple(changes))

    def _compare(
        self, start: Patch, end: Patch, change: Change, trial: Trial, edited: list[Changes]
    ) -> list[Difference]:
        """Returns the changes that were declared, if they came."""
        before, after = self._twins([start, end], edited)
        if not any(math.isfinite(loss) or change > Change.VALUE for loss in before.losses):
            reason = f": {before.failure}" if before.failure else ""
            raise _ObjectionError(f"could not compare: without the patch, the script gives no loss{reason}")
        declared, found, excess = account(list(differences(before, after)), change, before, after)
        if declared and change is Change.REFRESH and trial.outcome.has_idle_forward_pass:
            raise _ObjectionError("it would compute afresh what the tape compares with its own forward pass")
        if found or (excess and change > Change.VALUE):
            found = _beyond_noise(found, before, *self._twins([start], edited, again=True))
        if excess or found:
            raise _ObjectionError(excess or str(found[0]))
        return declared

    def _twins(self, patches: list[Patch], edited: list[Changes], *, again: bool = False) -> list[Record]:
        versions = [(patch.texts, _edited_variables(patch, edited), again) for patch in patches]
        keys = [json.dumps(version, sort_keys=True) for version in versions]
        new = {key: version for key, version in zip(keys, versions, strict=True) if key not in self._records}
        self._records.update(zip(new, self._trials.twins(self._script, list(new.values())), strict=True))
        return [self._records[key] for key in keys]


def _legs(trial: Trial) -> Iterator[tuple[Patch, Patch, Change, Trial]]:
    """The way from the original to the patch, cut so that an edit which changes the loss hides no other.

    With each leg comes the trial whose findings it answers.
    """
    stops: list[tuple[Patch, Change, Trial]] = []
    for parent, child in itertools.pairwise([*trial.earlier, trial]):
        added = child.patch.proposals[len(parent.patch.proposals) :]
        for change in sorted({proposal.change for proposal in added}):
            so_far = [proposal for proposal in added if proposal.change <= change]
            if change is Change.NONE and stops and stops[-1][1] is Change.NONE:
                stops.pop()
            stops.append((parent.patch.extended(so_far), change, parent))
    starts = [trial.earlier[0].patch, *(patch for patch, _, _ in stops)]
    return ((start, *stop) for start, stop in zip(starts, stops, strict=False))


def _repeated_effects(trial: Trial) -> Iterator[str]:
    patches = [each.patch for each in (*trial.earlier, trial)]
    *_, patch = (p for p in patches if not any(each.change in _WITH_EFFECTS for each in p.proposals))
    for changes in Changes.between(patches[0], patch):
        effects = Effects(patch.around(changes.new), patch.vocabulary)
        for call in changes.repeated_calls():
            is_ours = syntax.last_name(call.func) in patch.vocabulary.own_calls
            if not is_ours and effects.possible_at(changes.new, call):
                yield f"it would repeat `{ast.unparse(call.func)}(...)`, which may have an effect"


def _need_more_steps(
    edited: list[Changes], exposure: Exposure, before: Record, ours: tuple[str, ...]
) -> Iterator[str]:
    """In one step, a snapshot looks the same as an alias or a fresh value."""
    calls = [
        call for changes in edited for call in changes.repeated_calls() if _is_moved(changes, call, ours)
    ]
    for name in [*exposure.aliases(), *(ast.unparse(call.func) for call in calls)]:
        yield f"it takes two steps to test `{name}`, and the original fails in one: {before.failure}"


def _is_moved(changes: Changes, call: ast.Call, ours: tuple[str, ...]) -> bool:
    is_old = any(ast.dump(call) == ast.dump(old) for old in syntax.calls(changes.old.tree))
    return is_old and syntax.last_name(call.func) not in (*ours, "numpy")


def _beyond_noise(found: list[Difference], before: Record, again: Record) -> list[Difference]:
    """A date or a temporary name differs between any two runs. A loss that does leaves nothing to compare."""
    noise = {(each.kind, each.subject) for each in differences(before, again)}
    if any(kind in ("loss", "use") for kind, _ in noise):
        raise _ObjectionError("could not compare: two seeded runs without the patch differ")
    return [each for each in found if (each.kind, each.subject) not in noise]


def _edited_variables(patch: Patch, edited: list[Changes]) -> dict[str, list[int]]:
    """A variable that the patch drops, or makes in another way, must not be moved in one twin alone."""
    lines: dict[str, list[int]] = {}
    for whole in edited:
        file = patch.file(whole.new.path)
        for statement in [*Changes(whole.old, file).added, *Changes(file, whole.new).removed]:
            calls = [call for part in syntax.expressions(statement) for call in syntax.calls(part)]
            if any(syntax.last_name(call.func) == patch.vocabulary.variable for call in calls):
                lines.setdefault(file.path, []).extend(own_lines(statement))
    return lines

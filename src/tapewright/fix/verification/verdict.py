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
from tapewright.fix.trials.outcome import Measure, Outcome
from tapewright.fix.twins.comparison import Difference, differences, is_close, steps_compared
from tapewright.fix.twins.record import Record
from tapewright.fix.verification.changes import Changes, own_lines
from tapewright.fix.verification.exposure import Exposure

# What the edits themselves add, to update, watch and record.
_OURS = ("assign_add", "assign_sub", "watch")
_MOST_FROM_ROUNDING = 0.05


@dataclass(eq=False)
class Trial:
    patch: Patch
    outcome: Outcome
    earlier: tuple[Trial, ...] = ()
    """The trials whose findings led to this patch, from that of the unpatched script on."""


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
    """For each edit that has to change the loss: where it first does."""


class _ObjectionError(Exception):
    pass


class Judge:
    def __init__(self, script: Script, trials: Trials) -> None:
        self._script, self._trials = script, trials
        self._records: dict[str, Record] = {}

    def verdict(self, trial: Trial) -> Verdict:
        original, patch = trial.earlier[0].patch, trial.patch
        edited = Changes.between(original, patch)
        if objection := _objection(trial) or next(_repeated_effects(patch, edited), None):
            return Verdict(trial, objection)
        try:
            changes = [self._compare(*leg, edited) for leg in _legs(trial)]
        except _ObjectionError as error:
            return Verdict(trial, str(error))
        before, after = self._twins([original, patch], edited)
        exposure, steps = Exposure(original, patch, before, after), steps_compared(before, after)
        doubts = exposure.doubts()
        if steps < 2 <= steps_compared(after, after):
            doubts = itertools.chain(_need_more_steps(edited, exposure, before), doubts)
        return Verdict(trial, None, next(doubts, None), steps, tuple(filter(None, changes)))

    def _compare(
        self, start: Patch, end: Patch, change: Change, trial: Trial, edited: list[Changes]
    ) -> Difference | None:
        """Returns the change of the loss that was declared, if it came."""
        before, after = self._twins([start, end], edited)
        if not any(map(math.isfinite, before.losses)):
            reason = f": {before.failure}" if before.failure else ""
            raise _ObjectionError(f"could not compare: without the patch, the script gives no loss{reason}")
        found = list(differences(before, after))
        declared = next((each for each in found if each.kind == "loss"), None)
        if change is Change.NONE or (change is Change.REFRESH and declared and declared.stretch == 0):
            declared = None
        if declared and change is Change.REFRESH and trial.outcome.has_idle_forward_pass:
            raise _ObjectionError("it would compute afresh what the tape compares with its own forward pass")
        if declared and change is Change.ROUNDING and not _is_slight(declared):
            raise _ObjectionError(f"{declared}, which is more than rounding explains")
        if declared:
            # Values go their own way from here on, but until the loss has changed no more may be used up.
            last = declared.stretch - (change is not Change.REFRESH)
            found = [
                d for d in found if d.stretch <= last and d is not declared and _is_undeclared(d, change)
            ]
        if found:
            found = _beyond_noise(found, before, *self._twins([start], edited, again=True))
        if found:
            raise _ObjectionError(str(found[0]))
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


def _objection(trial: Trial) -> str | None:
    outcome, baseline = trial.outcome, trial.earlier[0].outcome
    norms = [norm for measure in _ran(outcome) for norm in measure.norms if norm is not None]
    if outcome.findings:
        return "the gradient is still cut"
    if outcome.failure:
        return f"the patched script fails: {outcome.failure}"
    if outcome.unseen:
        return f"part of the run could not be checked: {outcome.unseen[0]}"
    if not all(map(math.isfinite, norms)):
        return "it gives gradients that are not finite"
    if not any(norms):
        return "no gradient flows after it"
    if outcome.live_targets > baseline.live_targets:
        return "it would let gradient into a target or an advantage"
    if not all(map(_same_variables, baseline.updates, outcome.updates)):
        return "it changes which variables are updated"
    return None


def _same_variables(old: list[str], new: list[str]) -> bool:
    """A cut can change how a model is built, and so whether its name comes before its weights' names."""
    paths = zip((f"/{name}" for name in old), (f"/{name}" for name in new), strict=False)
    return len(old) == len(new) and all(one.endswith(other) or other.endswith(one) for one, other in paths)


def _repeated_effects(patch: Patch, edited: list[Changes]) -> Iterator[str]:
    for changes in edited:
        effects = Effects(patch.around(changes.new), patch.vocabulary)
        for call in changes.repeated_calls():
            is_ours = syntax.last_name(call.func) in _OURS
            if not is_ours and effects.possible_at(changes.new, call):
                yield f"it would repeat `{ast.unparse(call.func)}(...)`, which may have an effect"


def _need_more_steps(edited: list[Changes], exposure: Exposure, before: Record) -> Iterator[str]:
    """In one step, a snapshot looks the same as an alias or a fresh value."""
    calls = [call for changes in edited for call in changes.repeated_calls() if _is_moved(changes, call)]
    for name in [*exposure.aliases(), *(ast.unparse(call.func) for call in calls)]:
        yield f"it takes two steps to test `{name}`, and the original fails in one: {before.failure}"


def _is_moved(changes: Changes, call: ast.Call) -> bool:
    is_old = any(ast.dump(call) == ast.dump(old) for old in syntax.calls(changes.old.tree))
    return is_old and syntax.last_name(call.func) not in (*_OURS, "numpy")


def _is_slight(change: Difference) -> bool:
    losses = change.before, change.after
    return "none" not in losses and math.isclose(*map(float, losses), rel_tol=_MOST_FROM_ROUNDING)


def _is_undeclared(difference: Difference, change: Change) -> bool:
    return difference.kind in ("use", "draw") or (change is Change.REFRESH and difference.stretch == 0)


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
            if any(syntax.last_name(call.func) == "Variable" for call in calls):
                lines.setdefault(file.path, []).extend(own_lines(statement))
    return lines


def train_alike(first: Outcome, second: Outcome) -> bool:
    """Two spellings of one patch give the same losses and gradients throughout."""
    one, other = ([n for m in _ran(outcome) for n in (m.loss, *m.norms)] for outcome in (first, second))
    return len(one) == len(other) and all(map(is_close, one, other))


def _ran(outcome: Outcome) -> list[Measure]:
    return [measure for measure in outcome.measures if measure.loss is not None]

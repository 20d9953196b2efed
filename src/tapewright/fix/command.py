"""The course of `tapewright fix`, and what it says. Diffs go to stdout and all else to stderr."""

from __future__ import annotations

import re
import sys

import click

from tapewright import runner
from tapewright.editing.files import Change
from tapewright.editing.patch import Patch
from tapewright.errors import UsageError
from tapewright.fix.search import MAX_PATCHES, Result, search
from tapewright.fix.trials import Script, Trials
from tapewright.fix.trials.outcome import Outcome
from tapewright.fix.twins.comparison import is_close
from tapewright.fix.verification import Trial, Verdict
from tapewright.frameworks import framework_named
from tapewright.report import print_finding, terminal
from tapewright.report.text import count, harmless
from tapewright.rules import RULES
from tapewright.source.document import LINE_END

CLEAN, FAULTS_REMAIN, NOTHING_SEEN = 0, 1, 5

_NETWORK_TROUBLE = re.compile("connect|network|resol|url|socket|gaierror|time.?out", re.IGNORECASE)
_SANDBOX_TROUBLE = re.compile("cross-device|Permission denied|Read-only|not permitted|No space|/dev/")
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def fix(script: Script, trials: Trials, *, write: bool) -> int:
    """Returns the exit status."""
    if not script.is_module:
        runner.program_at(script.path)  # refuses a missing file or a syntax error before anything runs
    _isolate(trials)
    _say(
        f"Running {script.path} several times, for at most {count(script.max_steps, 'training step')} each. "
        + _precautions(trials)
    )
    first = trials.run(script, {})
    baseline = Trial(Patch(framework_named(first.framework).edits().VOCABULARY), first)
    outcome = baseline.outcome
    if outcome.diagnosis_failed:
        raise UsageError("tapewright itself failed on this script; `tapewright run` prints the details")
    if not outcome.findings:
        return _nothing_found(script, trials, outcome)
    _say("")
    for finding in baseline.unmended:
        print_finding(finding, sys.stderr)
    if _conclude(search(script, trials, baseline), baseline, write=write):
        return CLEAN
    return FAULTS_REMAIN if outcome.errors else _nothing_found(script, trials, outcome)


def _isolate(trials: Trials) -> None:
    if not (obstacle := trials.obstacle()):
        return
    danger = f"trials cannot be isolated here ({obstacle}), so each would change files as the script does"
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise UsageError(f"{danger}. Nothing was run; to go on all the same, pass --no-isolation")
    if not click.confirm(f"T{danger[1:]}. Go on?", err=True):
        raise UsageError("nothing was run")
    trials.isolated = False


def _precautions(trials: Trials) -> str:
    if not trials.isolated:
        return "Whatever it writes, deletes or sends, it will do again on each run."
    return f"What it writes is thrown away, and it has {'the' if trials.network else 'no'} network."


def _nothing_found(script: Script, trials: Trials, outcome: Outcome) -> int:
    """No error, that is. Warnings leave the exit status as it is."""
    if outcome.failure:
        failure = harmless(outcome.failure)
        if trials.isolated and not trials.network and _NETWORK_TROUBLE.search(failure):
            failure += "\nTrials have no network, unless you pass --allow-network."
        elif trials.isolated and _SANDBOX_TROUBLE.search(failure):
            failure += "\nIf it works under python, the isolation is the cause; see --no-isolation."
        raise UsageError(f"{script.path} fails, and no cut gradient was seen: {failure}")
    for reason in outcome.unseen:
        _say(f"not checked: {reason}")
    if not outcome.measures:
        _say("No gradient was taken, so nothing was checked.")
        return NOTHING_SEEN
    if outcome.was_stopped:
        steps, seen = count(script.max_steps, "step"), "error" if outcome.findings else "fault"
        _say(
            f"The trial stopped at the step limit, and saw no {seen} in {steps}. "
            "The rest of the script was not checked; raise --max-steps, or use `tapewright run`."
        )
    elif not outcome.findings:
        _say("No fault found in what was checked." if outcome.unseen else "No fault found.")
    return CLEAN


def _conclude(result: Result, baseline: Trial, *, write: bool) -> bool:
    """Returns whether a patch was written."""
    if not result.passed:
        _explain_failure(result, baseline)
        return False
    first, *rivals = result.passed
    for number, verdict in enumerate(result.passed, 1):
        _say(f"Patch {number}:" if rivals else "Patch:", "bold")
        _show(verdict)
    if rivals:
        _say("These patches train differently. None was written.", "bold")
    elif first.doubt:
        _say("The patch was not written. If that code can do with it, apply it with `patch -p0`.", "bold")
    elif not result.complete:
        _say(f"The patch was not written: {MAX_PATCHES} tries did not rule out a different one.", "bold")
    elif write:
        first.trial.patch.write()
        _say(f"Wrote {', '.join(sorted(first.trial.patch.changed))}.", "bold")
        return True
    else:
        _say("The patch was not written. To apply it, put --write before the script's name.", "bold")
    return False


def _show(verdict: Verdict) -> None:
    for proposal in verdict.trial.patch.proposals:
        _say(f"  {proposal.summary}")
    _print_diff(verdict.trial.patch)
    outcome, steps = verdict.trial.outcome, count(verdict.steps, "step")
    if verdict.changes:
        compared = f"{'; '.join(map(str, verdict.changes))}, as this patch requires"
    else:
        compared = f"over {steps} with the same weights, the losses, draws and output are the original's"
    gone = "the findings that it is for are gone" if outcome.learning else "no finding remains"
    if verdict.doubt:
        _say(f"Unverified: {verdict.doubt}.", "bold")
        _say(f"In the code that ran, {gone}, and {compared}.")
    else:
        _say(f"Verified: {gone}, the gradients are finite, and {compared}.")
    kinds = {proposal.change for proposal in verdict.trial.patch.proposals} - {Change.NONE}
    is_followed = verdict.changes and min(kinds) > Change.VALUE  # twins part for good at a cut's change
    if is_followed and not any(change.is_of_data for change in verdict.changes):
        _say(f"Over {steps}, it reads the same data and makes the same draws as the original.")
    if not verdict.trial.baseline.cuts:
        _say_how_it_trains(verdict.trial.baseline, outcome)
    if outcome.was_stopped:
        _say("The trial stopped at the step limit, so the rest of the script was not run.")
    if outcome.learning:
        _say("The patch leaves this as it is (the line numbers are those of the edited text):")
    for finding in outcome.learning:
        print_finding(finding, sys.stderr)
    _say("")


def _say_how_it_trains(before: Outcome, after: Outcome) -> None:
    """Twins have made-up gradients, so only the trials show what an edit does to the real ones."""
    old, new = (
        next((m for m in outcome.measures if m.loss is not None), None) for outcome in (before, after)
    )
    if old and new and not is_close(old.norm, new.norm):
        _say(f"The norm of the first gradient changes from {old.norm:.4g} to {new.norm:.4g}.")
    had, has = (max(map(len, outcome.updates), default=0) for outcome in (before, after))
    if had != has:
        _say(f"An update now takes {count(has, 'variable')}, where it took {had}.")


def _explain_failure(result: Result, baseline: Trial) -> None:
    for verdict in result.rejected:
        summaries = "; ".join(proposal.summary for proposal in verdict.trial.patch.proposals)
        _say(f"Tried ({summaries}), but {verdict.objection}.")
    for reason in dict.fromkeys(result.out_of_reach):
        _say(f"This has to be edited by hand: {reason}.")
    for finding in result.remaining:
        if finding not in baseline.outcome.findings:
            _say("Those edits uncover another fault (its line numbers are those of the edited text):")
            print_finding(finding, sys.stderr)
    unmended = result.remaining or baseline.unmended
    for rule, framework in dict.fromkeys((finding.rule, finding.framework) for finding in unmended):
        _say(f"No safe edit was found for {rule}. The usual remedies:", "bold")
        for remedy in RULES[rule].remedies_for(framework):
            _say(f"  - {remedy}")
    _say("No patch was written.", "bold")


def _print_diff(patch: Patch) -> None:
    """Exact in a pipe, for `patch` to read. On a terminal: coloured, with control characters spelled out."""
    if sys.stdout.isatty():
        lines = LINE_END.split(b"".join(patch.diff()).decode(errors="replace").rstrip("\r\n"))
        terminal.write(
            [(harmless(line) + "\n", _DIFF_STYLES.get(line[:1], "")) for line in lines], sys.stdout
        )
    else:
        sys.stdout.buffer.write(b"".join(patch.diff()))
        sys.stdout.flush()


def _say(text: str, style: str = "") -> None:
    terminal.write([(harmless(text), style), ("\n", "")], sys.stderr)

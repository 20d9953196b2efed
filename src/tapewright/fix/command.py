"""The course of `tapewright fix`, and what it says. Diffs go to stdout and all else to stderr."""

from __future__ import annotations

import re
import sys

import click

from tapewright import runner
from tapewright.editing.patch import Patch
from tapewright.errors import UsageError
from tapewright.fix.search import MAX_PATCHES, Result, search
from tapewright.fix.trials import Script, Trials
from tapewright.fix.trials.outcome import Outcome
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
    for finding in outcome.findings:
        print_finding(finding, sys.stderr)
    return _conclude(search(script, trials, baseline), baseline, write=write)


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
        steps = count(script.max_steps, "step")
        _say(
            f"The trial stopped at the step limit, and saw no cut gradient in {steps}. "
            "The rest of the script was not checked; raise --max-steps, or use `tapewright run`."
        )
    else:
        _say("No fault found in what was checked." if outcome.unseen else "No fault found.")
    return CLEAN


def _conclude(result: Result, baseline: Trial, *, write: bool) -> int:
    if not result.passed:
        _explain_failure(result, baseline)
        return FAULTS_REMAIN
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
        return CLEAN
    else:
        _say("The patch was not written. To apply it, put --write before the script's name.", "bold")
    return FAULTS_REMAIN


def _show(verdict: Verdict) -> None:
    for proposal in verdict.trial.patch.proposals:
        _say(f"  {proposal.summary}")
    _print_diff(verdict.trial.patch)
    if verdict.changes:
        compared = f"{'; '.join(map(str, verdict.changes))}, as this patch requires"
    else:
        steps = count(verdict.steps, "step")
        compared = f"over {steps} with the same weights, the losses, draws and output are the original's"
    if verdict.doubt:
        _say(f"Unverified: {verdict.doubt}.", "bold")
        _say(f"In the code that ran, no finding remains, and {compared}.")
    else:
        _say(f"Verified: no finding remains, the gradients are finite, and {compared}.")
    if verdict.trial.outcome.was_stopped:
        _say("The trial stopped at the step limit, so the rest of the script was not run.")
    _say("")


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
    for rule in dict.fromkeys(finding.rule for finding in result.remaining or baseline.outcome.findings):
        _say(f"No safe edit was found for {rule}. The usual remedies:", "bold")
        for remedy in RULES[rule].remedies:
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

"""`tapewright run`."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

import click

from tapewright.cli import options
from tapewright.errors import require_extra
from tapewright.findings import Finding, NotChecked, Report
from tapewright.report import Format, print_finding, print_summary

NOTHING_SEEN = 5


@click.command(context_settings=options.THE_REST_IS_THE_SCRIPTS)
@click.argument("target", metavar="SCRIPT")
@options.script_arguments
@click.option("-m", "module", is_flag=True, help="Run a module, as python -m does.")
@options.count_option("--max-steps", "Stop the program after N training steps.")
@options.format_option
@options.output_option
def run(
    target: str,
    arguments: tuple[str, ...],
    module: bool,
    max_steps: int | None,
    format: Format,
    output: Path | None,
) -> int:
    """Run a program unchanged, and say where its gradients were cut.

    SCRIPT is a script, a notebook or, with -m, a module.
    """
    from tapewright import runner
    from tapewright.capture import Session
    from tapewright.findings.silencing import Silencer

    values = (argument.partition("=")[2] for argument in arguments)  # as in --config=FILE
    output = options.reserve_output(output, [target, *arguments, *values, "/dev/stdin"])
    stderr, process = sys.stderr, os.getpid()  # the program may replace the one and fork the other
    narrates = format is Format.FULL or output is not None

    def announce(finding: Finding) -> None:
        if narrates:
            print_finding(finding, stderr)

    silencer = Silencer()
    program = runner.Module(target) if module else runner.program_at(target)
    program.enter(arguments)
    require_extra("tensorflow", "tensorflow")
    with Session(
        silences=silencer.silences,
        on_finding=announce,
        draws=format is Format.HTML,
        max_steps=max_steps,
        own_folders=program.own_folders(),
    ) as session:
        program.attach(session.board.sources.documents, lambda: session.was_stopped)
        ending = runner.run_to_end(program, lambda: session.was_stopped)
    if os.getpid() != process:
        return ending.status
    report = session.report
    report.script_status = ending.status
    if name := _tensorflow_1_name(ending.error):
        reason = f"`{name}` is from TensorFlow 1, so this cannot run; `tapewright check` can read it"
        report.not_checked.append(NotChecked(target, reason))
    if narrates:
        print_summary(report, stderr)
    if output is not None or not narrates:
        options.write_report(report, format, output, stderr)
    return _exit_status(report, has_failed=session.has_failed)


def _exit_status(report: Report, *, has_failed: bool) -> int:
    if report.findings:
        return 1
    if has_failed:
        return 2
    return report.script_status or (0 if report.gradient_calls else NOTHING_SEEN)


def _tensorflow_1_name(error: BaseException | None) -> str | None:
    """The name on which the program died, if TensorFlow 1 had it and TensorFlow 2 does not."""
    tf = sys.modules.get("tensorflow")
    if tf is None or not isinstance(error, AttributeError | ImportError):
        return None
    if gone := re.search(r"tensorflow(?:\.|' has no attribute '|' from ')(contrib|examples)\b", str(error)):
        return f"tf.{gone[1]}"
    match = re.search(r"module 'tensorflow([\w.]*)' has no attribute '(\w+)'", str(error))
    if match is None:
        return None
    parts = [*(part for part in match[1].split(".") if part not in ("", "_api", "v2", "compat")), match[2]]
    found = tf.compat.v1
    for part in parts:
        found = getattr(found, part, None)
    return None if found is None else ".".join(["tf", *parts])

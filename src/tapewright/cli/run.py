"""`tapewright run`."""

from __future__ import annotations

import os
import sys
from pathlib import Path

import click

from tapewright.cli import options
from tapewright.errors import require_extra
from tapewright.findings import Finding, NotChecked, Report
from tapewright.report import Format, print_finding, print_summary
from tapewright.report.text import count

NOTHING_SEEN = 5


@click.command(context_settings=options.THE_REST_IS_THE_SCRIPTS)
@click.argument("target", metavar="SCRIPT")
@options.script_arguments
@click.option("-m", "module", is_flag=True, help="Run a module, as python -m does.")
@options.count_option("--max-steps", "Stop the program after N training steps.")
@options.strict_option
@options.unknown_option
@options.format_option
@options.output_option
def run(
    target: str,
    arguments: tuple[str, ...],
    module: bool,
    max_steps: int | None,
    strict: bool,
    show_unknown: bool,
    format: Format,
    output: Path | None,
) -> int:
    """Run a program unchanged, and say where its gradients were cut.

    SCRIPT is a script, a notebook or, with -m, a module.
    """
    from tapewright import runner
    from tapewright.frameworks import FRAMEWORKS
    from tapewright.record import Session
    from tapewright.settings.silencing import Silencer

    values = (argument.partition("=")[2] for argument in arguments)  # as in --config=FILE
    output = options.reserve_output(output, [target, *arguments, *values, "/dev/stdin"])
    stderr, process = sys.stderr, os.getpid()  # the program may replace the one and fork the other
    narrates = format is Format.FULL or output is not None

    def announce(finding: Finding) -> None:
        if narrates:
            print_finding(finding, stderr)

    silencer = Silencer()
    strict = strict or silencer.settings(".").strict
    program = runner.Module(target) if module else runner.program_at(target)
    program.enter(arguments)
    require_extra("tensorflow", "tensorflow")
    with Session(
        FRAMEWORKS,
        silences=silencer.silences,
        on_finding=announce,
        draws=format is Format.HTML,
        max_steps=max_steps,
        own_folders=program.own_folders(),
    ) as session:
        program.attach(session.dispatcher.syntax.documents, lambda: session.was_stopped)
        ending = runner.run_to_end(program, lambda: session.was_stopped)
    if os.getpid() != process:
        return ending.status
    report = session.report
    report.script_status, report.lists_all_unknown = ending.status, show_unknown or strict
    for framework in FRAMEWORKS:
        if reason := ending.error and framework.why_it_cannot_run(ending.error):
            report.not_checked.append(NotChecked(target, reason))
    if session.was_stopped:
        reason = f"had not run when --max-steps stopped the program after {count(max_steps or 0, 'step')}"
    else:
        reason = "had not run when the program failed" if ending.status else "never ran in this process"
    cells = [document for document in program.documents.values() if document.cell is not None]
    session.list_calls_not_run(reason, cells, in_all_modules=session.was_stopped or bool(ending.status))
    if narrates:
        print_summary(report, stderr)
    if output is not None or not narrates:
        options.write_report(report, format, output, stderr)
    return _exit_status(report, strict=strict, has_failed=session.has_failed)


def _exit_status(report: Report, *, strict: bool, has_failed: bool) -> int:
    if has_failed and not report.findings:
        return 2
    if report.fails(strict=strict):
        return 1
    return report.script_status or (0 if report.gradient_calls else NOTHING_SEEN)

"""`tapewright run`."""

from __future__ import annotations

import sys
from contextlib import suppress
from pathlib import Path

import click

from tapewright.cli import options
from tapewright.errors import UsageError
from tapewright.findings import Finding, Report
from tapewright.report import Format, print_finding, print_shares, print_summary

NOTHING_SEEN = 5
_CANNOT_PRINT = (OSError, RuntimeError)
"""The terminal has hung up, or a signal broke into an earlier write. `--output` is still to be written."""


@click.command(context_settings=options.THE_REST_IS_THE_SCRIPTS)
@click.argument("target", metavar="SCRIPT")
@options.script_arguments
@click.option("-m", "module", is_flag=True, help="Run a module, as python -m does.")
@options.count_option("--max-steps", "Stop the program after N training steps.")
@click.option(
    "--what-trains-what", is_flag=True, help="Print the gradient that each term gives each network."
)
@options.strict_option
@options.unknown_option
@options.format_option
@options.output_option
def run(
    target: str,
    arguments: tuple[str, ...],
    module: bool,
    max_steps: int | None,
    what_trains_what: bool,
    strict: bool,
    show_unknown: bool,
    format: Format,
    output: Path | None,
) -> int:
    """Run a program unchanged, and say what keeps it from learning.

    SCRIPT is a script, a notebook or, with -m, a module.
    """
    from tapewright import runner
    from tapewright.frameworks import require_one
    from tapewright.processes.supervisor import Supervisor
    from tapewright.settings.silencing import Silencer

    values = (argument.partition("=")[2] for argument in arguments)  # as in --config=FILE
    output = options.reserve_output(output, [target, *arguments, *values, "/dev/stdin"])
    # The program may replace or close `sys.stderr`, and a signal may find it in the middle of a write.
    stderr = open(2, "w", encoding=sys.stderr.encoding, closefd=False)  # noqa: SIM115
    narrates = format is Format.FULL or output is not None
    if what_trains_what and not narrates and format is not Format.HTML:
        raise UsageError(
            f"--what-trains-what and --format {format.value} both write to stderr; add --output FILE"
        )

    def announce(finding: Finding) -> None:
        if narrates:
            with suppress(*_CANNOT_PRINT):
                print_finding(finding, stderr)

    def conclude(report: Report, has_failed: bool) -> int:
        report.lists_all_unknown = show_unknown or strict
        if narrates:
            with suppress(*_CANNOT_PRINT):
                if what_trains_what:
                    print_shares(report, stderr)
                print_summary(report, stderr)
        if output is not None or not narrates:
            try:
                options.write_report(report, format, output, stderr)
            except UsageError as error:  # said here, since the process may be about to end by a signal
                print(f"error: {error}", file=stderr, flush=True)
                return 2
        return _exit_status(report, strict=strict, has_failed=has_failed)

    silencer = Silencer()
    strict = strict or silencer.settings(".").strict
    program = runner.Module(target) if module else runner.program_at(target)
    require_one()
    program.enter(arguments)
    for folder in program.folders():
        silencer.settings(folder)  # wrong ones are refused now, and not after hours of training
    return Supervisor(
        program,
        target,
        silences=silencer.silences,
        on_finding=announce,
        on_report=conclude,
        draws=what_trains_what or format is Format.HTML,
        max_steps=max_steps,
    ).run()


def _exit_status(report: Report, *, strict: bool, has_failed: bool) -> int:
    if has_failed and not report.findings:
        return 2
    if report.fails(strict=strict):
        return 1
    return report.script_status or (0 if report.gradient_calls else NOTHING_SEEN)

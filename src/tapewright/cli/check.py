"""`tapewright check`."""

import sys
from functools import partial
from pathlib import Path

import click

from tapewright.cli import options
from tapewright.cli.options import ANY_PATH, format_option, output_option, reserve_output, write_report
from tapewright.errors import UsageError
from tapewright.report import Format
from tapewright.source.limits import for_the_rest_of_the_process

_STANDARD_INPUT = Path("-")


@click.command()
@click.argument("paths", nargs=-1, type=ANY_PATH, metavar="[PATH]...")
@click.option("--select", multiple=True, metavar="RULES", help="Report only these, with commas between.")
@click.option("--ignore", multiple=True, metavar="RULES", help="Leave out these rules.")
@click.option("--stdin-filename", type=ANY_PATH, metavar="FILE", help="Read standard input as this file.")
@click.option("--force-exclude", is_flag=True, help="Skip excluded files even when they are named.")
@options.strict_option
@options.unknown_option
@format_option
@output_option
def check(
    paths: tuple[Path, ...],
    select: tuple[str, ...],
    ignore: tuple[str, ...],
    stdin_filename: Path | None,
    force_exclude: bool,
    strict: bool,
    show_unknown: bool,
    format: Format,
    output: Path | None,
) -> int:
    """Find what keeps a program from learning, without running anything.

    PATH is a file, a notebook, a folder, or - for standard input. With none, check the working folder.
    """
    with for_the_rest_of_the_process():
        from tapewright.check import check_content, check_paths
        from tapewright.settings.silencing import Silencer
        from tapewright.source.reading import MAX_NOTEBOOK_BYTES

    silencer = Silencer(select, ignore)
    if stdin_filename or _STANDARD_INPUT in paths:
        if set(paths) - {_STANDARD_INPUT}:
            raise UsageError("check either standard input or paths, not both at once")
        output = reserve_output(output, filter(None, ["/dev/stdin", stdin_filename]))
        content = sys.stdin.buffer.read(MAX_NOTEBOOK_BYTES + 1)
        work = partial(check_content, content, stdin_filename or _STANDARD_INPUT)
    else:
        output = reserve_output(output, paths)
        work = partial(check_paths, paths or [Path()])
    with for_the_rest_of_the_process():
        report = work(silencer, force_exclude=force_exclude)
    strict = strict or silencer.settings(".").strict
    report.lists_all_unknown = show_unknown or strict
    write_report(report, format, output, sys.stdout)
    return int(report.fails(strict=strict))

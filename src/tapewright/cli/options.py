"""Options that several commands share, and the writing of a report to `--format` and `--output`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from functools import reduce
from pathlib import Path
from typing import Any, TextIO

import click

from tapewright.atomic import replacing, writing
from tapewright.errors import UsageError
from tapewright.findings import Report
from tapewright.outputs import Kind, require_replaceable
from tapewright.report import Format, print_report, render, signature

ANY_PATH = click.Path(path_type=Path, readable=False)
THE_REST_IS_THE_SCRIPTS = {"allow_interspersed_args": False}
_REPORT = Kind("report", signature.PATTERN)


def count_option(
    name: str, help: str, *, default: int | None = None, least: int = 1, most: int | None = None
) -> Callable[[Any], Any]:
    numbers = click.IntRange(least, most)
    return click.option(name, type=numbers, default=default, show_default=True, metavar="N", help=help)


def together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Several decorators as one."""
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


script_arguments = click.argument("arguments", nargs=-1, metavar="[ITS ARGUMENTS]...")
format_option = click.option(
    "--format",
    type=click.Choice([each.value for each in Format]),
    default=Format.FULL.value,
    callback=lambda _context, _option, name: Format(name),
    help="How to write the report.",
)
strict_option = click.option(
    "--strict", is_flag=True, help="Also fail on warnings, and on calls and files that could not be followed."
)
unknown_option = click.option(
    "--show-unknown", is_flag=True, help="List every gradient call that could not be followed."
)
output_option = click.option("--output", type=ANY_PATH, metavar="FILE", help="Write the report to this file.")


def reserve_output(output: Path | None, inputs: Iterable[str | Path]) -> Path | None:
    """Refuse a bad path before hours of training, and pin a good one before the script changes folder."""
    if output is None:
        return None
    require_replaceable(output, _REPORT, inputs)
    return output.absolute()


def write_report(report: Report, format: Format, output: Path | None, stream: TextIO) -> None:
    """To the file if one was named, and otherwise to the stream."""
    if report.script_status is not None:
        report.framework_versions = _framework_versions(report)
    if output is None:
        print_report(report, stream, format)
        return
    try:
        require_replaceable(output, _REPORT)  # again, since the program may have made that file meanwhile
        with writing(output):
            output.parent.mkdir(parents=True, exist_ok=True)
        with replacing(output) as file:
            file.write(render(report, format).encode())
    except UsageError:
        print_report(report, stream)  # the findings may have taken hours to get
        raise


def _framework_versions(report: Report) -> dict[str, str]:
    from importlib.metadata import packages_distributions, version

    from tapewright.frameworks import FRAMEWORKS

    versions: dict[str, str] = {}
    for framework in FRAMEWORKS:
        if imported := [name for name in framework.modules if hasattr(sys.modules.get(name), "__version__")]:
            versions |= {name: str(sys.modules[name].__version__) for name in imported}
        elif any(site.framework == framework.phrases.framework for site in report.sites):
            # Only child processes trained with it, and those that are followed have this same installation.
            installed = packages_distributions()
            versions |= {name: version(installed[name][0]) for name in framework.modules if name in installed}
    return versions

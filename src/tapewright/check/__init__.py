"""`tapewright check`: findings from source alone. Nothing that is read is ever run."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from tapewright.check.checker import Checked, Checker
from tapewright.check.parallel import check_files
from tapewright.findings import Location, NotChecked, Report
from tapewright.findings.report import worst_of_each
from tapewright.settings.files import discover, is_excluded
from tapewright.settings.silencing import Silencer
from tapewright.source.limits import room_to_work

__all__ = ["check_content", "check_paths"]


def check_paths(paths: Iterable[Path], silencer: Silencer, *, force_exclude: bool = False) -> Report:
    found = dict.fromkeys(discover(paths, silencer, force_exclude=force_exclude))
    unlisted = Checked(not_checked=[each for each in found if isinstance(each, NotChecked)])
    return _joined([unlisted, *check_files([each for each in found if isinstance(each, Path)])], silencer)


def check_content(content: bytes, path: Path, silencer: Silencer, *, force_exclude: bool = False) -> Report:
    """Check what an editor or a pipe holds, as if it were saved at this path."""
    if force_exclude and is_excluded(silencer.absolute(path), silencer):
        return _joined([], silencer)
    with room_to_work():
        return _joined([Checker().check(path, content)], silencer)


def _joined(files: list[Checked], silencer: Silencer) -> Report:
    """A cut in a shared module is one finding, however many files lead to it."""
    report = Report(files_read=sum(file.was_read for file in files))
    told: set[Location] = set()
    judged_from: dict[Location, set[int]] = {}
    for index, file in enumerate(files):
        report.not_checked += file.not_checked
        for finding in file.findings:
            if finding.location not in told and not silencer.silences(finding):
                told.add(finding.location)
                report.add(finding)
        for site in file.sites:
            judged_from.setdefault(site.location, set()).add(index)
    report.sites = worst_of_each(
        site
        for index, file in enumerate(files)
        for site in file.sites
        + [s for s in file.provisional if judged_from.get(s.location, set()) <= {index}]
    )
    return report

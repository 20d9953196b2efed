"""`tapewright check`: findings from source alone. Nothing that is read is ever run."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from tapewright.check.callers import follow_callers
from tapewright.check.checker import Checked, Checker
from tapewright.check.importers import Importers
from tapewright.check.parallel import check_files
from tapewright.findings import Location, NotChecked, Report
from tapewright.findings.report import worst_of_each
from tapewright.settings.files import discover, is_excluded
from tapewright.settings.silencing import Silencer
from tapewright.source.document import display_path
from tapewright.source.limits import room_to_work

__all__ = ["check_content", "check_paths"]


def check_paths(paths: Iterable[Path], silencer: Silencer, *, force_exclude: bool = False) -> Report:
    """A file that is named is also followed from the files that import it."""
    paths = list(map(silencer.absolute, paths))
    with room_to_work():
        found = dict.fromkeys(discover(paths, silencer, force_exclude=force_exclude))
        files = [each for each in found if isinstance(each, Path)]
        checked = dict(zip(files, check_files(files), strict=True))
        missed = [each for each in found if isinstance(each, NotChecked)]
        if named := [path for path in paths if path in checked and checked[path].was_read]:
            importers = Importers(named, silencer)
            done = {file.resolve() for file in files}
            others = [file for file in importers.of(named) if file not in done]
            about = frozenset(display_path(file.resolve()) for file in named)
            checked.update(zip(others, check_files(others, about), strict=True))
            missed += importers.not_searched
        follow_callers(checked)
        return _joined(checked, missed, silencer)


def check_content(content: bytes, path: Path, silencer: Silencer, *, force_exclude: bool = False) -> Report:
    """Check what an editor or a pipe holds, as if it were saved at this path."""
    if force_exclude and is_excluded(silencer.absolute(path), silencer):
        return _joined({}, [], silencer)
    with room_to_work():
        return _joined({path: Checker().check(path, content)}, [], silencer)


def _joined(checked: dict[Path, Checked], missed: list[NotChecked], silencer: Silencer) -> Report:
    """A cut in a shared module is one finding, however many files lead to it."""
    files = list(checked.values())
    report = Report(not_checked=missed, files_read=sum(file.was_read for file in files))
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
    if any(file.comments for file in files):
        from tapewright.check.unused import comment_warnings  # most checks meet no comment

        report.warnings += comment_warnings(checked, report, silencer)
    return report

"""Whether all that could need an ignore comment was followed. If not, `run` may still need it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from tapewright.check.checker import Checked
from tapewright.check.comments import Comment, Review
from tapewright.check.importers import Importers
from tapewright.findings import Finding, Report
from tapewright.settings.silencing import Silencer
from tapewright.source.mentions import FunctionKey


def comment_warnings(checked: dict[Path, Checked], report: Report, silencer: Silencer) -> Iterator[Finding]:
    review = Review((finding for file in checked.values() for finding in file.findings), silencer)
    suspects = [path for path, file in checked.items() if any(map(review.spare, file.comments))]
    importers = Importers(suspects, silencer)
    by_real_path = {path.resolve(): file for path, file in checked.items()} if suspects else {}
    unknown = {site.location for site in report.unknown}

    def is_settled(path: Path) -> bool:
        """A file that takes no gradient is not followed, unless by way of one that imports it."""
        file = by_real_path.get(path)
        if file is None or file.has_doubts or file.not_checked:
            return False
        is_open = any(site.location in unknown for site in file.provisional)
        return not is_open and (file.takes_gradients or bool(importers.of([path])))

    @cache
    def followed(path: Path) -> set[FunctionKey | None]:
        """The file's functions whose every use was judged, with None for its top level."""
        users = [path.resolve(), *importers.of([path])]
        if importers.not_searched or not all(map(is_settled, users)):
            return set()
        runs = [by_real_path[user] for user in users if by_real_path[user].takes_gradients]
        return {function for run in runs for function in (None, *run.followed)}

    def was_followed(path: Path, comment: Comment) -> bool:
        return comment.function in followed(path)

    for path, file in checked.items():
        for comment in file.comments:
            yield from review.warnings(comment, partial(was_followed, path))

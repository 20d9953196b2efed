"""Wording and escaping that several formats share."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

from tapewright.findings import Location, Report, Site

_FEW = 3

# Control characters, line separators, marks that reorder text, and surrogates, which cannot be encoded.
_HARMFUL = re.compile(r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    """Users' text on one line, with whatever could steer a terminal or a log spelled out as an escape."""
    return _HARMFUL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\t", "    "))


def document(location: Location) -> str:
    return location.path if location.cell is None else f"{location.path}:cell {location.cell}"


def position(location: Location) -> str:
    return harmless(f"{document(location)}:{location.line}:{location.column}")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def word_for_variable(sites: Iterable[Site]) -> str:
    """That of their framework, if they have only one."""
    words = {site.variable for site in sites}
    return words.pop() if len(words) == 1 else "variable"


def shown_unknown(report: Report) -> list[Site]:
    return report.unknown if report.lists_all_unknown else report.unknown[:_FEW]


def verdict(report: Report) -> str:
    """The closing line. It never calls clean what was not followed."""
    found = [
        count(len(each), noun)
        for each, noun in ((report.findings, "fault"), (report.warnings, "warning"))
        if each
    ]
    sentences = [f"Found {' and '.join(found)}"] if found else []
    if not found and report.sites and not report.unknown and not report.not_checked:
        sentences.append("No fault found")
    if report.sites:
        sentences.append(f"{count(len(report.sites), 'gradient call')}: {_tally(report)}")
    elif not found:
        sentences.append(_nothing_checked(report))
    if report.not_checked:
        sentences[-1] += f"; {len(report.not_checked):,} not checked"
    return ". ".join(sentences) + "."


def _tally(report: Report) -> str:
    fault = "a fault" if report.findings else "a warning" if report.warnings else "a silenced fault"
    trained = f"{word_for_variable(site for site in report.sites if site.verdict == 'reaches')}s"
    words = {
        "reaches": (f"reaches its {trained}", f"reach their {trained}"),
        "fault": (f"has {fault}", f"have {fault}"),
        "unknown": ("could not be followed",) * 2,
    }
    numbers = Counter[str](site.verdict for site in report.sites)
    return ", ".join(
        f"{numbers[name]:,} {said[numbers[name] > 1]}" for name, said in words.items() if numbers[name]
    )


def _nothing_checked(report: Report) -> str:
    if report.files_read is None:
        return "No gradient was taken, so nothing was checked"
    if report.files_read == 0:
        return "No file was read, so nothing was checked"
    return f"No gradient call was found in {count(report.files_read, 'file')}"

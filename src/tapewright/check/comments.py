"""Warnings about ignore comments: those that are mistyped, and those that are surely not needed."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from tapewright.errors import unknown_name
from tapewright.findings import Finding, Location
from tapewright.rules import ALL_RULES, RULES, RuleText
from tapewright.rules.of_comments import INVALID, UNUSED
from tapewright.settings.comments import MENTION, Mark, marks_in
from tapewright.settings.silencing import Silencer
from tapewright.source.document import Document
from tapewright.source.mentions import FunctionKey, key_of, nodes_on_lines
from tapewright.source.places import callee_name

# Source alone rules these out. `run` may find any other from values, types or the gradient registry.
_DECIDED_BY_SOURCE = {
    *("discarded-result", "host-escape", "host-function", "outside-tape", "predict", "stop-gradient"),
    *("unused-variable", "variable-copy", "wrong-sources"),
}
_ATTEMPT = re.compile(r"#\s*tapewright(?P<colon>\s*:)?\W*(?P<word>[\w-]*)\s*(?P<next>.?)", re.IGNORECASE)
_WORDS_OF_OTHER_TOOLS = ("allow", "disable", "noqa", "off", "skip")
_FORM = "write `# tapewright: ignore[RULE]`."


class Comment(NamedTuple):
    location: Location
    mark: Mark
    has_code: bool
    """It is on a line of some statement, so that a finding could mark it."""
    computes: bool
    """That statement may make a value."""
    function: FunctionKey | None
    """The innermost that holds it."""


def comments_of(document: Document) -> Iterator[Comment]:
    marks = list(marks_in("\n".join(document.lines))) if MENTION.search(document.text) else []
    for mark, nodes in zip(marks, nodes_on_lines(document, [mark.line for mark in marks]), strict=True):
        text = document.lines[mark.line - 1]
        if mark.is_quoted:
            continue
        start, end = (len(text[:at].encode(errors="replace")) for at in _columns(mark))
        statements = [node for node in nodes if isinstance(node, ast.stmt) and not hasattr(node, "body")]
        functions = [n for n in nodes if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)]
        has_code = bool(text[: mark.column].strip()) or any(
            isinstance(node, ast.expr) or node in statements for node in nodes
        )
        yield Comment(
            document.span(mark.line, start, mark.line, end),
            mark,
            has_code,
            not statements or any(_computes(part) for each in statements for part in ast.walk(each)),
            key_of(functions[-1]) if functions else None,
        )


def _columns(mark: Mark) -> tuple[int, int]:
    return mark.column, mark.column + len(mark.text)


def _computes(node: ast.AST) -> bool:
    is_call = isinstance(node, ast.Call) and callee_name(node) != "print"
    return is_call or isinstance(node, ast.BinOp | ast.AugAssign | ast.Compare | ast.Subscript | ast.Return)


class Review:
    """`findings` includes the silenced ones."""

    def __init__(self, findings: Iterable[Finding], silencer: Silencer) -> None:
        self._silencer = silencer
        self._marked: dict[tuple[str, int | None, int], set[str]] = defaultdict(set)
        for finding in findings:
            at = finding.location
            for line in range(at.line, at.end_line + 1):
                self._marked[at.path, at.cell, line].add(finding.rule)

    def spare(self, comment: Comment) -> list[str]:
        """What it names and no finding needed, of what source can rule out. `[""]` if it names no rule."""
        at, rules = comment.location, comment.mark.rules
        marked = self._marked.get((at.path, at.cell, at.line), set())
        if not self._applies(UNUSED, comment) or (rules is None and _mistakes(comment.mark)):
            return []

        def is_spare(rule: str) -> bool:
            is_decided = rule in _DECIDED_BY_SOURCE or not comment.computes or not comment.has_code
            return is_decided and rule not in marked and self._silencer.enables(rule, at.path)

        if rules is None:
            return [""] * all(map(is_spare, RULES))
        return [rule for rule in dict.fromkeys(rules) if rule in RULES and is_spare(rule)]

    def warnings(self, comment: Comment, was_followed: Callable[[Comment], bool]) -> Iterator[Finding]:
        if self._applies(INVALID, comment):
            for message, label, help in _mistakes(comment.mark):
                yield _warning(INVALID, comment, message, label, help)
        spare = self.spare(comment)
        if spare and (not comment.has_code or was_followed(comment)):
            names = ", ".join(f"`{rule}`" for rule in spare if rule)
            is_all = len(spare) == len(set(comment.mark.rules or [""]))
            help = "remove it." if is_all else f"remove {names} from it."
            if not comment.has_code:
                help = "put it at the end of the line that the finding marks, or remove it."
            message = f"unused ignore comment for {names}" if names else "unused ignore comment"
            yield _warning(UNUSED, comment, message, "no such fault is on this line", help)

    def _applies(self, rule: RuleText, comment: Comment) -> bool:
        is_named = rule.name in (comment.mark.rules or ())
        return not is_named and self._silencer.enables(rule.name, comment.location.path)


def _warning(rule: RuleText, comment: Comment, message: str, label: str, help: str) -> Finding:
    return Finding(rule.name, "silent", message, label, help, comment.location, level="warning")


def _mistakes(mark: Mark) -> list[tuple[str, str, str]]:
    """The message, the label and the help for each."""
    if mark.rest is None:
        return [("malformed ignore comment", "this silences nothing", _FORM)] * _is_attempt(mark.text)
    if mark.rules is None:
        word = "".join(re.findall(r"^[\s:=(\-{'\"]*([\w-]+)", mark.rest)).replace("_", "-")
        message = f"`{word}` is not in square brackets"
        return [(message, "this silences every rule", _FORM.replace("RULE", word))] * (word in RULES)
    if not mark.rules:
        return [("this ignore comment names no rule", "this silences nothing", _FORM)]
    help = "`tapewright explain` lists the rules."
    unknown = (name for name in mark.rules if name not in ALL_RULES)
    return [(unknown_name("rule", name, ALL_RULES), "no rule has this name", help) for name in unknown]


def _is_attempt(text: str) -> bool:
    """As against a sentence that starts with our name."""
    import difflib

    found = _ATTEMPT.match(text)
    assert found
    word, follows = found["word"].lower(), found["next"]
    is_near = word.startswith("ignor") or bool(difflib.get_close_matches(word, ["ignore"], cutoff=0.8))
    stands_alone = follows in ("", "[", "(", "=", ":")
    return (is_near and bool(found["colon"] or stands_alone)) or (
        bool(found["colon"]) and stands_alone and (word in (*_WORDS_OF_OTHER_TOOLS, *RULES) or follows == "[")
    )

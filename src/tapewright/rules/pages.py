"""The rules as text: Markdown that also reads well in a terminal.

`python -m tapewright.rules.pages docs/rules` writes the pages of the manual.
"""

from __future__ import annotations

import sys
import textwrap
from pathlib import Path

from tapewright.atomic import replacing
from tapewright.rules import ALL_RULES, RULES, RuleText
from tapewright.rules.guide import Guide

_INDEX = """\
# Rules

A rule names the cause of a fault. `run` and `check` share the rules, except that only `check` judges
comments, and only `run` sees numbers. `tapewright explain RULE` prints the part of a page that is for your
framework. To silence a rule, see [configuration](../configuration.md).

| Rule | Fault | Frameworks |
|---|---|---|
{rows}

## Adding a rule

1. Copy a file in `src/tapewright/rules/catalog/`. It holds the rule's text, a `find` that yields its faults
   from the analysis of one gradient call, and a `describe` that words them. `run` and `check` both use it.
   What the graph does not show reaches it as facts, which a `Witness` or the interpreter supplies.
2. Write a `Guide` for each framework to which it applies, with an explanation, remedies and an example.
   The example is one program, in which `- ` marks the lines with the fault and `+ ` those that mend it.
   The tests give the bad and the good one to both commands, and expect exactly this rule and then nothing.
   Set `needs_running` if `check` cannot find it. Further programs go in `tests/learning/`.
3. Write these pages again: `python -m tapewright.rules.pages docs/rules`.

A rule's name is public: settings and comments use it, so it never changes.
"""


def _wrapped(text: str, bullet: str = "") -> str:
    indent = " " * len(bullet)
    return textwrap.fill(text, 80, initial_indent=bullet, subsequent_indent=indent, break_on_hyphens=False)


def explanation(rule: RuleText, framework: str | None = None) -> str:
    """For one framework, or else with a section for each to which the rule applies."""
    guides = {name: guide for name, guide in rule.guides.items() if name == framework} or rule.guides
    blocks = [f"# {rule.name}", _wrapped(rule.summary_for(framework))]
    for name, guide in sorted(guides.items()):
        blocks += [f"## In {name}", *_blocks(guide, "###")] if len(guides) > 1 else _blocks(guide, "##")
    silencing = f"If it is meant, end the line with `# tapewright: ignore[{rule.name}]`."
    if rule.name not in RULES:
        silencing = (
            f"If it is meant, add `{rule.name}` to the names in the comment, or to the `ignore` setting."
        )
    return "\n\n".join([*blocks, silencing]) + "\n"


def _blocks(guide: Guide, heading: str) -> list[str]:
    return [
        *map(_wrapped, guide.paragraphs),
        f"{heading} Example",
        f"```diff\n{guide.diff}```",
        f"{heading} Remedies",
        "\n".join(_wrapped(remedy, "- ") for remedy in guide.remedies),
    ]


def summaries(framework: str | None = None) -> str:
    rules = [rule for rule in ALL_RULES.values() if framework in (None, *rule.guides)]
    width = max(len(rule.name) for rule in rules)
    return "".join(f"{rule.name:{width}}  {rule.summary_for(framework)}\n" for rule in rules)


def manual() -> dict[str, str]:
    """The text of each page, by file name."""
    rows = "\n".join(
        f"| [`{name}`]({name}.md) | {rule.summary} | {', '.join(sorted(rule.guides))} |"
        for name, rule in ALL_RULES.items()
    )
    return {"README.md": _INDEX.format(rows=rows)} | {
        f"{r.name}.md": explanation(r) for r in ALL_RULES.values()
    }


if __name__ == "__main__":
    for name, text in manual().items():
        with replacing(Path(sys.argv[1], name)) as file:
            file.write(text.encode())

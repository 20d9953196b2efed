"""The rules as text: Markdown that also reads well in a terminal.

`python -m tapewright.rules.pages docs/rules` writes the pages of the manual.
"""

from __future__ import annotations

import sys
import textwrap
from pathlib import Path

from tapewright.atomic import replacing
from tapewright.rules import ALL_RULES, RULES, RuleText

_INDEX = """\
# Rules

A rule names the cause of a fault. `run` and `check` share the rules, except that only `check` judges
comments, and only `run` sees numbers. `tapewright explain RULE` prints the same text as these pages.
To silence one, see [configuration](../configuration.md).

| Rule | Fault |
|---|---|
{rows}

## Adding a rule

1. Copy a file in `src/tapewright/rules/catalog/`. It holds the rule's text, a `find` that yields its faults
   from the analysis of one gradient call, and a `describe` that words them. `run` and `check` both use it.
   What the graph does not show reaches it as facts, which a `Witness` or the interpreter supplies.
2. Write its example: one program, in which `- ` marks the lines with the fault and `+ ` those that mend it.
   The tests give the bad and the good one to both commands, and expect exactly this rule and then nothing.
   Set `needs_running` if `check` cannot find it. Further programs go in `tests/learning/`.
3. Write these pages again: `python -m tapewright.rules.pages docs/rules`.

A rule's name is public: settings and comments use it, so it never changes.
"""


def _wrapped(text: str, bullet: str = "") -> str:
    indent = " " * len(bullet)
    return textwrap.fill(text, 80, initial_indent=bullet, subsequent_indent=indent, break_on_hyphens=False)


def explanation(rule: RuleText) -> str:
    silencing = f"If it is meant, end the line with `# tapewright: ignore[{rule.name}]`."
    if rule.name not in RULES:
        silencing = (
            f"If it is meant, add `{rule.name}` to the names in the comment, or to the `ignore` setting."
        )
    blocks = [
        f"# {rule.name}",
        *map(_wrapped, [rule.summary, *rule.paragraphs]),
        "## Example",
        f"```diff\n{rule.diff}```",
        "## Remedies",
        "\n".join(_wrapped(remedy, "- ") for remedy in rule.remedies),
        silencing,
    ]
    return "\n\n".join(blocks) + "\n"


def summaries() -> str:
    width = max(map(len, ALL_RULES))
    return "".join(f"{rule.name:{width}}  {rule.summary}\n" for rule in ALL_RULES.values())


def manual() -> dict[str, str]:
    """The text of each page, by file name."""
    rows = "\n".join(f"| [`{name}`]({name}.md) | {rule.summary} |" for name, rule in ALL_RULES.items())
    return {"README.md": _INDEX.format(rows=rows)} | {
        f"{r.name}.md": explanation(r) for r in ALL_RULES.values()
    }


if __name__ == "__main__":
    for name, text in manual().items():
        with replacing(Path(sys.argv[1], name)) as file:
            file.write(text.encode())

"""`tapewright explain`."""

import click

from tapewright.errors import UsageError, unknown_name

_ALL = "all"


@click.command()
@click.argument("rule", required=False)
@click.option(
    "--framework",
    metavar="NAME",
    help=f"pytorch, tensorflow or {_ALL}. By default, the one that this folder uses.",
)
def explain(rule: str | None, framework: str | None) -> None:
    """Say what a rule means and how to mend the fault. With no rule, list them all."""
    from tapewright.cli.guessing import likely_framework
    from tapewright.rules import pages, rule_named

    found = None if rule is None else rule_named(rule)
    chosen = _named(framework) if framework else likely_framework()
    if found and framework and chosen and chosen not in found.guides:
        raise UsageError(f"`{found.name}` does not apply to {chosen}")
    print(pages.explanation(found, chosen) if found else pages.summaries(chosen), end="")


def _named(given: str) -> str | None:
    """A framework goes by its own name and by those of its packages."""
    from tapewright.frameworks import FRAMEWORKS

    names = {each.phrases.framework.lower(): each for each in FRAMEWORKS}
    known = names | {module: each for each in FRAMEWORKS for module in each.modules}
    if given.lower() in known:
        return known[given.lower()].phrases.framework
    if given.lower() != _ALL:
        raise UsageError(unknown_name("framework", given, [*names, _ALL]))
    return None

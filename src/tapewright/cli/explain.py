"""`tapewright explain`."""

import click


@click.command()
@click.argument("rule", required=False)
def explain(rule: str | None) -> None:
    """Say what a rule means and how to mend the fault. With no rule, list them all."""
    from tapewright.rules import pages, rule_named

    print(pages.summaries() if rule is None else pages.explanation(rule_named(rule)), end="")

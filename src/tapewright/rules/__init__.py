"""Every rule, each in a file of its own. Rule names are public and never change."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from tapewright.errors import UsageError, unknown_name
from tapewright.findings import Finding
from tapewright.rules import catalog
from tapewright.rules.of_comments import INVALID, UNUSED
from tapewright.rules.rule import Rule, RuleText

__all__ = ["ALL_RULES", "RULES", "Rule", "RuleText", "is_cut", "rule_named"]

_MODULES = (import_module(f"{catalog.__name__}.{found.name}") for found in iter_modules(catalog.__path__))
RULES: dict[str, Rule[Any]] = {module.RULE.name: module.RULE for module in _MODULES}
"""Those about training."""
ALL_RULES: dict[str, RuleText] = {rule.name: rule for rule in (*RULES.values(), INVALID, UNUSED)}


def rule_named(name: str) -> RuleText:
    if name not in ALL_RULES:
        raise UsageError(unknown_name("rule", name, ALL_RULES))
    return ALL_RULES[name]


def is_cut(finding: Finding) -> bool:
    """Whether it is about where a gradient goes, and not about what the gradient teaches."""
    if finding.rule == "discarded-result":
        return finding.level == "error"
    return finding.rule == "no-sources" or RULES[finding.rule].find is None

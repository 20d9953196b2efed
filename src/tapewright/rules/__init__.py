"""Every rule, each in a file of its own. Rule names are public and never change."""

from importlib import import_module
from pkgutil import iter_modules

from tapewright.errors import UsageError, unknown_name
from tapewright.rules import catalog
from tapewright.rules.rule import Rule

__all__ = ["RULES", "Rule", "rule_named"]

_MODULES = (import_module(f"{catalog.__name__}.{found.name}") for found in iter_modules(catalog.__path__))
RULES: dict[str, Rule] = {module.RULE.name: module.RULE for module in _MODULES}


def rule_named(name: str) -> Rule:
    if name not in RULES:
        raise UsageError(unknown_name("rule", name, RULES))
    return RULES[name]

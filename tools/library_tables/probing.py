"""Find arguments that a function takes, and measure each of its parameters."""

from __future__ import annotations

import contextlib
import inspect
import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tapewright.frameworks.tensorflow.library.table import OWN, Effect, Effects, Result, Row
from tools.library_tables import samples
from tools.library_tables.gradients import Call, RefusedError, effect, kind_of, outputs
from tools.library_tables.samples import Floats

Defaults = dict[str, Any]
"""The default of each parameter, in order."""
REQUIRED = inspect.Parameter.empty

_MOST_TRIES = 250
_SETTINGS = re.compile(
    r"_\w*|name|seed|\w*type|out|keep_?dims|\w*axis\d?|axes|\w*dims?|\w*shape|data_format|\w*collections?|scope"
    r"|reduction(_indices)?|validate_args|allow_nan_stats|parameters|device|\w*_(fn|length)|(experimental|force)_\w+"
)
_BEST_FIRST = (Effect.PASSES, Effect.ZEROS, Effect.NONE, Effect.UNUSED)


def defaults_of(function: Any, prefix: str = "") -> Defaults:
    parameters = inspect.signature(function).parameters.values()
    return {
        prefix + "*" * (each.kind is each.VAR_POSITIONAL) + each.name: each.default
        for each in parameters
        if each.kind is not each.VAR_KEYWORD and each.name != "self"
    }


def caller(function: Any) -> Call:
    """Takes every argument by name, also those that the function takes only by position."""
    parameters = inspect.signature(function).parameters.values()
    starred = any(each.kind is each.VAR_POSITIONAL for each in parameters)
    leading = [each.name for each in parameters if each.kind <= each.POSITIONAL_ONLY + starred]

    def call(arguments: dict[str, Any]) -> Any:
        positional = [arguments[name] for name in leading if name in arguments]
        positional += [value for name, value in arguments.items() if name.startswith("*")] * 2
        keywords = {
            name: value for name, value in arguments.items() if name[0] != "*" and name not in leading
        }
        return function(*positional, **keywords)

    return call


class Probe:
    def __init__(
        self, call: Call, defaults: Defaults, named: Callable[[str], list[Any]] = samples.named
    ) -> None:
        self.call, self.defaults = call, defaults
        self._named = lambda name: named(name.removeprefix(OWN))
        self._required = [name for name, default in defaults.items() if default is REQUIRED]
        self._numeric = [
            name
            for name, default in defaults.items()
            if (default is None or type(default) in (int, float))
            and not _SETTINGS.fullmatch(name.removeprefix(OWN))
        ]

    def works(self, arguments: dict[str, Any]) -> bool:
        with contextlib.suppress(RefusedError):
            return outputs(self.call, arguments) is not None
        return False

    def find_arguments(self) -> dict[str, Any] | None:
        return next(filter(self.works, itertools.islice(self._attempts(), _MOST_TRIES)), None)

    def _attempts(self) -> Iterator[dict[str, Any]]:
        """First with tensors of one shape. Some parameters that default to None are needed all the same."""
        unset = [name for name in self._numeric if self.defaults[name] is None]
        for width in (0, 1, 2):
            for extra in range(min(len(unset), 2) + 1):
                names = self._required + unset[:extra]
                for tensor in samples.TENSORS:
                    choices = [
                        self._choices(name, tensor, width, is_first=name == names[0]) for name in names
                    ]
                    for values in itertools.islice(itertools.product(*choices), (1, 8, 24)[width]):
                        yield dict(zip(names, _distinct(values), strict=True))

    def _choices(self, name: str, tensor: Floats, width: int, *, is_first: bool) -> list[Any]:
        if named := self._named(name):
            return named
        return [tensor] if width == 0 or (is_first and width == 1) else [*samples.others(name), tensor]

    def row(self, arguments: dict[str, Any]) -> Row:
        effects, result = self._effects(arguments), kind_of(outputs(self.call, arguments))
        variants = {}
        if result is Result.DISCRETE and self.works(as_floats := {**arguments, "dtype": tf.float32}):
            variants["dtype", "<float>"] = _differences(effects, self._effects(as_floats))
        for name, value in self._options(effects):
            if self.works(changed := {**arguments, name: value}):
                variants[name, str(value).lower()] = _differences(effects, self._effects(changed))
        variants = {condition: changes for condition, changes in variants.items() if changes}
        return Row(result, effects, variants)

    def _options(self, effects: Effects) -> Iterator[tuple[str, Any]]:
        for name, default in self.defaults.items():
            plain = name.removeprefix(OWN)
            if isinstance(default, bool) and not _SETTINGS.fullmatch(plain):
                yield name, not default
            yield from ((name, word) for word in samples.OPTIONS.get(plain, "").split())

    def _effects(self, arguments: dict[str, Any]) -> Effects:
        effects = {name: self.effect_of(name, arguments) for name in self.defaults}
        if Effect.PASSES not in effects.values():
            return effects
        # Zeros beside a gradient may be those of a bound that did not bind.
        return {name: Effect.UNMEASURED if seen is Effect.ZEROS else seen for name, seen in effects.items()}

    def effect_of(self, name: str, arguments: dict[str, Any]) -> Effect:
        """The best that any way of giving this parameter shows."""
        seen = set()
        for each in self._with_floats(name, arguments):
            with contextlib.suppress(RefusedError):
                seen.add(effect(self.call, each, name))
            if Effect.PASSES in seen or (seen and name in arguments):
                break
        return next((best for best in _BEST_FIRST if best in seen), Effect.UNMEASURED)

    def _with_floats(self, name: str, arguments: dict[str, Any]) -> Iterator[dict[str, Any]]:
        if isinstance(arguments.get(name), Floats):
            yield arguments
        elif name in self._numeric and name not in arguments:
            given = [value for value in arguments.values() if isinstance(value, Floats)]
            named = [value for value in self._named(name) if isinstance(value, Floats)]
            values = named or [samples.SCALAR, samples.VECTOR, *(given[:1] or [samples.MATRIX])]
            yield from ({**arguments, name: value} for value in values)
            for rival in set(arguments) & set(self._numeric):  # as `probs` is given in place of `logits`
                rest = {other: value for other, value in arguments.items() if other != rival}
                yield {**rest, name: arguments[rival] if isinstance(arguments[rival], Floats) else values[0]}

    def forms(self, row: Row, arguments: dict[str, Any], name: str) -> dict[tuple[str, str], Effects]:
        """Where it matters whether the argument is a tensor, a variable, a list of tensors or complex."""
        sample = arguments[name]
        remade = {
            "<variable>": sample,
            "<list>": sample._replace(make=tf.unstack),
            "<complex>": sample._replace(make=samples.as_complex),
        }
        found = {}
        for form, value in remade.items() if sample.make is Floats._field_defaults["make"] else ():
            if (form != "<complex>" or row.effects[name] is Effect.ZEROS) and value.numbers.ndim:
                with contextlib.suppress(RefusedError):
                    seen = effect(
                        self.call, {**arguments, name: value}, name, as_variable=form == "<variable>"
                    )
                    found[name, form] = _differences(row.effects, {name: seen})
        return {condition: changes for condition, changes in found.items() if changes}


def _distinct(values: tuple[Any, ...]) -> Iterator[Any]:
    """A difference of equal arguments would hide the gradients of the others."""
    for index, value in enumerate(values):
        is_repeated = isinstance(value, Floats) and any(value is other for other in values[:index])
        yield value._replace(numbers=np.float32(value.numbers ** (1 + index / 7))) if is_repeated else value


def _differences(usual: Effects, other: Effects) -> Effects:
    sure = (Effect.PASSES, Effect.NONE, Effect.ZEROS)
    return {name: seen for name, seen in other.items() if seen in sure and seen is not usual[name]}

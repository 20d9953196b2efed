"""The distributions that are given either logits or probabilities."""

from __future__ import annotations

from functools import partial

from tapewright.frameworks.torch.library.distributions import Distribution
from tapewright.graph.facts.logits import Intake, Taker
from tapewright.interpret import shapes
from tapewright.interpret.classes import Class
from tapewright.interpret.core import Arguments, Data, Machine, Value
from tapewright.interpret.intakes import note_intake
from tapewright.interpret.symbols import BASES, Symbol, registers
from tapewright.interpret.values import is_none


class _OfChances(Distribution):
    @property
    def _given(self) -> tuple[Value | None, bool]:
        """Its parameter, and whether that is named as logits."""
        logits = self.options.get(1, "logits")
        return (self.options.get(0, "probs"), False) if is_none(logits) else (logits, True)

    def _initialize(self, m: Machine, args: Arguments) -> Value:
        result = super()._initialize(m, args)
        given, is_logits = self._given
        intake = partial(Intake, taker=Taker.DISTRIBUTION, wants_logits=is_logits, place=m.place)
        note_intake(m, given, None, partial(intake, normalises=self.base == "Categorical"))
        return result

    def compute(self, name: str, m: Machine, args: Arguments) -> Value:
        result, shape = super().compute(name, m, args), shapes.of(self._given[0])
        is_one_for_each = name == "log_prob" or (name in ("sample", "entropy") and not args.everything)
        if self.base == "Categorical" and isinstance(result, Data) and shape and is_one_for_each:
            result.shape = shapes.broadcast([shape[:-1], *map(shapes.of, args.everything)])
        return result


@registers(BASES, "Categorical categorical.Categorical Bernoulli bernoulli.Bernoulli", "torch.distributions.")
def _of_chances(m: Machine, dotted: str, cls: Class | None) -> Value | None:
    base = Symbol(dotted).last
    return _OfChances(m, cls, base) if base in ("Categorical", "Bernoulli") else None

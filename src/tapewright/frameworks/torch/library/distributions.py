"""`torch.distributions`: a draw passes a gradient only if it is reparameterised."""

from __future__ import annotations

from functools import partial

from tapewright.frameworks.torch.library import operations, table
from tapewright.graph import Op
from tapewright.interpret import shapes
from tapewright.interpret.classes import Class, Instance
from tapewright.interpret.core import NONE, Arguments, Data, Machine, Value
from tapewright.interpret.symbols import BASES, FUNCTIONS, Symbol, registers
from tapewright.interpret.values import Builtin

_OF_A_LOCATION = ("Normal", "Laplace", "Cauchy", "Gumbel", "MultivariateNormal")
"""Their first parameter moves them, and the rest spread them."""
_SPREADS = ("entropy", "scale", "stddev", "variance")
_STATISTICS = (*_SPREADS, "loc", "mean", "mode", "probs", "logits", "concentration", "rate")


class Distribution(Instance):
    def __init__(self, m: Machine, cls: Class | None, base: str) -> None:
        super().__init__(m, cls)
        self.base, self.place, self.options = base, m.place, Arguments()

    def inherited(self, m: Machine, name: str) -> Value:
        if name == "__init__":
            return Builtin(self._initialize)
        if name == "base_dist":
            return self.options.first
        if name in ("sample", "rsample", "log_prob", "entropy", "cdf", "icdf"):
            return Builtin(partial(self.compute, name))
        if name == "expand":
            return Builtin(lambda m, args: self)
        return self.compute(name, m, Arguments()) if name in _STATISTICS else super().inherited(m, name)

    def _initialize(self, m: Machine, args: Arguments) -> Value:
        self.options = args
        return NONE

    def compute(self, name: str, m: Machine, args: Arguments) -> Value:
        inner, effect = self.options.first, table.rows()[f"distributions.{self.base}"].effects
        if self.base == "Independent":
            found = inner.get(m, name)
            found = found.call(m, args) if isinstance(found, Builtin) else found
            return m.operation([found], Op.SUM) if name in ("log_prob", "entropy") else found
        given, objects = m.leaves(self._parameters(name))
        given += (each for other in objects for each in _tensors_of(m, other))
        if name == "sample" or (name == "mode" and effect == table.NOTHING):
            result = m.operation(given, Op.SAMPLE if name == "sample" else Op.ARGMAX, "no-gradient-op")
        elif name == "log_prob":
            result = m.operation([*given, args.first], Op.LOG)
        else:
            result = m.operation([*given, *args.everything * name.endswith("cdf")])
        if not result.cut and (objects or (name == "rsample" and effect != table.PASSES)):
            result.doubt = "belongs to a distribution whose parts are not followed"
        if self.base in ("Normal", "Bernoulli") and (name == "log_prob" or not args.everything):
            result.shape = shapes.broadcast(map(shapes.of, [*self.options.everything, *args.everything]))
        result.called = f"{self.base}.{name}", Arguments(args.positional, self._named())
        for watch in operations.WATCHERS:
            watch(m, result)
        return result

    def _named(self) -> dict[str, Value]:
        names = ("loc", "scale") if self.base in _OF_A_LOCATION else ("probs",)
        return dict(zip(names, self.options.positional, strict=False)) | self.options.keywords

    def _parameters(self, name: str) -> list[Value]:
        location, everything = self.options.get(0, "loc"), self.options.everything
        if self.base not in _OF_A_LOCATION or location is None:
            return everything
        if name == "loc" or (name in ("mean", "mode") and self.base != "Gumbel"):
            return [location]
        return [each for each in everything if name not in _SPREADS or each is not location] or everything


def _tensors_of(m: Machine, value: Value, depth: int = 4) -> list[Data]:
    """Those that a distribution or a transform was made from."""
    if not isinstance(value, Distribution) or not depth:
        return [m.unknown(value)]
    given, objects = m.leaves(value.options.everything)
    return [*given, *(each for other in objects for each in _tensors_of(m, other, depth - 1))]


@registers(BASES, "torch.distributions")
def _distribution(m: Machine, dotted: str, cls: Class | None) -> Instance | None:
    base = Symbol(dotted).last
    is_known = f"distributions.{base}" in table.rows() and base not in ("Distribution", "ExponentialFamily")
    return Distribution(m, cls, base) if is_known else None


@registers(FUNCTIONS, "torch.distributions.kl_divergence")
def _divergence(m: Machine, args: Arguments) -> Value:
    return m.operation([each for side in args.everything for each in _tensors_of(m, side)])

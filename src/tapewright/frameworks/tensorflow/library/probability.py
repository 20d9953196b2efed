"""TensorFlow Probability: distributions, bijectors, and the layers that make them."""

from __future__ import annotations

from collections.abc import Iterable

from tapewright.frameworks.tensorflow.library import effects, logits, table
from tapewright.frameworks.tensorflow.library.layers import Layer
from tapewright.frameworks.tensorflow.library.table import OWN, Effect, Result, Row
from tapewright.frameworks.tensorflow.library.variables import Variable
from tapewright.frameworks.tensorflow.library.weights import Module
from tapewright.graph import Op
from tapewright.interpret.classes import Class, Instance
from tapewright.interpret.containers import Sequence, map_structure
from tapewright.interpret.core import NONE, Arguments, Data, Machine, Value
from tapewright.interpret.nodes import Kind
from tapewright.interpret.symbols import BASES, FUNCTIONS, Symbol, registers
from tapewright.interpret.values import TRUE, Builtin, Choice, is_none

_OPS = {"log_prob": Op.LOG, "log_cdf": Op.LOG}
_DISCRETE_OPS = {"sample": Op.SAMPLE, "mode": Op.ARGMAX}
_SHAPES = ("batch_shape", "event_shape", "dtype", "name", "reparameterization_type")
_MADE_BY_LAYER = {
    "IndependentBernoulli": "Bernoulli",
    "IndependentLogistic": "Logistic",
    "IndependentNormal": "Normal",
    "IndependentPoisson": "Poisson",
    "MultivariateNormalTriL": "MultivariateNormalTriL",
    "OneHotCategorical": "OneHotCategorical",
    "MixtureLogistic": "Logistic",
    "MixtureNormal": "Normal",
}


class Measured(Module):
    """An object that keeps its arguments, and computes with them only when a method is called."""

    usual_method: str
    """One that depends on every parameter."""

    def __init__(self, m: Machine, cls: Class | None, base: str, row: Row) -> None:
        super().__init__(m, cls)
        self._base, self._row = base, row
        self._given: effects.Given = []

    def inherited(self, m: Machine, name: str) -> Value:
        if name == "__init__":
            return Builtin(self._initialize)
        if self.overrides(m, f"_{name}"):
            return self.method(m, f"_{name}")
        if name in _SHAPES:
            return m.plain()
        if name in ("batch_shape_tensor", "event_shape_tensor"):
            return Builtin(lambda m, args: m.operation([]))
        if row := table.find(f"{self._base}.{name}"):
            return Builtin(lambda m, args: self._compute(m, name, row, args))
        if name.endswith(("variables", "weights")):
            return super().inherited(m, name)
        return m.unknown(*(value for _, value in self._given))

    def _initialize(self, m: Machine, args: Arguments) -> Value:
        for name, value in effects.bind(self._row, args):
            m.write(self, name, value)
            logits.note_distribution(m, self._base, name, value)
            is_used_at_once = self._row.effects.get(name) is Effect.PASSES
            self._given.append((name, m.operation([value]) if is_used_at_once else value))
        return NONE

    def _compute(self, m: Machine, method: str, row: Row, args: Arguments) -> Data:
        own = [(name if name == effects.SPREAD else OWN + name, value) for name, value in self._given]
        given = effects.bind(row, args)
        if any(each.learned for each in m.leaves(value for _, value in own)[0]):
            given = [(name, m.role(Op.LABEL, value) if name == "value" else value) for name, value in given]
        found = [_opened(m, *pair, method, args) for pair in effects.effects_of(row, [*own, *given])]
        is_smooth = (
            any(effect is Effect.PASSES for effect, _ in found) or Effect.NONE not in row.effects.values()
        )
        op = (_OPS if is_smooth and row.result is not Result.DISCRETE else _DISCRETE_OPS).get(
            method, Op.OTHER
        )
        return effects.operation(m, found, op, row.result)

    def summary(self, m: Machine) -> Value:
        """A value that is computed from all the parameters."""
        return self.method(m, self.usual_method).call(m, Arguments([m.operation([])]))


def _opened(m: Machine, effect: Effect, value: Value, method: str, args: Arguments) -> tuple[Effect, Value]:
    """A distribution or a bijector inside another takes part through its own methods."""
    if effect is Effect.DELEGATES:
        return Effect.PASSES, value.get(m, method).call(m, args)
    return effect, map_structure(value, lambda part: _summary(m, part))


def _summary(m: Machine, value: Value) -> Value:
    if isinstance(value, Choice):
        return value.each(m, lambda option: _summary(m, option))
    if isinstance(value, Coerced):
        return _summary(m, value.distribution)
    return value.summary(m) if isinstance(value, Measured) else value


class Distribution(Measured):
    usual_method = "log_prob"

    def inherited(self, m: Machine, name: str) -> Value:
        if name in ("kl_divergence", "cross_entropy"):
            return Builtin(lambda m, args: _divergence(m, args.after(self)))
        return super().inherited(m, name)


@registers(FUNCTIONS, "kl_divergence kullback_leibler.kl_divergence", "tfp.distributions.")
def _divergence(m: Machine, args: Arguments) -> Value:
    sides = [args.get(0, "distribution_a") or args.first, args.get(1, "distribution_b", "other") or NONE]
    summaries = (m.unknown(side) if isinstance(side, Data) else _summary(m, side) for side in sides)
    return m.operation(summaries)


class Bijector(Measured):
    usual_method = "forward"

    def inherited(self, m: Machine, name: str) -> Value:
        return Builtin(self._apply) if name == "__call__" else super().inherited(m, name)

    def _apply(self, m: Machine, args: Arguments) -> Value:
        if isinstance(args.first, Distribution):
            return Symbol("tfp.distributions.TransformedDistribution").call(m, Arguments([args.first, self]))
        if isinstance(args.first, Bijector):
            return Symbol("tfp.bijectors.Chain").call(m, Arguments([Sequence([self, args.first])]))
        return self.method(m, "forward").call(m, args)


@registers(BASES, "tfp.distributions tfp.bijectors")
def _measured(m: Machine, dotted: str, cls: Class | None) -> Instance | None:
    _, family, *_, name = dotted.split(".")  # a class is also known under the module that defines it
    base = f"tfp.{family}.{name}"
    row = table.find(base)
    return row and (Distribution if family == "distributions" else Bijector)(m, cls, base, row)


class TransformedVariable(Variable):
    """It stands for the variable that it holds, from which it is computed at each use."""

    tracked_by_keras = False

    def get(self, m: Machine, name: str) -> Value:
        if name in ("trainable_variables", "variables"):
            return Sequence([self])
        return self if name == "pretransformed_input" else super().get(m, name)


@registers(FUNCTIONS, "tfp.util.TransformedVariable")
def _transformed_variable(m: Machine, args: Arguments) -> Value:
    made = TransformedVariable(m, Kind.VARIABLE, Op.VARIABLE)
    made.trainable = (args.get(None, "trainable") or TRUE).truth()
    made.learned = made.trainable is not False
    return made


@registers(FUNCTIONS, "tfp.util.DeferredTensor")
def _deferred(m: Machine, args: Arguments) -> Value:
    """It is computed at each use, under whichever tape is open then. So it stands for its input."""
    source, transform = args.get(0, "pretransformed_input"), args.get(1, "transform_fn")
    if isinstance(source, Data) and transform:
        result = transform.call(m, Arguments([source]))
        is_plain = isinstance(result, Data) and not (result.cut or result.doubt or result.op is Op.UNKNOWN)
        if is_plain and isinstance(result, Data) and [n for n in result.edges if n.learned] == [source]:
            return m.alias(source)
    return m.unknown(*args.everything)


class Coerced(Value):
    """What a layer gives: a distribution, which is taken for one of its samples where a tensor is needed."""

    def __init__(self, distribution: Value, tensor: Value) -> None:
        super().__init__()
        self.distribution, self._tensor = distribution, tensor

    def get(self, m: Machine, name: str) -> Value:
        return (self._tensor if name in ("numpy", "shape") else self.distribution).get(m, name)

    def item(self, m: Machine, key: Value) -> Value:
        return m.unknown(self._tensor)

    def contents(self) -> Iterable[Value]:
        return (self._tensor,)


class DistributionLayer(Layer):
    def initialize(self, m: Machine, args: Arguments) -> Value:
        self.options = args
        return NONE

    def forward(self, m: Machine, args: Arguments) -> Value:
        if self.base == "DistributionLambda":
            make = self.options.get(0, "make_distribution_fn") or m.foreign()
            distribution = make.call(m, Arguments([args.first]))
        else:
            part = m.operation([args.first], Op.INDEX)
            takes_two = _MADE_BY_LAYER[self.base] not in ("Bernoulli", "Poisson", "OneHotCategorical")
            maker = Symbol(f"tfp.distributions.{_MADE_BY_LAYER[self.base]}")
            distribution = maker.call(m, Arguments([part] * (1 + takes_two)))
        return Coerced(distribution, self._as_tensor(m, distribution))

    def _as_tensor(self, m: Machine, distribution: Value) -> Value:
        convert = self.options.get(1 + self.base.startswith("Mixture"), "convert_to_tensor_fn")
        if convert is None or is_none(convert):
            return distribution.get(m, "sample").call(m, Arguments())
        if isinstance(convert, Symbol):  # such as `tfd.Distribution.mean`
            return distribution.get(m, convert.last).call(m, Arguments())
        return convert.call(m, Arguments([distribution]))


class VariationalLayer(Layer):
    """Its weights are drawn from a posterior, whose divergence from the prior is among its `losses`."""

    def initialize(self, m: Machine, args: Arguments) -> Value:
        super().initialize(m, args)
        assert self.kernel
        self.kernel.trainable = self.kernel.learned = True
        self.kernel.regularizers = [TRUE]
        return NONE


@registers(BASES, "tfp.layers")
def _layer(m: Machine, dotted: str, cls: Class | None) -> Instance | None:
    name = Symbol(dotted).last
    if name == "DistributionLambda" or name in _MADE_BY_LAYER:
        return DistributionLayer(m, cls, name)
    return VariationalLayer(m, cls, name) if name.endswith(("Flipout", "Reparameterization")) else None

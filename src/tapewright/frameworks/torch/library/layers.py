"""PyTorch's own layers and losses, and the models that other libraries make."""

from __future__ import annotations

import re

from tapewright.frameworks.torch.library import containers, operations, table
from tapewright.frameworks.torch.library.idiom import METHODS
from tapewright.frameworks.torch.library.modules import Module
from tapewright.frameworks.torch.library.tensors import Leaf
from tapewright.graph import LayerUse, Op, Shape
from tapewright.interpret import shapes
from tapewright.interpret.classes import Class, Instance
from tapewright.interpret.containers import Sequence
from tapewright.interpret.core import NONE, Arguments, Const, Data, Items, Machine, Value
from tapewright.interpret.symbols import BASES, FAMILIES, FUNCTIONS, Symbol, registers
from tapewright.interpret.values import FALSE, TRUE

_FUNCTIONS = {
    "BCELoss": "binary_cross_entropy",
    "BCEWithLogitsLoss": "binary_cross_entropy_with_logits",
    "CrossEntropyLoss": "cross_entropy",
    "KLDivLoss": "kl_div",
}
"""The others differ from their function only in case and underscores."""
_OPTIONS = {"Softmax": ("dim",), "LogSoftmax": ("dim",), "Flatten": ("start_dim", "end_dim")}
_SETTINGS = re.compile(
    r"(in|out|num)_\w+|\w+_(size|dim|shape)|stride|padding|dilation|groups|eps|p|running_\w+"
)


class Layer(Module):
    def __init__(self, m: Machine, cls: Class | None, base: str) -> None:
        super().__init__(m, cls, base)
        self.options = Arguments()

    def initialize(self, m: Machine, args: Arguments) -> Value:
        self.options, row = args, table.rows().get(f"nn.{self.base}")
        names = row.effects.split() if row else ["weights"]
        if "InstanceNorm" in self.base and args.get(3, "affine"):
            names = ["weight", "bias"]
        for name in names:
            truths = {(option or TRUE).truth() for option in self._switches(name)}
            leaf = Leaf(m)
            leaf.is_parameter, leaf.may_be_absent = True, bool(args.spread) or None in truths
            leaf.name, leaf.layer = name, LayerUse(self.base, self.place, replayed=True)
            leaf.shape = self._shape_of(name)
            m.write(self, name, NONE if False in truths else leaf)
        return NONE

    def _shape_of(self, parameter: str) -> Shape:
        """Of a linear layer's or a convolution's, without the size of its kernel."""
        if not self.base.startswith(("Linear", "Conv")):
            return None
        inputs = shapes.size(self.options.get(0, "in_features", "in_channels"))
        outputs = shapes.size(self.options.get(1, "out_features", "out_channels"))
        if parameter == "bias":
            return (outputs,)
        sizes = (inputs, outputs) if "Transpose" in self.base else (outputs, inputs)
        return sizes if self.base == "Linear" else (*sizes, *[None] * int(self.base[-2]))

    def _switches(self, parameter: str) -> list[Value | None]:
        """The options by which it may lack this parameter."""
        options = self.options
        affine = options.get(3 if "BatchNorm" in self.base else None, "affine", "elementwise_affine")
        position = {"Linear": 2, "LazyLinear": 1}.get(self.base, 7 if "Conv" in self.base else None)
        return [affine, options.get(position, "bias") if parameter == "bias" else None]

    def inherited(self, m: Machine, name: str) -> Value:
        if _SETTINGS.fullmatch(name):
            return m.plain()
        if "weights" in self.state and re.search("weight|bias|layers|proj|linear|norm", name):
            self.expose(m)  # a part of the whole that one leaf stands for
            return m.unknown(self.state["weights"])
        return super().inherited(m, name)

    def forward(self, m: Machine, args: Arguments) -> Value:
        use = LayerUse(self.name or self.base, self.place, replayed=m.context.layer is not None)
        weights = [self.state[name] for name in ("weight", "bias", "weights") if name in self.state]
        with m.within(m.context._replace(layer=use)):
            if self.base == "Identity":
                return args.first
            return self._weighted(m, args, weights) if weights else self._plain(m, args)

    def _plain(self, m: Machine, args: Arguments) -> Value:
        name = _FUNCTIONS.get(self.base) or _function_named(self.base)
        keywords = dict(zip(_OPTIONS.get(self.base, ()), self.options.positional, strict=False))
        keywords |= self.options.keywords
        if self.base == "Flatten":
            name, keywords = "flatten", {"start_dim": Const(1)} | keywords
        elif name is None:
            return m.operation(args.everything)
        row = table.rows().get(f"nn.functional.{name}") or table.rows().get(name)
        return operations.operate(
            m, name, Arguments(args.positional, keywords | args.keywords, args.spread), row
        )

    def _weighted(self, m: Machine, args: Arguments, weights: list[Value]) -> Value:
        base, given = self.base, args.first
        if "Embedding" in base:
            result = m.operation([*weights, m.role(Op.KEY, Sequence(args.everything))], Op.INDEX)
        else:
            is_product = "Norm" not in base and base != "PReLU"
            result = m.operation([*args.everything, *weights], Op.MATMUL if is_product else Op.OTHER)
        result.called = base, args
        if base in ("Linear", "LazyLinear"):
            result.function, shape = "linear", shapes.of(given)
            result.units = shapes.size(self.options.get(int(base == "Linear"), "out_features"))
            result.shape = (*shape[:-1], shapes.size(Const(result.units))) if shape else None
        elif "Norm" in base and isinstance(given, Data):
            result.shape, result.units = shapes.of(given), given.units
        for watch in operations.WATCHERS:
            watch(m, result)
        if base == "LSTM":
            return Sequence([result, Sequence([m.alias(result), m.alias(result)])])
        is_pair = base in ("GRU", "RNN", "LSTMCell", "MultiheadAttention", "AdaptiveLogSoftmaxWithLoss")
        return Sequence([result, m.alias(result)]) if is_pair else result


def _function_named(base: str) -> str | None:
    wanted = base.lower()
    names = (name.rpartition(".")[2] for name in table.rows() if name.startswith("nn.functional."))
    return next((name for name in names if name.replace("_", "") == wanted), None)


@registers(BASES, "torch.nn")
def _module(m: Machine, dotted: str, cls: Class | None) -> Instance | None:
    base = dotted.removeprefix("torch.nn.")
    if base in containers.CLASSES:
        return containers.CLASSES[base](m, cls, base)
    if base != "Module" and (f"nn.{base}" in table.rows() or base.startswith("Transformer")):
        return Layer(m, cls, base)
    return module_of(m, cls, base) if cls or base == "Module" else None


def module_of(m: Machine, cls: Class | None, base: str) -> Module:
    module = Module(m, cls, base)
    others = [each for each in (cls.lineage if cls else ()) if not isinstance(each, Class)]
    known = ("torch.nn.Module", "abc.ABC", "builtins.object")
    module.is_complete = all(isinstance(each, Symbol) and each.dotted in known for each in others)
    return module


@registers(FUNCTIONS, "torch.nn.Embedding.from_pretrained")
def _pretrained_embedding(m: Machine, args: Arguments) -> Value:
    layer, is_frozen = Layer(m, None, "Embedding"), (args.get(1, "freeze") or TRUE).truth()
    layer.initialize(m, Arguments())
    wanted = m.plain() if is_frozen is None else FALSE if is_frozen else TRUE
    return layer.get(m, "requires_grad_").call(m, Arguments([wanted]))


@registers(FAMILIES, "torchvision.models timm.create_model torch.hub.load torch.load")
def _unseen_model(m: Machine, dotted: str, args: Arguments) -> Value:
    result = m.foreign()
    result.model = result.learned = dotted != "torch.load" and "eights" not in dotted
    return result


@registers(METHODS, "parameters")
def _unknown_parameters(m: Machine, network: Data, args: Arguments) -> Value:
    network.model = network.learned = True
    return Sequence(Items([network], exact=False))


@registers(METHODS, "named_parameters")
def _unknown_named_parameters(m: Machine, network: Data, args: Arguments) -> Value:
    _unknown_parameters(m, network, args)
    return Sequence(Items([Sequence([m.plain(), network])], exact=False))


@registers(METHODS, "train eval")
def _unknown_mode(m: Machine, network: Data, args: Arguments) -> Value | None:
    return network if all(isinstance(each, Const) for each in args.everything) else None


@registers(METHODS, "forward __call__")
def _unknown_forward(m: Machine, network: Data, args: Arguments) -> Value:
    return network.call(m, args)

"""The methods, attributes and names of a program written for PyTorch. The other modules fill the tables."""

from __future__ import annotations

from collections.abc import Callable

from tapewright.frameworks.torch import calls
from tapewright.frameworks.torch.library import tensors
from tapewright.interpret.core import Arguments, Data, Idiom, Machine, Value
from tapewright.interpret.nodes import Kind
from tapewright.interpret.symbols import PLAIN_DECORATORS, SPELLINGS
from tapewright.source.document import Document

SETTERS: dict[str, Callable[[Machine, Data, Value], object]] = {}
"""What assigning to an attribute of a tensor does."""
OTHER_METHODS: list[Callable[[Machine, Data, str, Arguments], Value | None]] = []
"""For the methods that have no handler of their own."""


class _PyTorch(Idiom):
    package = calls.NAME
    takes_prediction_first = True

    def claim(self, document: Document) -> int:
        if "backward" not in document.text and not any(name in document.text for name in calls.PACKAGES):
            return 0
        if calls.gradient_calls(document):
            return 3
        return int(not calls.imported_packages(document).isdisjoint((*calls.PACKAGES, "transformers")))

    def call_method(self, m: Machine, owner: Data, name: str, args: Arguments) -> Value | None:
        if owner.kind is Kind.HOST and name != "backward":
            return None
        if name in self.methods:
            return self.methods[name](m, owner.current, args)
        return next(filter(None, (method(m, owner.current, name, args) for method in OTHER_METHODS)), None)

    def set_attribute(self, m: Machine, owner: Data, name: str, value: Value) -> bool:
        if is_handled := name in SETTERS and (name != "data" or tensors.is_tensor(owner)):
            SETTERS[name](m, owner, value)
        else:
            _attach(m, owner, value)
        return is_handled

    def set_item(self, m: Machine, owner: Data, key: Value, value: Value) -> bool:
        if is_handled := owner.kind is not Kind.UNKNOWN:
            tensors.write_part(m, owner, key, value)
        else:
            is_handled = _attach(m, owner, value)
        return is_handled

    def augmented(self, m: Machine, owner: Data, result: Value) -> Value:
        return owner if tensors.ignores_writes(m, owner) else result

    def leaving(self, value: Value) -> Value:
        return tensors.before_its_stop(value) if isinstance(value, Data) else value


def _attach(m: Machine, owner: Data, part: Value) -> bool:
    """A model that is not in view may use a layer that is put into it, however deep."""
    is_module = part.holds_weights
    if owner.kind is not Kind.UNKNOWN or not (is_module or isinstance(part, tensors.Leaf)):
        return False
    weights = part.get(m, "parameters").call(m, Arguments()) if is_module else part
    holder: Data | None = owner
    while holder:
        holder.store(m, m.unknown(weights))
        holder = holder.owner or holder.whole
    return True


IDIOM = _PyTorch()
METHODS, ATTRIBUTES = IDIOM.methods, IDIOM.attributes
IDIOM.weight_lists.add("parameters")
IDIOM.undeclared.update(torch="torch", nn="torch.nn", F="torch.nn.functional", optim="torch.optim")
IDIOM.undeclared.update(Variable="torch.autograd.Variable", DataLoader="torch.utils.data.DataLoader")
IDIOM.undeclared.update({name: f"torch.distributions.{name}" for name in ("Categorical", "Normal")})

_SAME = {
    "torch": "torch.functional",
    "torch.nn": "torch.nn.parameter torch.nn.modules torch.nn.module torch.nn.container torch.nn.loss",
    "torch.nn.Module": "torch.jit.ScriptModule",
    "torch.autograd": "torch.autograd.function torch.autograd.grad_mode torch.autograd.variable",
    "torch.amp": "torch.cuda.amp torch.cpu.amp",
    "torch.amp.autocast": "torch.autocast",
    "torch.amp.GradScaler": "torch.GradScaler",
    "torch.func": "functorch",
    "torch.func.vmap": "torch.vmap",
    "torch.utils.data": "torch.utils.data.dataloader",
    "torch.distributions.kl_divergence": "torch.distributions.kl.kl_divergence",
    "lightning": "pytorch_lightning lightning.pytorch lightning.fabric lightning_fabric",
}
SPELLINGS.update({other: name for name, others in _SAME.items() for other in others.split()})
PLAIN_DECORATORS.extend(["torch.jit.", "torch.compiler.", "torch.amp.custom_", "torch.fx."])

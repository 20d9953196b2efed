"""The weights that a module makes and keeps, and that its `parameters()` does not give."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tapewright.frameworks.torch import hiding
from tapewright.frameworks.torch.library import tensors
from tapewright.frameworks.torch.library.modules import Module
from tapewright.frameworks.torch.library.tensors import Leaf
from tapewright.graph import Node, Op
from tapewright.graph.facts.layers import Untracked
from tapewright.interpret.containers import Mapping, Sequence
from tapewright.interpret.core import Data, Value
from tapewright.interpret.nodes import Kind
from tapewright.interpret.values import Choice
from tapewright.source import changes
from tapewright.source.places import callee_name

_DEEPEST_SEARCHED = 3


class Found(NamedTuple):
    attribute: str
    how: hiding.Hiding


def search(called: list[Module]) -> dict[Leaf, Found]:
    models = [dict.fromkeys(part.value for part in module.parts()) for module in called]
    return {
        leaf: Found(name, how)
        for module in {part: None for model in models for part in model}
        if isinstance(module, Module) and module.cls and module.is_complete
        for name, kept in module.state.items()
        if isinstance(name, str) and name.isidentifier()
        for leaf, how in _inside(kept)
        if _is_own(leaf, module) and not any(leaf in model and module in model for model in models)
    }


def untracked(unheld: dict[Leaf, Node], found: dict[Leaf, Found]) -> Iterator[Untracked]:
    for leaf, node in unheld.items():
        if leaf in found:
            yield hiding.untracked(node, leaf.place, *found[leaf], is_plain=True)


def _is_own(leaf: Leaf, module: Module) -> bool:
    """It was made while the module was, by functions that load nothing."""
    stack = leaf.place.stack
    if leaf.serial < module.serial or module.place not in stack[:-1]:
        return False
    inside = stack[stack.index(module.place) + 1 :]
    copies = changes.weight_copies({place.document for place in inside})
    loading = {copy.scope for copy in copies if callee_name(copy.node) != "deepcopy"}
    return loading.isdisjoint(place.scope for place in inside)


def _inside(kept: Value) -> Iterator[tuple[Leaf, hiding.Hiding]]:
    if isinstance(kept, Data) and kept.kind is Kind.TENSOR and kept.op is not Op.CHOICE:
        for leaf in tensors.followed_from([kept]):
            if isinstance(leaf, Leaf) and leaf.is_parameter and leaf.place.scope is kept.place.scope:
                yield leaf, hiding.COMPUTED
    for item in _items(kept, _DEEPEST_SEARCHED):
        is_layer = isinstance(item, Module)
        how = hiding.in_container(is_dict=isinstance(kept, Mapping), of_layers=is_layer)
        values = [part.value for part in item.parts()] if isinstance(item, Module) else [item]
        yield from ((each, how) for each in values if isinstance(each, Leaf) and each.is_parameter)


def _items(kept: Value, depth: int) -> Iterator[Value]:
    if depth and isinstance(kept, Sequence | Mapping):
        for entry in kept.contents() or ():
            for item in entry.options if isinstance(entry, Choice) else [entry]:
                yield item
                yield from _items(item, depth - 1)

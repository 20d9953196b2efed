"""Find the attribute in which a module keeps a weight that `parameters()` does not give."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from tapewright.frameworks.torch import hiding
from tapewright.frameworks.torch.recording import passes
from tapewright.frameworks.torch.recording.modules import Names, own_parameters
from tapewright.frameworks.torch.recording.recorder import Recorder
from tapewright.frameworks.torch.recording.tags import Leaf
from tapewright.graph.facts.layers import Untracked
from tapewright.record.events import Requested
from tapewright.record.positions import Stack
from tapewright.record.values import Value
from tapewright.record.witnesses import View, Witness

_LONGEST_SEARCHED = 1_000
_DEEPEST_SEARCHED = 3


class _Found(NamedTuple):
    attribute: str
    how: hiding.Hiding
    is_own: bool
    """The module made it while it was being built."""


class Hidden(Witness):
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._names = recorder, recorder.dispatcher.witness(Names)
        self._found: weakref.WeakKeyDictionary[Leaf, _Found] = weakref.WeakKeyDictionary()
        self._stock = frozenset(vars(nn.Module()))
        self._takes_gradients_of_inputs = False
        self._refused: tuple[Stack, list[Leaf]] | None = None
        recorder.wrap(torch.optim.Optimizer, "__init__", self._making_an_optimizer)

    def search(self, leaves: list[Leaf], roots: set[int]) -> None:
        """In the models with these ids, and in those that seem to have no weights."""
        wanted, root_of = set(leaves).difference(self._found), self._names.root_of
        for module in list(self._names.modules.values()) if wanted else ():
            root = module if (outer := root_of(module)) is None else outer
            found = [pair for pair in self._kept_by(module) if pair[0] in wanted]
            if found and (id(root) in roots or not own_parameters(root)):
                listed = set(map(self._recorder.tags.get, own_parameters(root)))
                self._found.update(pair for pair in found if pair[0] not in listed)

    def untracked(self, leaves: list[Leaf], view: View) -> Iterator[Untracked]:
        for leaf in leaves:
            found = self._found.get(leaf)
            is_tensor = found is not None and not leaf.is_weight
            # A plain tensor may be the points at which a derivative is taken.
            if found is None or (is_tensor and self._takes_gradients_of_inputs):
                continue
            # What is made elsewhere and then loaded is hidden on purpose, as a teacher is.
            is_loaded = leaf.content is None or not leaf.content.initial
            if is_tensor or found.is_own or not is_loaded:
                is_plain = found.is_own and not is_tensor and not is_loaded
                made = view.place(leaf.stack)
                for node in view.nodes(leaf):
                    yield hiding.untracked(node, made, found.attribute, found.how, is_plain=is_plain)

    def may_be_a_weight(self, plain: Leaf) -> bool:
        """For a plain tensor of which `untracked` says nothing."""
        return not self._takes_gradients_of_inputs and plain not in self._found

    def facts(self, view: View) -> Iterator[Untracked]:
        event = view.event
        if any(not getattr(each.node, "is_weight", False) for each in event.sources):
            self._takes_gradients_of_inputs = True
        if self._refused and self._refused[0] is event.stack:
            for leaf in self._refused[1]:
                found, node = self._found[leaf], view.nodes(leaf)[0]
                yield hiding.untracked(
                    node, view.place(leaf.stack), found.attribute, found.how, is_plain=True
                )

    def _making_an_optimizer(self, original: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        try:
            original(*args, **kwargs)
        except ValueError as error:
            if "empty parameter list" in str(error):
                self._recorder.quietly(self._got_no_weights)
            raise

    def _got_no_weights(self) -> None:
        """No gradient will be taken, so the making of the optimizer stands in for the call."""
        recorder, stack = self._recorder, self._recorder.here().stack
        unheld = [leaf for leaf in recorder.tags.leaves() if leaf.trainable and not leaf.is_held]
        self.search(unheld, set())
        leaves = [leaf for leaf in unheld if leaf in self._found]
        self._refused = stack, leaves
        sources = [Requested(leaf, leaf.name, leaf.shape, True, True) for leaf in leaves[:1]]
        target = Value("stack", tuple(leaves), stack, tapes=leaves[0].tapes if leaves else (), is_live=True)
        recorder.dispatcher.judge(
            passes.begin(recorder, target, stack).event(recorder, sources), lambda: None
        )

    def _kept_by(self, module: Any) -> Iterator[tuple[Leaf, _Found]]:
        built = self._recorder.dispatcher.stacks.built(module)
        for attribute, kept in list(vars(module).items()):
            if attribute not in self._stock:
                for leaf, how in self._inside(kept):
                    is_own = _is_made_in(leaf.stack, built)
                    if is_own or how is not hiding.COMPUTED:  # else it is a result that is kept for later
                        yield leaf, _Found(attribute, how, is_own)

    def _inside(self, kept: Any) -> Iterator[tuple[Leaf, hiding.Hiding]]:
        value_of = self._recorder.tags.get
        if isinstance(kept, Tensor):
            value = value_of(kept)
            if isinstance(value, Leaf):
                yield from [] if value.is_weight else [(value, hiding.PLAIN_TENSOR)]
            elif value and value.is_live:
                for leaf in passes.ancestors(value):
                    if isinstance(leaf, Leaf) and self._is_only_behind(leaf, value):
                        yield leaf, hiding.COMPUTED
            return
        for item in _items(kept, _DEEPEST_SEARCHED):
            is_layer = isinstance(item, nn.Module)
            how = hiding.in_container(is_dict=isinstance(kept, dict), of_layers=is_layer)
            values = map(value_of, own_parameters(item) if is_layer else [item])
            yield from ((value, how) for value in values if isinstance(value, Leaf))

    def _is_only_behind(self, leaf: Leaf, value: Value) -> bool:
        """No module has it, and the function that made it went on to compute the value."""
        is_loose = self._names.holder_of(leaf.tensor)[0] is None
        return is_loose and _is_made_in(value.stack, leaf.stack)


def _items(kept: Any, depth: int) -> Iterator[Any]:
    """The modules and tensors in plain containers."""
    if depth and type(kept).__module__ in ("builtins", "collections"):
        items = kept.values() if isinstance(kept, dict) else kept
        if isinstance(kept, dict | list | tuple | set) and len(kept) <= _LONGEST_SEARCHED:
            for item in list(items):
                yield from [item] if isinstance(item, nn.Module | Tensor) else _items(item, depth - 1)


def _is_made_in(made: Stack, other: Stack | None) -> bool:
    """Whether it ran within the same call of a function as the other did."""
    if other is None or not 0 < len(other.frames) <= len(made.frames):
        return False
    *callers, last = other.frames
    return list(made.frames[: len(callers)]) == callers and made.frames[len(callers)].code is last.code

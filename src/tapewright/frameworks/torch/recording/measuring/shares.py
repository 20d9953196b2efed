"""Measure what trains what, when a session asks: one more backward pass for each term of the loss.

Those passes write to no `.grad`. They are left out where they would run a hook or other code of the user's.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction
from torch.autograd.graph import disable_saved_tensors_hooks

from tapewright.findings.shares import WHOLE_LOSS, Layer, Term
from tapewright.frameworks.torch.recording.measuring import numbers
from tapewright.frameworks.torch.recording.operations import tensors_in
from tapewright.frameworks.torch.recording.passes import Pass
from tapewright.frameworks.torch.recording.recorder import Operation, Recorder
from tapewright.record.events import GradientEvent, Requested
from tapewright.record.positions import Stack
from tapewright.record.shares import by_layer, steps_between_samples
from tapewright.record.values import Value

_MARK = "tapewright"
"""The key under which a node of autograd's graph holds the values of its results."""
_WATCHED = "tapewright: watched"
"""Likewise, that the program hears of the gradient of one of its operands."""
Norms = dict[Value, float | None]


@dataclass
class _Sample:
    time: int
    """That of its pass."""
    step: int
    weights: dict[Value, tuple[Any, Any]]
    """Each with a way to its tensor, and a copy of what that held."""
    terms: dict[Term, Norms]


class Sampler:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._dispatcher = recorder, recorder.dispatcher
        self._steps: Counter[Stack] = Counter()
        self._next: Counter[Stack] = Counter()
        self._samples: dict[Stack, _Sample] = {}
        self._is_on = False

    def switch(self) -> None:
        """Sessions come and go, and one that does not ask pays nothing."""
        is_wanted, recorder = bool(self._dispatcher.collectors), self._recorder
        if is_wanted != self._is_on:
            self._is_on = is_wanted
            (recorder.watching_all.append if is_wanted else recorder.watching_all.remove)(self._mark)
            (recorder.before_backward.append if is_wanted else recorder.before_backward.remove)(self._sample)

    def _mark(self, operation: Operation) -> None:
        for tensor in tensors_in([operation.result]):
            if (node := tensor.grad_fn) is not None:
                node.metadata.setdefault(_MARK, {})[tensor.output_nr] = self._recorder.tags.get(tensor)
                if any(map(_is_watched, tensors_in([operation.args, *operation.kwargs.values()]))):
                    node.metadata[_WATCHED] = True

    def _sample(self, taken: Pass, targets: list[Any]) -> None:
        self._steps[taken.stack] += 1
        leaves = [leaf for leaf in taken.leaves if leaf.is_weight and numbers.is_plain(leaf.tensor)]
        if not leaves or self._steps[taken.stack] < self._next[taken.stack] or numbers.is_overheard():
            return
        sample = self._samples[taken.stack] = _Sample(taken.time, self._steps[taken.stack], {}, {})
        sample.weights = {leaf: (leaf.reference, leaf.tensor.detach().clone()) for leaf in leaves}
        if len(targets) != 1 or targets[0].numel() != 1 or targets[0].grad_fn is None:
            return
        nodes = _graph(targets[0].grad_fn)
        living = (tensor for _, tensor in numbers.living(self._recorder.tags, taken.reached))
        if any(map(_runs_users_code, nodes)) or any(map(_is_watched, living)):
            return
        sources = [Requested(leaf, leaf.name, leaf.shape, True, True) for leaf in leaves]
        terms = self._dispatcher.collectors[0].terms(taken.event(self._recorder, sources))
        marked = {value for node in nodes for value in node.metadata.get(_MARK, {}).values()}
        every = {value for values in terms.values() for value in values}
        # A checkpoint would run its function again, and is refused.
        with suppress(RuntimeError), disable_saved_tensors_hooks(""):
            for term, values in [*(terms.items() if every <= marked else ()), (WHOLE_LOSS, every)]:
                found = _gradients(targets[0], [e.tensor for e in leaves], nodes, every.difference(values))
                reached = _reached(values) if term is not WHOLE_LOSS else leaves
                norms = zip(leaves, numbers.norms(found), strict=True)
                sample.terms[term] = {leaf: norm for leaf, norm in norms if leaf in reached}

    def judged(self, event: GradientEvent, taken: Pass) -> None:
        """Only now is it known which of the weights this call trains."""
        sample = self._samples.get(taken.stack) if self._is_on else None
        if sample is None or sample.time != taken.time:
            return
        self._next[taken.stack] = sample.step + 1 + steps_between_samples(sample.step)
        layers = {each.node: _layer(each.name) for each in event.sources if each.node in sample.weights}
        terms = sample.terms or {WHOLE_LOSS: {each.node: each.norm for each in event.sources}}
        pairs = [(reference(), old) for reference, old in map(sample.weights.__getitem__, layers)]
        changes = [None if new is None else new.detach().to(old) - old for new, old in pairs]
        moves = by_layer(zip(layers.values(), numbers.norms(changes), strict=True))
        sizes = by_layer(zip(layers.values(), numbers.norms([old for _, old in pairs]), strict=True))
        for collector in self._dispatcher.collectors:
            for term, norms in terms.items():
                shares = by_layer((layer, norms.get(value)) for value, layer in layers.items())
                collector.note_gradient(event, sample.step, term, shares)
            for layer, move in moves.items() if event.sources_at else ():  # else the update is still to come
                collector.note_move(event, sample.step, layer, move, sizes[layer])


def _graph(last: Any) -> list[Any]:
    nodes, seen = [last], {last}
    for node in nodes:
        earlier = {each for each, _ in node.next_functions if each is not None} - seen
        seen |= earlier
        nodes += earlier
    return nodes


def _reached(terms: Iterable[Value]) -> set[Value]:
    pending = list(terms)
    found = set(pending)
    for value in pending:
        earlier = {parent for parent in value.parents if parent.is_live} - found
        found |= earlier
        pending += earlier
    return found


def _is_watched(tensor: Any) -> bool:
    return bool(tensor._backward_hooks or tensor.retains_grad)


def _runs_users_code(node: Any) -> bool:
    return isinstance(node, BackwardCFunction) or _WATCHED in node.metadata


def _gradients(target: Any, weights: list[Any], nodes: list[Any], left_out: Container[Value]) -> list[Any]:
    with ExitStack() as hooks:
        for node in nodes:
            if closed := [slot for slot, value in node.metadata.get(_MARK, {}).items() if value in left_out]:
                hooks.callback(node.register_prehook(partial(_without, closed)).remove)
        return list(torch.autograd.grad(target, weights, retain_graph=True, allow_unused=True))


def _without(slots: list[int], gradients: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(
        torch.zeros_like(each) if slot in slots and each is not None else each
        for slot, each in enumerate(gradients)
    )


def _layer(name: str) -> Layer:
    """`actor.body.0.weight` is in the layer `body.0` of the network `actor`."""
    network, *path = (name or "other").split(".")
    return Layer(network, ".".join(path[:-1]) or network)

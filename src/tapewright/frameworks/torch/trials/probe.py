"""Measure a program's losses and gradients, from below the recording: where autograd's engine is started."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from tapewright.frameworks.torch.recording import internals
from tapewright.record.patches import Patches


class Probe:
    """It feeds itself, and stays in for the rest of the trial's process."""

    def __init__(self) -> None:
        self.updates: list[list[str]] = []
        self._calls: list[tuple[float | None, list[float | None]]] = []
        self._is_inside = self._is_scaled = False
        patches = Patches()
        patches.wrap(torch.autograd, "_engine_run_backward", self._run)
        patches.wrap(torch.amp.GradScaler, "scale", self._scale)
        register_optimizer_step_post_hook(self._stepped)

    def gradient(self, target: Any, sources: list[Any], gradients: list[Any]) -> None:
        """Only another framework's recorder calls this or `update`, in a script that imports both."""

    def update(self, variables: list[Any]) -> None:
        pass

    def _note(self, target: Any, gradients: list[Any]) -> None:
        norms = [None if gradient is None else _norm(gradient) for gradient in gradients]
        if self._is_scaled:  # a scaler finds its factor by overflowing, and skips those steps
            norms = [norm for norm in norms if norm is None or math.isfinite(norm)]
        self._calls.append((total(target), norms))

    def measures(self) -> list[tuple[float | None, list[float | None]]]:
        """The loss and the gradients' norms of each call."""
        return self._calls

    def _run(self, engine: Callable[..., Any], targets: Any, *args: Any, **options: Any) -> Any:
        if self._is_inside:  # a checkpoint's backward pass starts another
            return engine(targets, *args, **options)
        self._is_inside = True
        try:
            results = engine(targets, *args, **options)
        finally:
            self._is_inside = False
        with internals.unseen(), suppress(RuntimeError):  # under `vmap`, no number can be read
            if options.get("accumulate_grad"):
                # Two spellings of one loss reach its weights in different orders.
                leaves = sorted(_leaves(targets), key=lambda leaf: (leaf.shape, _norm(leaf)))
                self._note(targets, [leaf.grad for leaf in leaves])
            else:
                self._note(targets, list(results))
        return results

    def _scale(self, scale: Callable[..., Any], scaler: Any, *args: Any, **kwargs: Any) -> Any:
        self._is_scaled |= scaler.is_enabled()
        return scale(scaler, *args, **kwargs)

    def _stepped(self, optimizer: Any, *_: Any) -> None:
        with internals.unseen():
            held = (each for group in optimizer.param_groups for each in group["params"])
            self.updates.append([f"{index} {tuple(each.shape)}" for index, each in enumerate(held)])


def total(targets: Iterable[Any]) -> float:
    return sum(float(_real(each).sum()) for each in targets if isinstance(each, torch.Tensor))


def _norm(tensor: Any) -> float:
    return float(_real(tensor).norm())


def _real(tensor: Any) -> Any:
    values = tensor.detach().coalesce().values() if tensor.is_sparse else tensor.detach()
    return (values.abs() if values.is_complex() else values).float()


def _leaves(targets: Iterable[Any]) -> list[Any]:
    pending = [node for target in targets if (node := getattr(target, "grad_fn", None))]
    seen = set(pending)
    for node in pending:
        earlier = {each for each, _ in node.next_functions if each is not None} - seen
        seen |= earlier
        pending += earlier
    return [node.variable for node in pending if hasattr(node, "variable")]

"""Take the gradients of a loss that is given as a function, for the assertions. No `.grad` is touched."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch


def differentiable(loss: Callable[[], Any], known: list[Any]) -> Callable[[list[Any]], list[Any]]:
    inputs = list(filter(_is_plain_input, map(_tensor, known)))
    with torch.enable_grad(), _requiring_grad(inputs):
        value = loss()

    def differentiate(sources: list[Any]) -> list[Any]:
        with _requiring_grad(inputs):
            return _gradients(torch.as_tensor(value), list(map(_tensor, sources)))

    return differentiate


def _tensor(source: Any) -> Any:
    """Keras keeps each parameter in a variable of its own."""
    return source if isinstance(source, torch.Tensor) else source.value


def _is_plain_input(tensor: Any) -> bool:
    """A frozen parameter is not one: to freeze it is how a program keeps the gradient from it."""
    is_frozen = isinstance(tensor, torch.nn.Parameter)
    return not tensor.requires_grad and not is_frozen and tensor.is_floating_point()


@contextmanager
def _requiring_grad(inputs: list[Any]) -> Iterator[None]:
    for tensor in inputs:
        tensor.requires_grad_()
    try:
        yield
    finally:
        for tensor in inputs:
            tensor.requires_grad_(False)


def _gradients(loss: Any, sources: list[Any]) -> list[Any]:
    if _passes_a_reentrant_checkpoint(loss):
        raise ValueError(
            "a reentrant checkpoint hides its parameters from this check; set `use_reentrant=False`"
        )
    seed = torch.ones_like(loss)
    try:  # strictly at first, since the diagnosis takes a None that is allowed for one that is meant
        return list(torch.autograd.grad(loss, sources, seed, retain_graph=True))
    except RuntimeError:
        live = [source for source in sources if source.requires_grad and loss.requires_grad]
    found = torch.autograd.grad(loss, live, seed, retain_graph=True, allow_unused=True) if live else ()
    by_source = dict(zip(map(id, live), found, strict=True))
    return [by_source.get(id(source)) for source in sources]


def _passes_a_reentrant_checkpoint(loss: Any) -> bool:
    pending = [loss.grad_fn] if loss.grad_fn else []
    seen = set(pending)
    for node in pending:
        earlier = {each for each, _ in node.next_functions if each is not None} - seen
        seen |= earlier
        pending += earlier
    return any(node.name() == "CheckpointFunctionBackward" for node in pending)

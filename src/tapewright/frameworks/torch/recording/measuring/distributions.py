"""Record whether a distribution was given its parameter as logits or as probabilities."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from tapewright.frameworks.torch.recording.measuring import numbers
from tapewright.frameworks.torch.recording.recorder import Recorder
from tapewright.graph.facts.logits import Seen, Taker
from tapewright.record.intakes import Intakes, Note, seen_in


def install(recorder: Recorder) -> None:
    witness = Intakes(recorder.dispatcher, lambda _: False)
    recorder.dispatcher.witnesses.append(witness)

    def note(made: Any, probs: Any = None, logits: Any = None, *_: Any, **__: Any) -> None:
        tensor = probs if logits is None else logits
        if given := recorder.tags.get(tensor):
            taken = Note(Taker.DISTRIBUTION, logits is not None, given, recorder.here().stack)
            taken.normalises = isinstance(made, torch.distributions.Categorical)
            witness.note_aside(taken, partial(_seen, tensor))

    def built(original: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        recorder.quietly(partial(note, *args, **kwargs))  # first, since PyTorch may refuse the values
        original(*args, **kwargs)

    for kind in (torch.distributions.Categorical, torch.distributions.Bernoulli):
        recorder.wrap(kind, "__init__", built)


def _seen(tensor: Any) -> Seen | None:
    is_readable = numbers.is_plain(tensor) and not numbers.is_overheard()
    return seen_in(numbers.array(tensor)) if is_readable else None

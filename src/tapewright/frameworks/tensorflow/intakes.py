"""What `run` and `check` must agree on about the functions that take logits or probabilities."""

from __future__ import annotations

from tapewright.source.places import Place, callee_name

CROSS_ENTROPIES = ("binary_crossentropy", "categorical_crossentropy", "sparse_categorical_crossentropy")
"""Keras's. Each takes the logits from behind an activation of Keras's own, whatever `from_logits` says."""
_RUNS_THE_COMPILED_LOSS = (
    "compile fit fit_generator train_on_batch train_step compute_loss compiled_loss _compute_loss"
)


def is_called_by_keras(place: Place) -> bool:
    return callee_name(place.node) in _RUNS_THE_COMPILED_LOSS.split()


def normalises(name: str) -> bool:
    """Whether the loss or distribution of this name divides the probabilities by their sum."""
    return "categorical" in name.lower() and "sparse" not in name.lower()

"""The user's own network function: finding it, calling it, and saying where it failed."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import keras
from gymnasium.spaces import Space

from tapewright.errors import UsageError
from tapewright.rl import user_code
from tapewright.rl.common import blaming, unknown

ROLES = ("policy", "value", "q", "actor", "critic")

NetworkFunction = Callable[[Any, Any], Mapping[str, Any]]
"""From the observation and action spaces to Keras models by role."""


class CustomModels:
    """Hands out the function's models. Each further model in a role, such as a target, is a further call."""

    def __init__(self, function: NetworkFunction | str, observations: Space[Any], actions: Space[Any]):
        found = user_code.find(function, "network") if isinstance(function, str) else function
        self._call = partial(found, observations, actions)
        self._sets = [self._new_set()]
        self.taken: dict[str, list[keras.Layer]] = {role: [] for role in self._sets[0]}

    def take(self, role: str) -> keras.Layer:
        earlier = self.taken[role]
        if len(earlier) == len(self._sets):
            self._sets.append(self._new_set())
        model = self._sets[len(earlier)][role]
        if any(model is other for other in earlier):  # the function returns a model that was built outside it
            with blaming(f"copying the {role} network (build it inside the network function instead)"):
                model = keras.models.clone_model(model)
        earlier.append(model)
        return model

    def _new_set(self) -> Mapping[str, keras.Layer]:
        with blaming("the network function"):
            models = self._call()
        if not isinstance(models, Mapping) or not models:
            raise UsageError(
                f"the network function must return Keras models by role, like {{'q': model}}, not {models!r}"
            )
        for role, model in models.items():
            if role not in ROLES:
                raise unknown("network role", str(role), ROLES)
            if not isinstance(model, keras.Layer):
                raise UsageError(f"the {role} network must be a Keras 3 model, not {type(model).__name__}")
        return models

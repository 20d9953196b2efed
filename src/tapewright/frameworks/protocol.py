"""What the rest of tapewright asks of a framework. Each part is loaded only by the command that needs it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from types import CodeType
from typing import TYPE_CHECKING, Any, Protocol

from tapewright.rules.dialect import Dialect

if TYPE_CHECKING:
    from tapewright.editing.fault import Fault
    from tapewright.editing.files import Proposal
    from tapewright.editing.vocabulary import Vocabulary
    from tapewright.interpret.classes import Class
    from tapewright.interpret.core import Idiom, Machine
    from tapewright.record.dispatcher import Dispatcher, Hooks
    from tapewright.record.positions import Stack
    from tapewright.record.stacks import Stacks


class Framework(Dialect, Protocol):
    modules: tuple[str, ...]
    """Its top-level packages, the main one first."""

    def hooks(self, dispatcher: Dispatcher) -> Hooks:
        """For `run`. This must not import the framework, which the program may never use."""

    def runs_layer(self, code: CodeType) -> bool:
        """Whether this code of the framework's calls or builds the layer in its `self`."""

    def why_it_cannot_run(self, error: BaseException) -> str | None:
        """If the program died because it is for another version of the framework."""

    def library(self) -> Library:
        """For `check`. Loading it enters the framework's functions in the interpreter's registry."""

    def edits(self) -> Edits:
        """For `fix`."""

    def tensors(self) -> Tensors:
        """For the trials of `fix`, and for assertions. This imports the framework."""

    def owns(self, value: object) -> bool:
        """Whether it is one of its tensors, variables or layers. This does not import the framework."""

    def differentiable(self, loss: Callable[[], Any], known: list[Any]) -> Callable[[list[Any]], list[Any]]:
        """For assertions. Compute the loss, following the `known` tensors even if nothing else would.

        The result differentiates it, as often as it is called.
        """


class Library(Protocol):
    @property
    def IDIOM(self) -> Idiom: ...  # noqa: N802

    TRAINING_CALLS: tuple[str, ...]
    """The names of the calls that make a function worth following."""

    def may_define_one(self, text: str) -> bool:
        """Whether this source may have a class for `trial_of`."""

    def trial_of(self, m: Machine, cls: Class) -> Callable[[], None] | None:
        """A way to train a loss or a layer that nothing in view trains."""


class Edits(Protocol):
    REMEDIES: Mapping[str, Sequence[Callable[[Fault], Iterator[Proposal]]]]
    """By rule. A remedy only proposes: the trials decide."""
    VOCABULARY: Vocabulary


class Probe(Protocol):
    """Observes a session, and measures its losses and gradients."""

    updates: list[list[str]]

    def gradient(self, target: Any, sources: list[Any], gradients: list[Any]) -> None: ...

    def update(self, variables: list[Any]) -> None: ...

    def measures(self) -> list[tuple[float | None, list[float | None]]]: ...


class Steering(Protocol):
    """While it is open, the program's weights follow a made-up path."""

    def __enter__(self) -> Steering: ...

    def __exit__(self, *error: Any) -> object: ...

    def losses(self) -> list[float]: ...


class Tensors(Protocol):
    """The framework's own objects."""

    def preload(self) -> None:
        """Import what every trial would, once and before the forks."""

    def seed(self, number: int) -> None: ...

    def probe(self) -> Probe: ...

    def steering(
        self, stacks: Stacks, before_step: Callable[[Stack], None], is_unmoved: Callable[[Stack], bool]
    ) -> Steering: ...

    def is_tensor(self, value: object) -> bool: ...

    def iterates_a_tensor(self, cls: type) -> bool: ...

    def kind_of(self, tensor: Any) -> str: ...

    def as_array(self, tensor: Any) -> Any: ...

    def global_generators(self) -> dict[str, Any]: ...

    def generator_state(self, value: Any) -> Any: ...

    def variables_of(self, value: Any) -> list[tuple[str, Any]]: ...

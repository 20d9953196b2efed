"""The state of a recording, and the making of values. Each kind of activity has a module of hooks on top."""

from __future__ import annotations

import threading
import weakref
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import torch

from tapewright.frameworks.torch.recording import internals
from tapewright.frameworks.torch.recording.tags import Leaf, Tags
from tapewright.record.dispatcher import Dispatcher
from tapewright.record.history import RECENT_NODES
from tapewright.record.positions import Stack
from tapewright.record.stacks import NO_FRAMES, Here
from tapewright.record.values import CALL, ENTRY, VARIABLE, Call, ScopeId, Transfer, Value
from tapewright.rules.dialect import Dialect

T = TypeVar("T")
N = TypeVar("N", bound=Value)

GRAD_MODE = ScopeId(NO_FRAMES, lambda: None)
"""The one scope. It is open wherever gradients are not switched off."""
_RECORDED = (GRAD_MODE,)


class Operation(NamedTuple):
    """A call of one of PyTorch's functions or methods that has just returned."""

    name: str
    """As in `kinds.py`. Setting an attribute is `set grad`, for instance."""
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    result: Any
    here: Here
    is_in_place: bool = False


class Pause(NamedTuple):
    """Why gradients are off."""

    stack: Stack
    is_draw: bool = False
    """It is inside a distribution's `sample`."""
    is_deferred: bool = False
    """The work will be done again with gradients on, as a checkpoint's is."""


class ThreadState(threading.local):
    def __init__(self) -> None:
        self.muted = False
        """Inside an optimizer, where there is nothing to learn and most ops run."""
        self.pause: Pause | None = None
        self.unseen_inputs: tuple[Value, ...] | None = None
        """Until the next backward pass: those of compiled functions whose results were not seen."""
        self.recent: deque[Value] = deque(maxlen=RECENT_NODES)
        """The live values since the last backward pass, whether or not they lead to a loss."""


class Recorder:
    def __init__(self, dispatcher: Dispatcher, framework: Dialect) -> None:
        self.dispatcher, self.patches, self.framework = dispatcher, dispatcher.patches, framework
        self.here, self.history = dispatcher.stacks.here, dispatcher.history
        self.tags, self.thread = Tags(), ThreadState()
        self.mode: Any = None
        self.is_open = True
        self.records: dict[str, Callable[[Operation], None]] = {}
        """By name: how to record an operation that is not an ordinary one."""
        self.runs: dict[str, Callable[..., Any]] = {}
        """By name: what runs an operation in the mode's place, as `run(function, here, *args, **kwargs)`."""
        self.watchers: defaultdict[str, list[Callable[[Operation], None]]] = defaultdict(list)
        """By name: who hears of an operation once it has been recorded."""
        self.watching_all: list[Callable[[Operation], None]] = []
        """Likewise for every operation. It is empty on most steps."""
        self.before_backward: list[Callable[[Any, list[Any]], None]] = []
        """Each is given the `Pass` and its targets, also for `autograd.grad`."""
        self.after_backward: list[Callable[[Any], None]] = []
        self.patches.callback(self._close)

    def listen(self) -> None:
        """To this thread, from now on."""
        self.thread.muted = False
        internals.remove_mode(self.mode)
        internals.push_mode(self.mode)

    def mute(self) -> None:
        """Even a mode that does nothing slows every op down, so it is taken out until `listen`."""
        self.thread.muted = True
        internals.remove_mode(self.mode)

    def muting(self, original: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        """Do the program's own work, unrecorded."""
        if not internals.remove_mode(self.mode):
            return original(*args, **kwargs)
        self.thread.muted = True
        try:
            return original(*args, **kwargs)
        finally:
            self.listen()

    def quietly(self, work: Callable[..., T], *args: Any) -> T | None:
        """Do our own part of a hook: unrecorded, and such that no failure reaches the program."""
        if self.dispatcher.has_failed or not self.is_open:
            return None
        try:
            with internals.unseen():
                return work(*args)
        except Exception as error:
            self.dispatcher.fail(error)
            return None

    def wrap(self, owner: Any, name: str, hook: Callable[..., Any]) -> None:
        """As `Patches.wrap`, but not while the compiler reads the code, which would take the hook in."""

        def unless_compiling(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling():
                return original(*args, **kwargs)
            return hook(original, *args, **kwargs)

        self.patches.wrap(owner, name, unless_compiling)

    def add(self, value: N, here: Here, tensor: Any = None) -> N:
        """Put a value into the record, as that of the tensor."""
        value.layer = here.layer
        if tensor is not None:
            dtype = tensor.dtype
            value.shape = None if tensor.is_nested else tuple(tensor.size())
            value.smooth, value.is_live = dtype.is_floating_point or dtype.is_complex, tensor.requires_grad
            self.tags.set(tensor, value)
            self.history.gives_tensor[here.stack] = True
        if torch.is_grad_enabled():
            value.tapes = _RECORDED
            if value.is_live:
                self.thread.recent.append(value)
        else:
            self._while_paused(value)
        self.history.add(value)
        return value

    def _while_paused(self, value: Value) -> None:
        pause = self.thread.pause
        if pause and pause.is_deferred:
            value.tapes = _RECORDED
            value.is_live = value.smooth and not value.cut and any(each.is_live for each in value.parents)
        elif pause and pause.is_draw and type(value) is Value:
            value.tapes, value.op, value.cut, value.is_live = _RECORDED, "sample", "no-gradient-op", False
        else:  # a view of a parameter says that it requires a gradient, though it passes none
            value.paused_at, value.is_live = pause.stack if pause else None, False

    def value_of(self, tensor: Any, here: Here) -> Value:
        """A tensor that has none yet is entering the record now."""
        if (value := self.tags.get(tensor)) is not None:
            return value
        unseen = self.thread.unseen_inputs
        if tensor.grad_fn is not None:  # made by code that no mode sees, such as TorchScript
            behind = tuple(self.value_of(leaf, here) for leaf in _leaves_behind(tensor.grad_fn))
            value = self.add(Call(CALL, behind + (unseen or ()), here.stack), here, tensor)
            value.tapes, value.is_live = _RECORDED, True
            return value
        if tensor.requires_grad or isinstance(tensor, torch.nn.Parameter):
            return self.leaf(tensor, Here(NO_FRAMES, None, None))
        if unseen is not None:
            return self.add(Call(CALL, unseen, here.stack, hides_variables=True), here, tensor)
        return self.entry(None, here, tensor)

    def leaf(self, tensor: Any, here: Here, *copied: Value) -> Leaf:
        leaf = Leaf(VARIABLE, copied, here.stack, tuple(tensor.size()), tapes=_RECORDED, layer=here.layer)
        leaf.smooth = tensor.dtype.is_floating_point or tensor.dtype.is_complex
        leaf.trainable = leaf.is_live = tensor.requires_grad
        leaf.reference, leaf.is_weight = weakref.ref(tensor), isinstance(tensor, torch.nn.Parameter)
        self.tags.set(tensor, leaf)
        if copied:
            self.history.add(leaf)
        return leaf

    def entry(self, data: Any, here: Here, tensor: Any = None) -> Transfer:
        """Of a number, an array or a list. With `tensor`, that is what it has become."""
        entry = Transfer(ENTRY, (), here.stack, getattr(data, "shape", ()), sample=sample(data))
        self.add(entry, here, tensor)
        entry.passed = entry.shape != () or here.callee is None
        return entry

    def _close(self) -> None:
        self.is_open = False
        internals.remove_mode(self.mode)
        self.tags.clear()


def sample(data: Any) -> float | None:
    """The first element of something that is not a tensor."""
    while isinstance(data, list | tuple) and data:
        data = data[0]
    if hasattr(data, "__array_interface__") and hasattr(data, "dtype"):
        data = data.item(0) if data.size and data.dtype.kind in "fiub" else None
    return float(data) if isinstance(data, float) or (isinstance(data, int) and abs(data) < 2**63) else None


def _leaves_behind(function: Any) -> list[Any]:
    pending, seen = [function], {function}
    for each in pending:
        earlier = [node for node, _ in each.next_functions if node is not None and node not in seen]
        seen.update(earlier)
        pending += earlier
    return [each.variable for each in pending if hasattr(each, "variable")]

"""The weights that a model holds or uses, and leaves out of its list."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from tapewright.frameworks.tensorflow.layer_advice import Gap
from tapewright.frameworks.tensorflow.library import journal
from tapewright.frameworks.tensorflow.library.variables import Variable
from tapewright.graph import GradientCall, carries_gradient, upstream
from tapewright.graph.facts.layers import Untracked
from tapewright.interpret.calls import NoWeights
from tapewright.interpret.classes import Class, Instance
from tapewright.interpret.core import Data, Machine, Value
from tapewright.interpret.nodes import Kind, Request
from tapewright.interpret.unfolding import closure


class Tracker(Instance):
    """An object that keeps track of the variables and layers in its attributes."""

    is_keras = False
    is_model = False
    kernel: Variable | None = None
    """Stands for all the weights that one of Keras's own layers makes when it is built."""


class _Held(NamedTuple):
    gap: Gap | None
    in_model: bool = False
    """It is part of a whole model that lies beyond the gap."""


class Tracking(journal.Journal):
    def __init__(self, m: Machine) -> None:
        super().__init__(m)
        self.listed: dict[Tracker, bool] = {}
        """The models whose lists of weights are read, and whether Keras 3 is in use there."""
        self.frozen: set[Value] = set()
        """The weights of layers that were frozen at some time."""
        self.passes: dict[Tracker, list[range]] = {}
        """The serials of what was computed in each call of a layer that is not inside another's."""

    def facts(self, request: Request, call: GradientCall) -> Iterator[Untracked]:
        own = set(call.graph.sources.values())
        if all(node in own for node in call.graph.nodes if node.is_weight):
            return
        reached = {node.time[0]: node for node in upstream([call.graph.target], carries_gradient)}
        behind = closure([request.target], lambda node: node.edges)
        for model, held in self._holdings.items():
            weights = (each for each, how in held.items() if how.gap is None and _is_trainable(each))
            if not set(weights) <= set(request.sources or ()):
                continue
            passes = self.passes.get(model, [])
            captured = {
                used: _Held(Gap.CAPTURED)
                for node in behind
                if any(node.serial in each for each in passes)
                for used in node.inputs
                if isinstance(used, Variable) and not any(used.serial in each for each in passes)
            }
            for used, (gap, in_model) in (captured | held).items():
                variable = used if isinstance(used, Variable) else _made_from(used) if gap is None else None
                gap = gap if variable is used else Gap.TENSOR
                if not (gap and variable and _is_trainable(variable) and used.serial in reached):
                    continue
                if variable in self.frozen or variable in (request.sources or ()):
                    continue
                if variable is not used and variable in held:
                    continue
                is_plain = gap in (Gap.TF_VARIABLE, Gap.OTHER_LIBRARY) and not in_model
                node = journal.nodes_by_serial(call)[variable.serial]
                yield Untracked(
                    node, used.place, gap.reason, gap.advice, is_plain, self._is_idle(request, variable)
                )

    def _is_idle(self, request: Request, variable: Variable) -> bool:
        if (
            not request.whole_program
            or self.m.unseen_code_ran
            or journal.may_write_weights(request, variable)
        ):
            return False
        if getattr(variable.place.scope, "name", None) in ("call", "__call__"):  # perhaps afresh each time
            return False
        lists = (each.sources for each in self.m.gradients)
        return all(
            each is not None
            and variable not in each
            and all(s.kind is not Kind.UNKNOWN or isinstance(s, NoWeights) for s in each)
            for each in lists
        )

    @cached_property
    def _holdings(self) -> dict[Tracker, dict[Data, _Held]]:
        return {model: _holdings(model, is_keras_3=is_3) for model, is_3 in self.listed.items()}


def _is_trainable(value: Data) -> bool:
    return isinstance(value, Variable) and value.trainable is True and not value.model


def _made_from(tensor: Data) -> Variable | None:
    """The variable that the function which computed this tensor had just made."""
    if tensor.kind is not Kind.TENSOR or tensor.symbolic:
        return None
    behind = closure([tensor], lambda node: () if node.cut or node.kind is Kind.VARIABLE else node.inputs)
    return next((n for n in behind if isinstance(n, Variable) and n.place.scope is tensor.place.scope), None)


def _holdings(root: Tracker, *, is_keras_3: bool) -> dict[Data, _Held]:
    """Where there are several ways to a value, a tracked one counts."""
    found: dict[Data, _Held] = {}
    seen: set[Value] = set()
    pending: deque[tuple[Value, Tracker, _Held]] = deque([(root, root, _Held(None))])
    while pending:
        value, owner, held = pending.popleft()
        if value in seen:
            continue
        seen.add(value)
        if isinstance(value, Data):
            found[value] = held
            continue
        if isinstance(value, Tracker):
            owner, held = value, held._replace(in_model=held.in_model or bool(held.gap and value.is_model))
        for part, step in _parts(value):
            gap = held.gap or step or (_gap_between(owner, part) if is_keras_3 else None)
            (pending.append if gap else pending.appendleft)((part, owner, held._replace(gap=gap)))
    return found


def _gap_between(owner: Tracker, part: Value) -> Gap | None:
    if isinstance(part, Variable) and owner.is_keras and not part.tracked_by_keras:
        return Gap.TF_VARIABLE
    return Gap.OTHER_LIBRARY if isinstance(part, Tracker) and part.is_keras != owner.is_keras else None


def _parts(value: Value) -> Iterator[tuple[Value, Gap | None]]:
    if isinstance(value, Tracker):
        yield from ((part, None) for part in (*value.state.values(), *filter(None, [value.kernel])))
        classes = (each for each in (value.cls.lineage if value.cls else ()) if isinstance(each, Class))
        yield from ((part, Gap.OF_CLASS) for each in classes for part in each.body.state.values())
    elif isinstance(value, Instance):
        yield from ((part, Gap.IN_OBJECT) for part in value.state.values())
    else:
        yield from ((part, None) for part in value.contents() or ())

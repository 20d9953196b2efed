"""Note the mode in which each dropout and batch normalisation runs, where the source settles it."""

from __future__ import annotations

from typing import NamedTuple
from weakref import WeakKeyDictionary

from tapewright.frameworks.torch.library import modules, operations, tensors
from tapewright.frameworks.torch.library.journal import AT_THE_END, Journal, Pass
from tapewright.frameworks.torch.library.layers import Layer
from tapewright.frameworks.torch.library.modules import METHODS_OF_MODULES, Module
from tapewright.frameworks.torch.library.telling import tell
from tapewright.frameworks.torch.switches import DROPOUTS, Run, wrong_switches
from tapewright.graph.facts.layers import Effect
from tapewright.interpret.core import Arguments, Data, Machine, Value
from tapewright.interpret.nodes import AbstractNode
from tapewright.interpret.values import TRUE, constant
from tapewright.source.mentions import calls_named

_SWITCH = "<switch>"
_MOST_RUNS = 1_000


class _Switch(Value):
    """A call of `train` or `eval`. Unlike a flag, a loop that changes it does not make it unknown."""

    def __init__(self, m: Machine, module: Module, *, is_on: bool | None) -> None:
        super().__init__()
        self.place, self.module, self.is_on = m.place, module, is_on


class _Seen(NamedTuple):
    run: Run
    result: Data
    layer: Layer | None = None
    switch: _Switch | None = None


_SEEN: WeakKeyDictionary[Journal, list[_Seen]] = WeakKeyDictionary()
_set_mode = METHODS_OF_MODULES["train"]


def _switch(m: Machine, module: Module, args: Arguments) -> Value:
    """Its parts' own calls end first, so the outermost has the last word where they agree."""
    result, switch = (
        _set_mode(m, module, args),
        _Switch(m, module, is_on=(args.get(0, "mode") or TRUE).truth()),
    )
    for part in module.modules():
        if part.state["training"].truth() is switch.is_on:
            m.write(part, _SWITCH, switch)
    return result


def _called(m: Machine, module: Module, args: Arguments, result: Value) -> None:
    switch = module.state.get(_SWITCH)
    if isinstance(module, Layer) and isinstance(result, Data) and (effect := _effect(module)):
        switch = switch if isinstance(switch, _Switch) else None
        is_on, flag = switch.is_on if switch else True, module.state["training"].truth()
        if is_on is not None and (flag is is_on or (flag is None and switch)):
            is_remade = getattr(module.place.scope, "name", "") == "forward"
            run = Run(effect, module.place.node if is_remade else module, module.place, m.place, is_on, False)
            if switch:
                run.switch, run.is_switched_alone = switch.place, switch.module is module
            _SEEN.setdefault(Journal.of(m), []).append(_Seen(run, result, module, switch))
    elif isinstance(switch, _Switch) and switch.is_on is False:
        for seen in _SEEN.get(Journal.of(m), [])[-_MOST_RUNS:]:
            seen.run.is_in_idle_model |= (
                seen.result.serial > switch.serial and m.place in seen.run.place.stack
            )


def _effect(layer: Layer) -> Effect | None:
    if "Dropout" in layer.base:
        rate = layer.options.get(0, "p")
        return Effect.DROPOUT if rate is None or constant(rate) else None
    keeps_statistics = (layer.options.get(4, "track_running_stats") or TRUE).truth()
    return Effect.STATISTICS if "BatchNorm" in layer.base and keeps_statistics else None


def _operated(m: Machine, result: Data) -> None:
    name, args = result.called or ("", Arguments())
    if (
        name in DROPOUTS and name.startswith("dropout") and m.context.layer is None
    ):  # the others default to off
        is_told = args.get(2, "training", "train") is not None or args.spread
        if not is_told and (args.get(1, "p") or TRUE).truth() is not False:
            run = Run(Effect.DROPOUT, m.at, m.place, m.place, is_on=True, is_function=True)
            _SEEN.setdefault(Journal.of(m), []).append(_Seen(run, result))


def _weights(module: Module | None) -> set[AbstractNode]:
    return (
        {part.value for part in module.parts() if isinstance(part.value, tensors.Leaf)} if module else set()
    )


def _note_training(seen: _Seen, taken: Pass, journal: Journal) -> None:
    run, switched = seen.run, _weights(seen.switch.module if seen.switch else None)
    weights = _weights(seen.layer) or switched
    for request in taken.requests:
        held = set(request.sources or ())
        if request.implied_by != taken.place and (not weights or not held.isdisjoint(weights)):
            run.training, run.is_switched_whole = taken.place, held <= switched
            run.is_judged_by_another = any(each.is_weight and each not in held for each in taken.leaves)
            loads = (calls_named(place.document, ["load_state_dict"]) for place in taken.place.stack)
            run.is_fresh = taken is journal.passes[0] and not any(loads)


def _is_exposed(node: AbstractNode) -> bool:
    return isinstance(node, tensors.Leaf) and node.is_exposed


def _judge(m: Machine, journal: Journal) -> None:
    runs, passes = _SEEN.pop(journal, []), [each for each in journal.passes if not each.is_supposed]
    if len(runs) > _MOST_RUNS or not all(each.whole_program for each in passes):
        return
    # Code that is not followed may have switched a model that it was given.
    if runs and any(_is_exposed(leaf) for each in passes for leaf in each.leaves):
        return
    through: dict[Run, Pass] = {}
    for seen in runs:
        seen.run.is_behind_loss = any(seen.result in each.behind for each in passes)
        if taken := next((each for each in passes if seen.result in each.reached), None):
            seen.run.gets_gradient, through[seen.run] = True, taken
            _note_training(seen, taken, journal)
    active = {(run.layer, taken) for run, taken in through.items() if run.is_on}
    # The last turn of a loop has no next one in view, so a run counts as its line does in any turn.
    used = {run.place for run, *_ in runs if run.is_behind_loss}
    for run, *_ in runs:
        run.is_behind_loss |= run.place in used
        run.is_beside_an_active_pass = (run.layer, through.get(run)) in active
    for trained, fact in wrong_switches([seen.run for seen in runs]):
        tell(through[trained], fact)


METHODS_OF_MODULES["train"] = _switch
modules.WATCHERS.append(_called)
operations.WATCHERS.append(_operated)
AT_THE_END.append(_judge)

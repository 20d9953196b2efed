"""Judge the modes in which a program has run its dropout and its batch normalisation."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from tapewright.analysis import held_out
from tapewright.graph.facts.layers import Effect, Slip, WrongSwitch
from tapewright.source.places import NOWHERE, Place, callee_name
from tapewright.source.statements import uncalled

DROPOUTS = ("dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout", "feature_alpha_dropout")
_SCORES = re.compile(r"eq|equal|\w*(_loss|accuracy|entropy|_error|_score|_logits)")
_ADVICE = {
    Slip.LEFT_OFF: "call `train()` on the model before it trains again",
    Slip.LEFT_ON: "call `eval()` on the model before this, and `train()` before it trains again",
    Slip.UNCALLED: "write `eval()`",
    Slip.SWITCHED_ON: "call `eval()` here",
    Slip.OUT_OF_REACH: "make the layer in `__init__`, and keep it in an attribute or an `nn.ModuleList`",
}
_FOR_A_FUNCTION = "pass `training=self.training`"


@dataclass(eq=False)
class Run:
    """One way in which a program runs a layer, or a function, that has two modes."""

    effect: Effect
    layer: object
    """Equal for the runs of one layer."""
    made: Place
    place: Place
    is_on: bool
    is_function: bool
    is_in_idle_model: bool = False
    """Some module around it is in evaluation mode."""
    switch: Place | None = None
    """The `train()` or `eval()` that last reached it."""
    is_switched_alone: bool = False
    gets_gradient: bool = False
    is_behind_loss: bool = False

    training: Place | None = None
    """The `backward` through which its network is trained. The rest is known only with one."""
    is_switched_whole: bool = False
    """The switch was called on a module that holds all that is trained."""
    is_judged_by_another: bool = False
    """As a generator is. Such models are sampled in training mode by custom."""
    is_fresh: bool = False
    """This was the first step, from initial weights."""
    is_beside_an_active_pass: bool = False
    """The same step also ran the layer in training mode."""

    @property
    def is_in_written_mode(self) -> bool:
        """Whether it is a function that is given `True` or `False`, as for Monte Carlo dropout."""
        mode = self.made.argument(2, "training") if self.is_function else None
        return mode is not None and isinstance(mode.node, ast.Constant)


def wrong_switches(runs: list[Run]) -> Iterator[tuple[Run, WrongSwitch]]:
    """Each with a run that trains the layer."""
    by_layer = defaultdict(list)
    for run in runs:
        by_layer[run.layer].append(run)
    for own in by_layer.values():
        if training := [run for run in own if run.training]:
            yield from _left_off(own, training)
            left_on = (_left_on(run, training) for run in own if run.is_on and run.place is not NOWHERE)
            yield from ((training[0], found) for found in left_on if found)


def _left_off(runs: list[Run], training: list[Run]) -> Iterator[tuple[Run, WrongSwitch]]:
    was_on = any(run.is_on for run in training)
    off = [run for run in training if not run.is_on and not run.is_beside_an_active_pass]
    is_useless = not was_on and any(run.is_fresh for run in off)
    # One switch that was made for the training itself shows that the mode is meant.
    if all(_is_left_over(run, runs, was_on=was_on) or (is_useless and run.is_switched_whole) for run in off):
        for run in off[:1]:
            if run.switch and run.switch is not NOWHERE and not run.is_in_written_mode:
                yield run, _fact(Slip.LEFT_OFF, run.switch, run)


def _is_left_over(run: Run, runs: list[Run], *, was_on: bool) -> bool:
    """Whether its mode was set for some other pass."""
    if run.switch is None or run.is_switched_alone:
        return False
    served = [each for each in runs if each.switch == run.switch and not (each.is_on or each.gets_gradient)]
    if was_on:
        return bool(served)
    # A loaded model may be fine-tuned with its statistics held still, and be validated in that same mode.
    scope = run.switch.scope
    is_local = any(scope in _scopes(each.place) for each in served) and scope not in _scopes(run.place)
    return is_local and run.is_switched_whole


def _left_on(run: Run, training: list[Run]) -> WrongSwitch | None:
    start, backward = _start(run.place), training[0].training
    assert backward
    if run.is_switched_alone or run.gets_gradient or run.is_in_written_mode:
        return None
    if run.is_in_idle_model:
        is_apart = run.made.argument(2, "training") is None if run.is_function else run.switch is None
        is_wrong = is_apart and not held_out.is_sampled(start, backward)
        return _fact(Slip.OUT_OF_REACH, run.made, run) if is_wrong else None
    if run.is_behind_loss or training[0].is_judged_by_another or held_out.is_sampled(start, backward):
        return None
    starts = [_start(each.place) for each in training]
    shared = {place.node for each in starts for place in each.stack}
    own = next((place for place in reversed(start.stack) if place.node not in shared), None)
    # A helper that takes no data gives the training loss, wherever it is called.
    if own is None or (own != start and own.code.endswith("()")) or not _is_scored(start, starts):
        return None
    if named := uncalled(own, "eval"):
        return _fact(Slip.UNCALLED, named, run)
    is_for_training = run.switch is None or any(
        e.switch and e.switch.node is run.switch.node for e in training
    )
    if run.switch and not is_for_training and _is_just_before(run.switch, start):
        return _fact(Slip.SWITCHED_ON, run.switch, run)
    return _fact(Slip.LEFT_ON, own, run)


def _is_just_before(switch: Place, start: Place) -> bool:
    return any(p.scope is switch.scope and p.node.lineno > switch.node.lineno for p in start.stack)


def _is_scored(result: Place, trained: list[Place]) -> bool:
    """Whether it is compared with something, or goes into a metric or into the training's own loss."""
    losses = set(map(_criterion, trained))
    for use in held_out.uses(result):
        match use.node:
            case ast.BinOp(left, ast.Sub(), right) | ast.Compare(left, [ast.Eq() | ast.NotEq()], [right]):
                if not isinstance(left, ast.Constant) and not isinstance(right, ast.Constant):
                    return True
            case ast.Call() if use != result and (name := callee_name(use.node)):
                if _SCORES.fullmatch(name) or (name in losses and _takes_two(use.node)):
                    return True
    return False


def _criterion(result: Place) -> str | None:
    """The name of the first thing that scores it."""
    for use in held_out.uses(result):
        name = callee_name(use.node) or ""
        if use != result and (_takes_two(use.node) or _SCORES.fullmatch(name)):
            return name
    return None


def _takes_two(node: ast.AST) -> bool:
    """As a criterion does, which is a name of the program's or an attribute of its own object."""
    match node:
        case ast.Call(ast.Name() | ast.Attribute(ast.Name("self")), [_, _]):
            return True
    return False


def _start(place: Place) -> Place:
    """The call of the whole network."""
    stack = place.stack
    inside = [depth for depth, each in enumerate(stack) if getattr(each.scope, "name", "") == "forward"]
    return stack[max(inside[0] - 1, 0) if inside else -1]


def _scopes(place: Place) -> list[ast.AST]:
    return [each.scope for each in place.stack]


def _fact(slip: Slip, place: Place, run: Run) -> WrongSwitch:
    advice = _FOR_A_FUNCTION if slip is Slip.OUT_OF_REACH and run.is_function else _ADVICE[slip]
    return WrongSwitch(slip, run.effect, place, run.made, _start(run.place), advice)

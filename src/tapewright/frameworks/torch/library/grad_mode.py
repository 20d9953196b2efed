"""What switches gradients off, and the functions that run other functions."""

from __future__ import annotations

import ast

from tapewright.frameworks.torch.library import tensors
from tapewright.frameworks.torch.library.idiom import IDIOM
from tapewright.graph import Op
from tapewright.interpret.classes import Class, Instance
from tapewright.interpret.containers import Sequence, map_structure
from tapewright.interpret.core import NONE, Arguments, Data, Items, Machine, Pause, Switch, Value
from tapewright.interpret.functions import Function
from tapewright.interpret.symbols import CLASS_METHODS, FUNCTIONS, registers
from tapewright.interpret.values import TRUE, Builtin, Choice, Wrapper, is_none


class Mode(Value):
    """A context manager that is also a decorator. With no pause of its own, it leaves gradients alone."""

    def __init__(self, pause: Value | None, entered: Value = NONE) -> None:
        super().__init__()
        self._pause, self._entered = pause, entered

    def enter(self, m: Machine) -> Value:
        if self._pause:
            m.context = m.context._replace(switch=Switch(self._pause))
        return self._entered

    def call(self, m: Machine, args: Arguments) -> Value:
        return Wrapper(args.first, self.run)

    def run(self, m: Machine, function: Value, args: Arguments) -> Value:
        with m.within(m.context):
            self.enter(m)
            return function.call(m, args)

    def contents(self) -> tuple[()]:
        return ()


def _pause(m: Machine, *, is_on: bool | None) -> Value:
    return NONE if is_on else Pause(m.place) if is_on is False else m.plain()


def _applied(m: Machine, args: Arguments, pause: Value) -> Value:
    """As a decorator it may be written without brackets."""
    mode = Mode(pause)
    return mode.call(m, args) if isinstance(args.first, Function | Builtin) else mode


@registers(FUNCTIONS, "torch.no_grad torch.autograd.no_grad")
def _no_grad(m: Machine, args: Arguments) -> Value:
    return _applied(m, args, Pause(m.place))


@registers(FUNCTIONS, "torch.enable_grad torch.autograd.enable_grad")
def _enable_grad(m: Machine, args: Arguments) -> Value:
    return _applied(m, args, NONE)


@registers(FUNCTIONS, "torch.inference_mode torch.autograd.inference_mode")
def _inference_mode(m: Machine, args: Arguments) -> Value:
    is_off = isinstance(args.first, Function | Builtin) or (args.get(0, "mode") or TRUE).truth()
    return _applied(m, args, _pause(m, is_on=None if is_off is None else not is_off))


@registers(FUNCTIONS, "torch.set_grad_enabled torch.autograd.set_grad_enabled")
def _set_grad_enabled(m: Machine, args: Arguments) -> Value:
    pause = _pause(m, is_on=args.first.truth())
    if isinstance(m.place.parent, ast.Expr):
        m.context.switch.turn(m, pause)
    return Mode(pause)


FUNCTIONS["torch.amp.autocast"] = lambda m, args: Mode(None)


@registers(FUNCTIONS, "contextlib.contextmanager")
def _context_manager(m: Machine, args: Arguments) -> Value:
    return Wrapper(args.first, _manage) if m.context.idiom is IDIOM else m.unknown(args.first)


def _manage(m: Machine, generator: Value, args: Arguments) -> Value:
    """Its two halves are followed at once, so whatever they change is left open."""
    ran = m.branch([True, False], lambda runs: generator.call(m, args) if runs else NONE)
    options = ran.options if isinstance(ran, Choice) else ()
    yielded = next((each for each in options if isinstance(each, Sequence)), None)
    if yielded is None or yielded.yielded_under is None:
        return m.unknown(generator, *args.everything)
    return Mode(yielded.yielded_under, m.join(yielded.items.values))


@registers(FUNCTIONS, "torch.compile torch.jit.script torch.jit.trace torch.func.vmap")
def _same_function(m: Machine, args: Arguments) -> Value:
    return args.get(0, "model", "obj", "func") or Builtin(_same_function)


@registers(FUNCTIONS, "torch.utils.checkpoint.checkpoint")
def _checkpoint(m: Machine, args: Arguments) -> Value:
    """The reentrant kind is joined to the graph only through its inputs."""
    keywords = dict(args.keywords)
    is_reentrant = (keywords.pop("use_reentrant", None) or (m.plain() if args.spread else TRUE)).truth()
    keywords.pop("preserve_rng_state", None)
    given = Arguments(args.positional[1:], keywords, args.spread)
    is_lost = is_reentrant is not False and tensors.is_tracked(m, Sequence(given.everything)) is False
    pause = _pause(m, is_on=False if is_reentrant else None) if is_lost and not tensors.is_paused(m) else None
    return Mode(pause).run(m, args.first, given)


@registers(CLASS_METHODS, "torch.autograd.Function.apply")
def _apply(m: Machine, cls: Class, args: Arguments) -> Value:
    """Whatever `forward` does, `backward` alone decides where gradients go."""
    context, backward = Instance(m, None), cls.member(m, "backward")
    context.state["save_for_backward"] = Builtin(lambda m, saved: _save(m, context, saved))
    outputs = cls.get(m, "forward").call(m, args if cls.member(m, "setup_context") else args.after(context))
    returned = backward.call(m, Arguments([context], spread=[m.operation([])])) if backward else m.unknown()
    slopes = returned.items if isinstance(returned, Sequence) else Items([returned])
    is_clear = backward and slopes.exact and len(slopes.values) >= len(args.positional) and not args.spread
    lost = [value for value, slope in zip(args.positional, slopes.values, strict=False) if is_none(slope)]
    kept = [value for value in args.everything if not is_clear or value not in lost]
    cut = [m.operation([each], Op.OTHER, "custom-gradient") for each in m.leaves(lost)[0] if is_clear]

    def joined(output: Value) -> Value:
        result = m.operation([*m.leaves(kept)[0], *(each for each in cut if each.learned)])
        result.shape = output.shape if isinstance(output, Data) else None
        result.doubt = None if is_clear else "has a `backward` that could not be followed"
        return result

    return map_structure(outputs, joined)


def _save(m: Machine, context: Instance, saved: Arguments) -> Value:
    context.set(m, "saved_tensors", Sequence(Items(saved.everything, exact=not saved.spread)))
    return NONE

"""Libraries that call a program's main function with what its user typed."""

from __future__ import annotations

from tapewright.interpret import options
from tapewright.interpret.core import NONE, Arguments, Machine, Value
from tapewright.interpret.functions import Function
from tapewright.interpret.symbols import FUNCTIONS, registers
from tapewright.interpret.values import ANYTHING, Builtin


def _start(m: Machine, main: Value) -> Value:
    """Each parameter is an option, and none is a model."""
    if not isinstance(main, Function):
        return main.call(m, Arguments(spread=[ANYTHING]))
    return main.call(m, Arguments([options.typed(m, name) for name in main.parameters]))


@registers(FUNCTIONS, "absl.app.run typer.run fire.Fire")
def _run(m: Machine, args: Arguments) -> Value:
    main = args.get(0, "main", "function", "component")
    return _start(m, main) if isinstance(main, Function) else m.call_unknown(ANYTHING, args)


@registers(FUNCTIONS, "click.command hydra.main")
def _command(m: Machine, args: Arguments) -> Value:
    def decorate(m: Machine, given: Arguments) -> Value:
        return Builtin(lambda m, _: _start(m, given.first) and NONE)

    return decorate(m, args) if isinstance(args.first, Function) else Builtin(decorate)


@registers(FUNCTIONS, "click.option click.argument")
def _parameter(m: Machine, args: Arguments) -> Value:
    return Builtin(lambda m, given: given.first)

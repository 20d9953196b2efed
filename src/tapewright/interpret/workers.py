"""Threads and processes, in which A3C and its kin train. Each is followed at its `start`."""

from __future__ import annotations

from tapewright.interpret.classes import Class, Instance
from tapewright.interpret.core import NONE, Arguments, Items, Machine, Value
from tapewright.interpret.symbols import BASES, registers
from tapewright.interpret.values import ANYTHING, Builtin, is_none


class Worker(Instance):
    def inherited(self, m: Machine, name: str) -> Value:
        own = {"__init__": self._initialize, "start": self._start, "run": self._run}
        return Builtin(own[name]) if name in own else super().inherited(m, name)

    def _initialize(self, m: Machine, args: Arguments) -> Value:
        target, given = args.get(1, "target"), args.get(3, "args")
        items = given.elements(m) if given else Items(())
        passed = Arguments([*items.values]) if items.exact else Arguments(spread=[*items.values])
        if args.get(4, "kwargs"):
            passed.spread.append(ANYTHING)
        if target and not is_none(target):
            m.write(self, "<target>", Builtin(lambda m, _: target.call(m, passed)))
        return NONE

    def _run(self, m: Machine, args: Arguments) -> Value:
        return self.state["<target>"].call(m, args) if "<target>" in self.state else NONE

    def _start(self, m: Machine, args: Arguments) -> Value:
        m.unseen_code_ran = True  # the rest of the program goes on meanwhile
        with m.within(m.context._replace(tapes=frozenset())):
            self.method(m, "run").call(m, Arguments())
        return NONE


@registers(BASES, "threading.Thread multiprocessing.Process")
def _worker(m: Machine, dotted: str, cls: Class | None) -> Instance:
    return Worker(m, cls)

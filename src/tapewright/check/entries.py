"""Where to start following a file.

First from its top, as Python would. Then from each function and class that has to do with gradients and was
not reached that way, with arguments about which nothing is known.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from operator import attrgetter

from tapewright.check import variants
from tapewright.check.judging import Judge, Results
from tapewright.frameworks import FRAMEWORKS, Framework
from tapewright.graph import Unknown
from tapewright.interpret.budget import MAX_STEPS, TooLongError
from tapewright.interpret.classes import Class, is_placeholder
from tapewright.interpret.core import Arguments, Const, Value
from tapewright.interpret.functions import Function
from tapewright.interpret.interpreter import Interpreter
from tapewright.interpret.project import Project
from tapewright.interpret.scopes import Scope
from tapewright.interpret.values import ANYTHING
from tapewright.source.document import Document
from tapewright.source.mentions import calls_named, key_of
from tapewright.source.places import callee_name

LIBRARIES = [framework.library() for framework in FRAMEWORKS]
TRAINING_CALLS = [name for library in LIBRARIES for name in library.TRAINING_CALLS]

_CALLER_LEVELS = 2
_STEPS_IN_ANY_FILE = 2 * MAX_STEPS
_CHARACTERS_FOR_A_STEP = 2
_line = attrgetter("lineno")


class Exploration:
    """Follows one file or notebook into the results. `complete` is False if some of it was too long."""

    def __init__(
        self,
        project: Project,
        documents: list[Document],
        results: Results,
        *,
        whole: bool,
        about: frozenset[str] | None,
        callees: frozenset[str],
    ) -> None:
        self._documents, self._scope = documents, Scope()
        self._scope.state["__name__"] = Const("__main__")
        self._m = Interpreter(project, documents[0], self._scope)
        self._m.whole_program = whole
        self._frameworks = _written_for(documents)
        self._m.context = self._m.context._replace(idiom=self._frameworks[0].library().IDIOM)
        size = sum(len(document.text) for document in documents)
        self._steps_left = max(_STEPS_IN_ANY_FILE, size // _CHARACTERS_FOR_A_STEP)
        self._judge, self._results = Judge(documents, results, about), results
        self._wanted = [*(name for f in self._frameworks for name in f.library().TRAINING_CALLS), *callees]
        self.complete = True
        self._explore(self._from_the_top)
        self._list_calls_not_followed()
        results.followed.update(map(key_of, self._m.followed))
        results.has_doubts |= self._m.unseen_code_ran

    def _from_the_top(self) -> None:
        m = self._m
        for document in self._documents:
            m.context = m.context._replace(document=document)
            for statement in document.tree.body:  # go on past a `raise`: the definitions after it count too
                m.execute([statement])

    def _explore(self, start: Callable[[], object]) -> None:
        m = self._m
        mark, is_whole, m.options = m.log.mark, m.whole_program, {}
        self._follow(start)
        is_from_the_top = start == self._from_the_top
        unknown = self._judge.judge(m.gradients, is_from_the_top=is_from_the_top)
        further = variants.worth_following(unknown, m.options, is_from_the_top=is_from_the_top)
        defined = [each for each in m.defined if getattr(each, "document", None) in self._documents]
        if defined:
            self._forget_globals()
        for entry in self._unreached(defined):
            self._explore(entry)
        m.log.undo(mark)
        was_complete = self.complete  # what a variant does not get to stays unknown
        for variant in further:
            m.assumed, m.whole_program = variant.assumed, is_whole
            self._follow(start)
            self._judge.judge_variant(m.gradients, variant)
            m.log.undo(mark)
        m.assumed, self.complete = None, was_complete

    def _follow(self, start: Callable[[], object]) -> None:
        m = self._m
        m.gradients, m.defined, m.at_exit, m.computed = [], [], [], []
        m.steps_left = allowance = min(MAX_STEPS, self._steps_left)
        try:
            with m.limited_memory():
                start()
                m.whole_program = False
                for finish in m.at_exit:
                    finish()
        except TooLongError:
            self.complete = m.whole_program = False
            for request in m.gradients:  # what the program does with them later was not seen
                request.filtered = True
        self._steps_left -= allowance - m.steps_left
        m.steps_left = MAX_STEPS

    def _list_calls_not_followed(self) -> None:
        reason = (
            "was never reached" if self.complete else "was not reached, since the file has too many paths"
        )
        for call in (c for each in self._documents for f in self._frameworks for c in f.gradient_calls(each)):
            if call.node not in self._m.own_calls:
                self._judge.note_unjudged(call, self._m.unfollowed.get(call.node) or Unknown(call, reason))

    def _forget_globals(self) -> None:
        """Functions that are not followed may have set the flags and filled the lists."""
        for name, value in list(self._scope.state.items()):
            if is_placeholder(value) and not str(name).isupper():
                self._m.write(self._scope, name, self._m.foreign(str(name)))

    def _unreached(self, defined: list[Value]) -> Iterator[Callable[[], object]]:
        """Lazily, since following one entry may reach the later ones."""
        followed = self._m.followed
        functions = {each.node: each for each in defined if isinstance(each, Function)}
        for function in _callers_first(list(functions.values()), self._wanted):
            if function.node not in followed and self._steps_left > 0:
                followed.add(function.node)
                open_before = len(self._results.provisional)
                yield partial(self._call, function)
                if len(self._results.provisional) > open_before:
                    self._results.awaited.add((function.owner or function).name)
        for cls in defined:
            if isinstance(cls, Class) and self._steps_left > 0:
                yield from filter(None, (library.trial_of(self._m, cls) for library in LIBRARIES))

    def _call(self, function: Function) -> None:
        m, owner, receiver = self._m, function.owner, []
        with m.within(m.context._replace(document=function.document)):
            m.at = function.node
            if owner and function.parameters[:1] == ["self"]:
                receiver = [owner.new(m) if function.name == "__init__" else owner.any_instance(m)]
            function.call(m, Arguments([*receiver], spread=[ANYTHING]))


def _written_for(documents: list[Document]) -> list[Framework]:
    """The frameworks that they show signs of, the likeliest first."""
    claims = {each: max(map(each.library().IDIOM.claim, documents)) for each in FRAMEWORKS}
    return sorted(filter(claims.get, claims), key=claims.__getitem__, reverse=True) or FRAMEWORKS[:1]


def _callers_first(functions: list[Function], wanted: list[str]) -> list[Function]:
    """The functions that train, after those that call them: a caller shows what the arguments are."""
    rest, ordered = functions, list[Function]()
    for _ in range(_CALLER_LEVELS + 1):
        level = _callees(rest, wanted)
        if not level:
            break
        wanted = [function.name for function in level if not function.name.startswith("__")]
        among_them = _callees(list(level), wanted).values() if len(level) > 1 else ()
        callers = Counter(name for names in among_them for name in names)
        ordered = sorted(level, key=lambda function: callers[function.name]) + ordered
        rest = [function for function in rest if function not in level]
    return ordered


def _callees(functions: list[Function], names: list[str]) -> dict[Function, set[str | None]]:
    """For each function that calls any of these names: which of them."""
    calls = {each: sorted(calls_named(each, names), key=_line) for each in {f.document for f in functions}}
    found = {}
    for function in functions:
        node, own = function.node, calls[function.document]
        first = bisect_left(own, node.lineno, key=_line)
        if held := own[first : bisect_right(own, node.end_lineno or node.lineno, key=_line)]:
            found[function] = set(map(callee_name, held))
    return found

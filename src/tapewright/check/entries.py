"""Where to start following a file.

First from its top, as Python would. Then from each function and class that has to do with gradients and was
not reached that way, with arguments about which nothing is known.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from tapewright.analysis import Fault
from tapewright.findings import Finding, Site
from tapewright.frameworks import FRAMEWORKS, framework_named
from tapewright.graph import Unknown
from tapewright.interpret import calls
from tapewright.interpret.classes import Class, is_placeholder
from tapewright.interpret.core import MAX_STEPS, Arguments, Const, TooLongError, Value
from tapewright.interpret.functions import Function
from tapewright.interpret.interpreter import Interpreter
from tapewright.interpret.nodes import Request
from tapewright.interpret.project import Project
from tapewright.interpret.scopes import Scope
from tapewright.interpret.values import ANYTHING
from tapewright.rules.diagnosis import diagnose, unknown_site
from tapewright.source.document import Document
from tapewright.source.mentions import calls_named, holds
from tapewright.source.places import callee_name

LIBRARIES = [framework.library() for framework in FRAMEWORKS]
TRAINING_CALLS = [name for library in LIBRARIES for name in library.TRAINING_CALLS]

_CALLER_LEVELS = 2
_MOST_STEPS_IN_A_FILE = 2 * MAX_STEPS


@dataclass
class Results:
    findings: list[Finding] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    provisional: list[Site] = field(default_factory=list)
    """Unknown for want of a caller. A verdict that is reached from another file takes their place."""


class Exploration:
    """Follows one file or notebook. `complete` is False if some of it was too long to follow."""

    def __init__(self, project: Project, documents: list[Document], *, whole: bool) -> None:
        self._documents, self._scope = documents, Scope()
        self._scope.state["__name__"] = Const("__main__")
        self._m = Interpreter(project, documents[0], self._scope)
        self._m.whole_program = whole
        self._steps_left = _MOST_STEPS_IN_A_FILE
        self.results = Results()
        self.complete = True
        self._explore(self._from_the_top)
        self._list_calls_not_followed()

    def _from_the_top(self) -> None:
        m = self._m
        for document in self._documents:
            m.context = m.context._replace(document=document)
            for statement in document.tree.body:  # go on past a `raise`: the definitions after it count too
                m.execute([statement])

    def _explore(self, start: Callable[[], object]) -> None:
        m = self._m
        mark = m.log.mark
        m.gradients, m.defined, m.at_exit = [], [], []
        m.steps_left = allowance = min(MAX_STEPS, self._steps_left)
        try:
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
        for request in m.gradients:
            self._judge(request, is_from_the_top=start == self._from_the_top)
        defined = [each for each in m.defined if getattr(each, "document", None) in self._documents]
        if defined:
            self._forget_globals()
        for entry in self._unreached(defined):
            self._explore(entry)
        m.log.undo(mark)

    def _judge(self, request: Request, *, is_from_the_top: bool) -> None:
        framework, rules = framework_named(request.framework), request.rules
        call = calls.describe(request, framework, self._m.gradients)
        _, _, findings, site = diagnose(call, framework.phrases, partial(_is_among, rules))
        self.results.findings += findings
        for place in [*request.repeated_at, *[request.place] * (not request.is_supposed)]:
            is_provisional = (
                site.verdict == "unknown" and not is_from_the_top and place.document in self._documents
            )
            sites = self.results.provisional if is_provisional else self.results.sites
            sites.append(replace(site, location=place.location))

    def _list_calls_not_followed(self) -> None:
        judged = {site.location for site in (*self.results.sites, *self.results.provisional)}
        reason = (
            "was never reached" if self.complete else "was not reached, since the file has too many paths"
        )
        for call in (c for each in self._documents for f in FRAMEWORKS for c in f.gradient_calls(each)):
            if call.location not in judged and call.node not in self._m.own_calls:
                doubt = self._m.unfollowed.get(call.node) or Unknown(call, reason)
                self.results.provisional.append(unknown_site(call, doubt))

    def _forget_globals(self) -> None:
        """Functions that are not followed may have set the flags and filled the lists."""
        for name, value in list(self._scope.state.items()):
            if is_placeholder(value) and not str(name).isupper():
                self._m.write(self._scope, name, self._m.foreign(str(name)))

    def _unreached(self, defined: list[Value]) -> Iterator[Callable[[], object]]:
        """Lazily, since following one entry may reach the later ones."""
        followed = self._m.followed
        functions = {each.node: each for each in defined if isinstance(each, Function)}
        for function in _callers_first(list(functions.values())):
            if function.node not in followed and self._steps_left > 0:
                followed.add(function.node)
                yield partial(self._call, function)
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


def _is_among(rules: frozenset[str] | None, fault: Fault) -> bool:
    return rules is None or (fault.rule in rules and fault.symptom != "silent")


def _callers_first(functions: list[Function]) -> list[Function]:
    """The functions that train, after those that call them: a caller shows what the arguments are."""
    rest, ordered, wanted = functions, list[Function](), TRAINING_CALLS
    for _ in range(_CALLER_LEVELS + 1):
        found = {each: calls_named(each, wanted) for each in {function.document for function in rest}}
        level = [f for f in rest if any(holds(f.node, call) for call in found[f.document])]
        if not level:
            break
        wanted = [function.name for function in level if not function.name.startswith("__")]
        ordered = sorted(level, key=partial(_callers_among, level, _calls_in(level, wanted))) + ordered
        rest = [function for function in rest if function not in level]
    return ordered


def _calls_in(functions: list[Function], names: list[str]) -> list[ast.Call]:
    return (
        [call for each in {f.document for f in functions} for call in calls_named(each, names)]
        if functions[1:]
        else []
    )


def _callers_among(functions: list[Function], calls: list[ast.Call], callee: Function) -> int:
    own = [call for call in calls if callee_name(call) == callee.name]
    return sum(any(holds(function.node, call) for call in own) for function in functions)

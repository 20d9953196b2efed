"""Where to start following a file.

First from its top, as Python would. Then from each function and class that has to do with gradients and was
not reached that way, with arguments about which nothing is known.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from operator import attrgetter

from tapewright.analysis import Fault, Flow, Terms
from tapewright.check import each_option
from tapewright.check.concern import concerns_call, concerns_fault
from tapewright.findings import Finding, Location, Site
from tapewright.frameworks import FRAMEWORKS, framework_named
from tapewright.graph import Op, Unknown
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
from tapewright.source.mentions import FunctionKey, calls_named, key_of
from tapewright.source.places import callee_name

LIBRARIES = [framework.library() for framework in FRAMEWORKS]
TRAINING_CALLS = [name for library in LIBRARIES for name in library.TRAINING_CALLS]

_CALLER_LEVELS = 2
_STEPS_IN_ANY_FILE = 2 * MAX_STEPS
_CHARACTERS_FOR_A_STEP = 2
_line = attrgetter("lineno")


@dataclass
class Results:
    findings: list[Finding] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    provisional: list[Site] = field(default_factory=list)
    """Unknown for want of a caller. A verdict that is reached from another file takes their place."""
    followed: set[FunctionKey] = field(default_factory=set)
    takes_gradients: bool = False
    has_doubts: bool = False
    """`run` may find a fault that is not among the findings, even if the provisional sites are settled."""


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
    ) -> None:
        self._documents, self._scope = documents, Scope()
        self._scope.state["__name__"] = Const("__main__")
        self._m = Interpreter(project, documents[0], self._scope)
        self._m.whole_program = whole
        size = sum(len(document.text) for document in documents)
        self._steps_left = max(_STEPS_IN_ANY_FILE, size // _CHARACTERS_FOR_A_STEP)
        self._results, self._about = results, about
        self._judged: set[Location] = set()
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
        doubts = [self._judge(each, is_from_the_top=start == self._from_the_top) for each in m.gradients]
        options = list(m.options.items()) if any(doubts) else []
        defined = [each for each in m.defined if getattr(each, "document", None) in self._documents]
        if defined:
            self._forget_globals()
        for entry in self._unreached(defined):
            self._explore(entry)
        m.log.undo(mark)
        was_complete = self.complete  # what an option's program does not get to stays unknown
        for option, place in options[::-1][: each_option.MOST_VALUES]:  # the last are nearest to the loss
            m.assumed, m.whole_program, m.options = option, is_whole, {option: place}
            self._follow(start)
            for request in m.gradients:
                self._judge(request, is_from_the_top=True)
            m.log.undo(mark)
        m.assumed, self.complete = None, was_complete

    def _follow(self, start: Callable[[], object]) -> None:
        m = self._m
        m.gradients, m.defined, m.at_exit = [], [], []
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

    def _judge(self, request: Request, *, is_from_the_top: bool) -> bool:
        """Returns whether the verdict may differ with the program's options."""
        framework, rules = framework_named(request.framework), request.rules
        call = calls.describe(request, framework, self._m.gradients)
        assumed = self._m.assumed
        applies = partial(_is_among, rules, is_optional=assumed is not None)
        flow, faults, findings, site = diagnose(call, framework.phrases, applies)
        if assumed and not faults:
            return False
        if assumed:
            findings = [each_option.with_option(each, assumed, self._m.options[assumed]) for each in findings]
        results, is_wanted = self._results, True
        if self._about is not None:
            pairs = zip(faults, findings, strict=True)
            findings = [each for fault, each in pairs if concerns_fault(self._about, flow, fault, each)]
            is_wanted = bool(findings) if faults else concerns_call(self._about, flow)
        results.findings += findings
        is_open = site.verdict == "unknown" and not is_from_the_top
        places = [*request.repeated_at, *[request.place] * (not request.is_supposed)]
        for place in places:
            self._judged.add(place.location)
            is_provisional = is_open and place.document in self._documents
            if is_wanted:
                sites = results.provisional if is_provisional else results.sites
                sites.append(replace(site, location=place.location))
        results.takes_gradients |= bool(places)
        awaits_caller = (
            is_open and is_wanted and [place.document in self._documents for place in places] == [True]
        )
        if rules is not None or (site.verdict == "unknown" and not awaits_caller):
            results.has_doubts = True
        elif faults:
            results.has_doubts = results.has_doubts or _may_hide_a_fault(flow)
        return site.verdict == "unknown" and each_option.may_depend_on_one(flow)

    def _list_calls_not_followed(self) -> None:
        reason = (
            "was never reached" if self.complete else "was not reached, since the file has too many paths"
        )
        for call in (c for each in self._documents for f in FRAMEWORKS for c in f.gradient_calls(each)):
            if call.location not in self._judged and call.node not in self._m.own_calls:
                doubt = self._m.unfollowed.get(call.node) or Unknown(call, reason)
                if self._about is None:
                    self._results.provisional.append(unknown_site(call, doubt))
                else:
                    self._results.has_doubts = True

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


def _may_hide_a_fault(flow: Flow) -> bool:
    """A call with a fault is not asked for its doubts, and may have a second fault where it is unknown."""
    is_unsure = any(node.unknown or (node.op is Op.CHOICE and node.inputs[1:]) for node in flow.ancestors)
    return is_unsure or bool(Terms(flow).doubtful)


def _is_among(rules: frozenset[str] | None, fault: Fault, *, is_optional: bool) -> bool:
    if is_optional and not each_option.is_never_meant(fault):
        return False
    return rules is None or (fault.rule in rules and fault.symptom != "silent")


def _callers_first(functions: list[Function]) -> list[Function]:
    """The functions that train, after those that call them: a caller shows what the arguments are."""
    rest, ordered, wanted = functions, list[Function](), TRAINING_CALLS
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

"""What the findings of all rules share: the headline, the names, and the end of the story."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from tapewright.analysis import Fault, Flow, names
from tapewright.analysis.lines import Lines
from tapewright.findings import Finding, Level, Related
from tapewright.graph import Source
from tapewright.rules.phrases import Phrases
from tapewright.rules.words import Step, Words
from tapewright.source.places import NOWHERE, Place

__all__ = ["Step", "Wording", "Words", "first_operand", "operation"]

_FOLLOWED_CUTS = ("custom-gradient", "zero-gradient-op")
"""The framework learns of these only in the backward pass."""


class Wording:
    def __init__(self, flow: Flow, phrases: Phrases) -> None:
        self.flow, self.call, self.phrases, self.lines = flow, flow.call, phrases, Lines(flow.call)
        self.stops = f"the {phrases.recorder} stops here"
        self.target = names.of_target(flow.call)
        self.variables = f"{phrases.variable}s"
        self.listed = f"the {phrases.sources}"
        """Where the program lists what it trains."""
        if flow.call.implies_sources:
            self.listed = "the optimizer" if names.list_of_sources(flow.call) else "the update"

    def finding(self, fault: Fault, words: Words, level: Level) -> Finding:
        location = fault.place.location
        term: Step = (
            fault.joins.place if fault.joins else None,
            "so this term changes the value of the loss and not its gradient",
        )
        related = {location: ""}
        for place, message in (*words.story, term, (self.call.place, words.outcome or self._outcome(fault))):
            if place is not None and place is not NOWHERE:
                related.setdefault(place.location, message)
        steps = tuple(Related(message, where) for where, message in related.items() if message)
        variables = tuple(names.of_source(self.call, source) for source in fault.sources)
        headline = words.headline or self._headline(fault)
        level = "warning" if fault.may_be_meant else words.level or level
        said = headline, words.label, words.help
        return Finding(
            fault.rule, fault.symptom, *said, location, variables, steps, level, self.phrases.framework
        )

    def earlier_value(self, fault: Fault) -> Step:
        return self.lines.ran(fault.way[0].head), "the loss reads this earlier value, which has no gradient"

    def names(self, sources: Sequence[Source]) -> str:
        return names.listing(f"`{names.of_source(self.call, source)}`" for source in sources)

    def operand(self, place: Place) -> str:
        return self.phrases.causes.operand(place)

    def _share(self, sources: Sequence[Source]) -> str:
        call = self.call
        if call.observed and len(call.sources) > 1:
            kind = (
                self.variables if all(source.is_variable for source in call.sources) else self.phrases.sources
            )
            return f"{len(sources)} of {len(call.sources)} {kind}"
        # Reading the source does not show how many variables a layer has.
        is_whole_list = not call.observed and set(call.sources) <= set(sources)
        listed = names.list_of_sources(call)
        return listed.quoted if is_whole_list and listed else self.names(sources)

    def _headline(self, fault: Fault) -> str:
        if fault.symptom == "silent":
            return "a term of the loss trains nothing"
        if fault.symptom == "zero":
            return f"the gradient is zero for {self._share(fault.sources)}"
        return f"the loss is cut off from {self._share(fault.sources)}"

    def _outcome(self, fault: Fault) -> str:
        call = self.call
        if not call.sources:
            return "so nothing is trained"
        if fault.symptom == "silent":
            return "so the gradient is wrong, and no error says so"
        if call.observed and call.observed.raised:
            return "so taking the gradient fails"
        if self.phrases.refusal and fault.symptom == "none" and self._is_refused:
            return f"so this fails: {self.target} {self.phrases.refusal}"
        state = "zero" if fault.symptom == "zero" else "None"
        if len(fault.sources) == len(call.sources):
            is_one = len(fault.sources) == 1 and (call.observed or not fault.sources[0].is_variable)
            return f"so {'the' if is_one else 'every'} gradient is {state}"
        return f"so the gradient is {state} for {self.names(fault.sources)}"

    @property
    def _is_refused(self) -> bool:
        """Nothing that is followed lies behind the target as the framework sees it."""
        behind = self.flow.gets_gradient
        if not (self.call.implies_sources or self.call.target_argument):
            return False  # a transform of a function asks no questions
        if any(edge.cut in _FOLLOWED_CUTS for node in behind for edge in node.inputs):
            return False
        return not any(node.watched_at is not None or node.is_weight or node.unknown for node in behind)


def first_operand(place: Place) -> Place:
    """The tensor that a cut acts on: `x` in `x.numpy()`, `float(x)`, `np.einsum("ij", x)` or `a[0] = x`."""
    node, statement = place.node, place.statement.node
    if isinstance(statement, ast.Assign) and node in (statement, *statement.targets):
        return place.at(statement.value)
    if isinstance(node, ast.Call):
        if isinstance(node.func, ast.Attribute) and not node.args:
            return place.at(node.func.value)
        operands = [argument for argument in node.args if not isinstance(argument, ast.Constant)]
        return place.at(operands[0]) if operands else place
    return place


def operation(fault: Fault) -> str:
    """The operation at a cut, by the framework's name for it where that is known."""
    name = fault.way[0].head.name if fault.way else ""
    return f"`{name}`" if name else "this operation"

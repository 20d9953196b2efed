"""Assertions about where a loss's gradient goes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from tapewright.findings import Finding, Report
from tapewright.frameworks import FRAMEWORKS, Framework, imported, owner_of
from tapewright.record import Session
from tapewright.record.schedule import ZERO_RUNS
from tapewright.report import render
from tapewright.rules import is_cut
from tapewright.settings.silencing import Silencer

__all__ = ["GradientError", "assert_does_not_reach", "assert_reaches"]

Variables = Iterable[Any] | Callable[..., Any]
"""Tensors, a module that lists its parameters, or a function that gives either once the loss has run."""
_NOT_DIFFERENTIABLE = (LookupError, AttributeError, TypeError)
"""For an operation with no gradient, or a loss that is no tensor."""


class _Outcome(NamedTuple):
    name: str
    is_none: bool
    is_zero: bool


class GradientError(AssertionError):
    """A gradient does not go where it should. `findings` holds the diagnosis, if there is one."""

    def __init__(self, message: str, findings: Iterable[Finding] = ()) -> None:
        super().__init__(message)
        self.findings = list(findings)


def assert_reaches(loss_fn: Callable[[], Any], variables: Variables) -> None:
    """Check that `loss_fn()` has a gradient for each of the variables, and that none of its terms is dead.

    Gradients that are all zero, while the loss is not, count as none.
    `loss_fn` is called once. For a model that the call builds, give `variables` as a function.
    """
    __tracebackhide__ = True
    # The diagnosis takes zeros for a fault only once they have come several times in a row.
    report, outcomes = _probe(loss_fn, variables, tries=ZERO_RUNS)
    if report.findings:
        raise GradientError(render(report).rstrip(), report.findings)
    if missing := [each.name for each in outcomes if each.is_none]:
        raise GradientError(f"the loss has no gradient for {', '.join(missing)}")


def assert_does_not_reach(loss_fn: Callable[[], Any], variables: Variables) -> None:
    """Check that `loss_fn()` has no gradient for any of the variables, as for a target network's."""
    __tracebackhide__ = True
    report, outcomes = _probe(loss_fn, variables)
    # In a compiled function or a loop, zeros stand in for None; only the record tells those from chance.
    cut_off = {name for finding in report.findings if finding.symptom == "zero" for name in finding.variables}
    reached = [each.name for each in outcomes if not each.is_none and not (cut_off and each.is_zero)]
    if reached:
        raise GradientError(f"the loss has a gradient for {', '.join(reached)}, and should have none")


def _probe(loss_fn: Callable[[], Any], variables: Variables, tries: int = 1) -> tuple[Report, list[_Outcome]]:
    is_late = callable(variables) and not _is_module(variables)
    named = [] if is_late else _listed(variables)
    known = [variable for _, variable in named]
    with Session(FRAMEWORKS, silences=Silencer().silences, is_probe=True) as session:
        ready = _computed(loss_fn, known, [_owner(known[0])] if known else imported())
        named = named or _listed(variables() if callable(variables) and is_late else variables)
        if not named:
            raise ValueError("`variables` is empty, so there is nothing to check; is the model built?")
        sources = [variable for _, variable in named]
        framework = _owner(sources[0])
        try:
            for _ in range(tries):
                gradients = ready[framework](sources)
                zeros = [_is_zero(framework, gradient) for gradient in gradients]
                if not all(zeros):
                    break
        except _NOT_DIFFERENTIABLE:
            session.examiner.release()
            if not session.report.findings:
                raise
            gradients, zeros = [None] * len(sources), [False] * len(sources)
    # The assertions are about where a gradient goes, and not about the rules of learning.
    report = session.report
    report.findings, report.warnings = list(filter(is_cut, report.findings)), []
    outcomes = zip(named, gradients, zeros, strict=True)
    return report, [_Outcome(name, gradient is None, is_zero) for (name, _), gradient, is_zero in outcomes]


def _computed(
    loss_fn: Callable[[], Any], known: list[Any], frameworks: list[Framework]
) -> dict[Framework, Callable[[list[Any]], list[Any]]]:
    """Compute the loss once, within sight of each framework to which the variables may yet belong."""
    ready, losses = {}, []

    def within(remaining: list[Framework]) -> Any:
        if remaining:
            ready[remaining[0]] = remaining[0].differentiable(lambda: within(remaining[1:]), known)
        else:
            losses.append(loss_fn())
        return losses[0]

    within(frameworks)
    return ready


def _owner(variable: Any) -> Framework:
    """A variable with a path is a wrapper, which may serve any framework."""
    return owner_of(variable.value if hasattr(variable, "path") else variable)


def _is_module(given: object) -> bool:
    return hasattr(given, "named_parameters")


def _listed(given: Any) -> list[tuple[str, Any]]:
    """Each variable, after what to call it."""
    if _is_module(given):
        return [(f"`{name}`", parameter) for name, parameter in given.named_parameters()]
    variables = [given] if hasattr(given, "dtype") else list(given)
    return [(_name(variable, index), variable) for index, variable in enumerate(variables)]


def _name(variable: Any, index: int) -> str:
    name = getattr(variable, "path", None) or getattr(variable, "name", "a tensor")
    return f"`{name}`" if name else f"tensor {index} of shape {tuple(variable.shape)}"


def _is_zero(framework: Framework, gradient: Any) -> bool:
    values = framework.tensors().as_array(gradient)
    return values is not None and not values.any()

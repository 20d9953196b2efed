"""Assertions about where a loss's gradient goes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from tapewright.findings import Finding, Report
from tapewright.frameworks import FRAMEWORKS, in_use
from tapewright.record import Session
from tapewright.record.schedule import ZERO_RUNS
from tapewright.report import render
from tapewright.rules import is_cut
from tapewright.settings.silencing import Silencer

__all__ = ["GradientError", "assert_does_not_reach", "assert_reaches"]

Variables = Iterable[Any] | Callable[[], Iterable[Any]]


class GradientError(AssertionError):
    """A gradient does not go where it should. `findings` holds the diagnosis, if there is one."""

    def __init__(self, message: str, findings: Iterable[Finding] = ()) -> None:
        super().__init__(message)
        self.findings = list(findings)


def assert_reaches(loss_fn: Callable[[], Any], variables: Variables) -> None:
    """Check that `loss_fn()` has a gradient for each of the variables, and that none of its terms is dead.

    Gradients that are all zero, while the loss is not, count as none.
    `loss_fn` is called once, under a tape. For a model that the call builds, give `variables` as a function.
    """
    __tracebackhide__ = True
    # The diagnosis takes zeros for a fault only once they have come several times in a row.
    report, gradients = _probe(loss_fn, variables, tries=ZERO_RUNS)
    if report.findings:
        raise GradientError(render(report).rstrip(), report.findings)
    if missing := [_name(variable) for variable, gradient in gradients if gradient is None]:
        raise GradientError(f"the loss has no gradient for {', '.join(missing)}")


def assert_does_not_reach(loss_fn: Callable[[], Any], variables: Variables) -> None:
    """Check that `loss_fn()` has no gradient for any of the variables, as for a target network's."""
    __tracebackhide__ = True
    report, gradients = _probe(loss_fn, variables)
    # In a compiled function or a loop, zeros stand in for None; only the record tells those from chance.
    cut_off = {name for finding in report.findings if finding.symptom == "zero" for name in finding.variables}
    reached = [
        _name(variable)
        for variable, gradient in gradients
        if gradient is not None and not (cut_off and _is_zero(gradient))
    ]
    if reached:
        raise GradientError(f"the loss has a gradient for {', '.join(reached)}, and should have none")


def _probe(
    loss_fn: Callable[[], Any], variables: Variables, tries: int = 1
) -> tuple[Report, list[tuple[Any, Any]]]:
    def listed() -> list[Any]:
        given = variables() if callable(variables) else variables
        return [given] if hasattr(given, "dtype") else list(given)

    sources = [] if callable(variables) else listed()
    with Session(FRAMEWORKS, silences=Silencer().silences, is_probe=True) as session:
        differentiate = in_use().differentiable(loss_fn, sources)
        sources = sources or listed()
        if not sources:
            raise ValueError("`variables` is empty, so there is nothing to check; is the model built?")
        try:
            for _ in range(tries):
                gradients = differentiate(sources)
                if not all(map(_is_zero, gradients)):
                    break
        except (
            LookupError,
            AttributeError,
            TypeError,
        ):  # an op with no gradient, or a loss that is no tensor
            session.examiner.release()
            if not session.report.findings:
                raise
            gradients = [None] * len(sources)
    # The assertions are about where a gradient goes, and not about the rules of learning.
    report = session.report
    report.findings, report.warnings = list(filter(is_cut, report.findings)), []
    return report, list(zip(sources, gradients, strict=True))


def _is_zero(gradient: Any) -> bool:
    values = in_use().tensors().as_array(gradient)
    return values is not None and not values.any()


def _name(variable: Any) -> str:
    return f"`{getattr(variable, 'path', None) or getattr(variable, 'name', 'a tensor')}`"

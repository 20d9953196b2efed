"""Record what each operation of a backward pass is given, and what it passes on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tapewright.frameworks.tensorflow.recording import internals
from tapewright.frameworks.tensorflow.recording.readings import BackwardStep
from tapewright.frameworks.tensorflow.recording.recorder import Recorder


class BackwardPass:
    """Its steps are taken down as they come, and sorted out only if someone asks."""

    def __init__(self, *, keeps_tensors: bool) -> None:
        self._calls: list[tuple[Any, Any]] = []
        self.append = self._calls.append if keeps_tensors else self._append_outline

    def _append_outline(self, step: tuple[Any, Any]) -> None:
        call, result = step
        passed = [None if gradient is None else True for gradient in _listed(result)]
        self._calls.append(((*call[:3], None, None, None, call[6]), passed))

    def __iter__(self) -> Iterator[BackwardStep]:
        for (op, _, _, inputs, outputs, arriving, skipped, *_), result in self._calls:
            yield BackwardStep(
                op, inputs or (), outputs or (), arriving or (), _listed(result), skipped or ()
            )


def _listed(result: Any) -> Sequence[Any]:
    return result if isinstance(result, list | tuple) else [result]


def install(recorder: Recorder) -> None:
    def backward(original: Callable[..., Any], *call: Any) -> Any:
        result = original(*call)
        if (steps := recorder.thread.backward) is not None:
            steps.append((call, result))
        return result

    recorder.patches.enter_context(internals.watching_backward(backward))


def refusals(steps: BackwardPass) -> set[tuple[str, int, int]]:
    """As in `GradientEvent.refused`."""
    return {
        (step.op, slot, len(step.passed))
        for step in steps
        for slot, gradient in enumerate(step.passed)
        if gradient is None and slot not in step.skipped
    }

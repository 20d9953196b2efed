"""Record what each operation of a backward pass is given, and what it passes on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tapewright.frameworks.tensorflow.recording import internals
from tapewright.frameworks.tensorflow.recording.readings import BackwardStep
from tapewright.frameworks.tensorflow.recording.recorder import Recorder


def install(recorder: Recorder) -> None:
    def backward(original: Callable[..., Any], op: str, *args: Any) -> Any:
        result = original(op, *args)
        if (running := recorder.thread.backward) is not None:
            steps, keeps_tensors = running
            inputs, outputs, arriving, skipped = args[2:6]
            passed = result if isinstance(result, list | tuple) else [result]
            if not keeps_tensors:
                inputs = outputs = arriving = None
                passed = [None if gradient is None else True for gradient in passed]
            steps.append(BackwardStep(op, inputs or (), outputs or (), arriving or (), passed, skipped or ()))
        return result

    recorder.patches.enter_context(internals.watching_backward(backward))


def refusals(steps: Sequence[BackwardStep]) -> set[tuple[str, int, int]]:
    """As in `GradientEvent.refused`."""
    return {
        (step.op, slot, len(step.passed))
        for step in steps
        for slot, gradient in enumerate(step.passed)
        if gradient is None and slot not in step.skipped
    }

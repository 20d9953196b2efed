"""Record gradient calls: what was asked, and what came back."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import tensorflow as tf

from tapewright.frameworks.tensorflow.recording import (
    backward,
    functions,
    internals,
    numbers,
    operations,
    replay,
    tapes,
)
from tapewright.frameworks.tensorflow.recording.backward import BackwardPass
from tapewright.frameworks.tensorflow.recording.readings import Kept, Taken, as_it_is
from tapewright.frameworks.tensorflow.recording.recorder import TAG, Recorder, is_array
from tapewright.frameworks.tensorflow.recording.shares import Sampler
from tapewright.record.events import GradientEvent, Recording
from tapewright.record.stacks import Here
from tapewright.record.values import GRADIENT, TOTAL, Gradient, Value


class _Request(NamedTuple):
    target: Any
    sources: Any
    recording: Recording | None
    masked: bool
    kept: Kept
    tape: Any = None
    """TensorFlow's inner one, if it can be differentiated again afterwards."""


def install(recorder: Recorder) -> None:
    recorder.dispatcher.witnesses.append(Sampler(recorder))
    hooks = _Hooks(recorder)
    for method in ("gradient", "jacobian", "batch_jacobian"):
        recorder.patches.wrap(tf.GradientTape, method, hooks.from_tape)
    recorder.patches.wrap(tf, "gradients", hooks.symbolic)


class _Hooks:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._sampler = recorder, recorder.dispatcher.witness(Sampler)

    def from_tape(self, original: Callable[..., Any], tape: Any, *args: Any, **kwargs: Any) -> Any:
        recorder, take = self._recorder, partial(original, tape, *args, **kwargs)
        if internals.is_fresh(tape) or internals.is_tensorflows_own_gradient(sys._getframe(2)):
            return recorder.muting(take)
        if not hasattr(tape, TAG):
            reason = "a tape was opened before recording began"
            recorder.quietly(lambda: recorder.dispatcher.cannot_see(reason, recorder.here().stack))
            return take()
        is_batch = original.__name__ == "batch_jacobian"
        names = ["target", "source" if is_batch else "sources"]
        target, sources = map((dict(zip(names, args, strict=False)) | kwargs).get, names)
        masked = is_batch or _asks_for_zeros(args, kwargs)
        kept: Kept = getattr(tape, tapes.KEPT)
        again = (
            internals.inner_tape(tape)
            if kept.allows_many_passes and original.__name__ == "gradient"
            else None
        )
        try:
            return self._take(take, _Request(target, sources, getattr(tape, TAG), masked, kept, again))
        finally:
            if internals.is_fresh(tape):
                tapes.spend(tape)

    def symbolic(self, original: Callable[..., Any], ys: Any, xs: Any, *args: Any, **kwargs: Any) -> Any:
        request = _Request(ys, xs, None, _asks_for_zeros(args, kwargs), Kept())
        return self._take(partial(original, ys, xs, *args, **kwargs), request)

    def _take(self, take: Callable[[], Any], request: _Request) -> Any:
        recorder, thread = self._recorder, self._recorder.thread
        here = recorder.quietly(recorder.here)
        if here is None or request.target is None:
            return take()
        if not self._is_nested(request) and tf.executing_eagerly():
            recorder.dispatcher.before_step(here.stack)
        seen = thread.backward = BackwardPass(keeps_tensors=request.kept.is_whole)
        try:
            gradients = recorder.muting(take)
        except Exception as error:
            recorder.quietly(self._record, request, here, seen, None, error)
            raise
        finally:
            thread.backward = None
        recorder.quietly(self._record, request, here, seen, gradients, None)
        return gradients

    def _is_nested(self, request: _Request) -> bool:
        """Under another tape, a gradient is part of a forward pass and not a training step."""
        return any(other is not request.recording for other in self._recorder.thread.recordings)

    def _record(
        self, request: _Request, here: Here, seen: BackwardPass, result: Any, error: Exception | None
    ) -> None:
        dispatcher, graph = self._recorder.dispatcher, internals.current_graph()
        call = self._describe(request, here, error)
        gradients = [None] * len(call.sources) if result is None else tf.nest.flatten(result)
        values = list(map(numbers.dense_part, gradients))
        self._tag(call, values, here, graph)
        if any(source.missing for source in call.sources):
            call.refused = backward.refusals(seen)
        sources = tf.nest.flatten(request.sources)
        if dispatcher.is_observed:
            with internals.untaped():
                dispatcher.show_gradient(request.target, sources, gradients)
        variables = (each for each, source in zip(sources, call.sources, strict=True) if source.is_variable)
        handles = [handle for each in variables for handle in internals.handles(each)]
        taken = Taken(call, tf.nest.flatten(request.target), handles, values, request.kept, seen)
        taken.is_nested = self._is_nested(request)
        if error is None:
            self._sampler.taken(taken, sources, request.tape)
        if graph is not None:
            replay.note_taken(graph, taken)
            functions.hold_for_execution(self._recorder, graph, [call])
            return
        taken.watch(as_it_is)

        def read() -> None:
            readings = taken.read(as_it_is, self._recorder.not_finite)
            for run in request.kept.calls:
                readings.add(replay.inside(run))

        dispatcher.gradient(call, read)

    def _describe(self, request: _Request, here: Here, error: Exception | None) -> GradientEvent:
        targets = tuple(self._target(value, here) for value in tf.nest.flatten(request.target))
        total = targets[0] if len(targets) == 1 else Value(TOTAL, targets, here.stack, ())
        sources = [self._recorder.source(value, here) for value in tf.nest.flatten(request.sources)]
        call = GradientEvent(
            self._recorder.framework, here.stack, total, sources, request.recording, masked=request.masked
        )
        if not sources:
            call.frozen = self._recorder.dispatcher.frozen()
        if error is not None:
            given = tf.nest.flatten([request.target, request.sources])
            call.raised = type(error) is LookupError
            # After any other error, only the record can tell whether the sources were connected.
            call.masked |= not call.raised and not any(isinstance(v, float) or is_array(v) for v in given)
        return call

    def _target(self, value: Any, here: Here) -> Value:
        if internals.is_variable(value):
            return Value(TOTAL, operations.read_variable(self._recorder, value, here).parents, here.stack, ())
        return self._recorder.node_of(value, here)

    def _tag(self, call: GradientEvent, values: list[Any], here: Here, graph: Any) -> None:
        nodes: dict[int, Gradient] = {}  # both sides of a sum get the very same tensor
        for source, value in zip(call.sources, values, strict=True):
            source.missing = value is None
            if isinstance(value, tf.Tensor) and getattr(value, TAG, None) is not call.target:
                if id(value) not in nodes:
                    node = Gradient(GRADIENT, (call.target,), here.stack)
                    nodes[id(value)] = self._recorder.add(node, here, graph, value)
                nodes[id(value)].sources += (source.node,)


def _asks_for_zeros(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    options = [*args, kwargs.get("unconnected_gradients")]
    return any(o is tf.UnconnectedGradients.ZERO or (isinstance(o, str) and o == "zero") for o in options)

"""Record traced graphs: `tf.function`, and the conditions and loops inside it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import tensorflow as tf

from tapewright.frameworks.tensorflow.recording import batches, internals
from tapewright.frameworks.tensorflow.recording.journal import Journal
from tapewright.frameworks.tensorflow.recording.looks import Looks
from tapewright.frameworks.tensorflow.recording.readings import Run
from tapewright.frameworks.tensorflow.recording.recorder import TAG, Recorder
from tapewright.frameworks.tensorflow.recording.routines import WAIT, Wait
from tapewright.record.events import GradientEvent
from tapewright.record.patches import Patches
from tapewright.record.stacks import Here, Stacks
from tapewright.record.values import CALL, TOTAL, Body, Call, Event, Value

_LOOKS = "_tapewright_looks"
_UNSEEN = "_tapewright_takes_unseen_gradients"
_CALLS_KEPT = 8
CONTROL_FLOW = {"If", "StatelessIf", "Case", "StatelessCase", "While", "StatelessWhile"}


def install(recorder: Recorder) -> None:
    dispatcher, journal = recorder.dispatcher, Journal(recorder)
    dispatcher.witnesses.append(journal)

    def traced(original: Callable[..., Any], function_type: Any, context: Any, graph: Any, *args: Any) -> Any:
        recorder.quietly(recorder.body_of, graph)
        try:
            function = original(function_type, context, graph, *args)
        except Exception:  # "No gradients provided" is raised here, and the graph never runs
            recorder.quietly(_trace_failed, recorder, function_type, graph)
            raise
        # Now, since differentiating the graph adds outputs to it.
        recorder.quietly(lambda: _seal(recorder, graph, recorder.here()))
        return function

    def called(original: Callable[..., Any], function: Any, tensor_inputs: Any, captured_inputs: Any) -> Any:
        if recorder.thread.muted:
            return original(function, tensor_inputs, captured_inputs)
        run = function, tensor_inputs, captured_inputs
        looks = recorder.quietly(_before_call, recorder, journal, run)
        try:
            results = recorder.muting(original, function, tensor_inputs, captured_inputs)
        except Exception:  # a cut may be why: `py_function` gives zeros of the wrong shape
            recorder.quietly(_after_call, recorder, run, [], None)
            raise
        recorder.quietly(_after_call, recorder, run, results, looks)
        return results

    recorder.patches.wrap(*internals.FUNCTION_TRACED, traced)
    recorder.patches.wrap(*internals.FUNCTION_CALLED, called)
    ours = Path(__file__).parents[3]
    recorder.patches.replace(
        *internals.hiding_frames_in(*(str(ours / part) for part in ("frameworks", "record", "runner", "cli")))
    )


def install_autograph(recorder: Recorder) -> None:
    def note(converted: Any) -> None:
        note_origins(dispatcher.stacks, converted)
        # Now, since an exit handler removes the file, and the last searches come after those.
        dispatcher.syntax.keep_text(internals.generated_origins(converted)[0])

    dispatcher = recorder.dispatcher
    on_conversion(recorder.patches, partial(dispatcher.guarded, note))


def on_conversion(patches: Patches, callback: Callable[[Any], None]) -> None:
    def converted(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        function = original(*args, **kwargs)
        callback(function)
        return function

    patches.wrap(*internals.FUNCTION_CONVERTED, converted)


def note_origins(stacks: Stacks, converted: Any) -> None:
    filename, origins = internals.generated_origins(converted)
    if not stacks.knows_generated(filename):
        stacks.note_generated(filename, origins())


def enclosing_function(graph: Any) -> Any:
    while getattr(graph, "is_control_flow_graph", False):
        graph = graph.outer_graph
    return graph


def hold_for_execution(recorder: Recorder, graph: Any, events: Sequence[Event]) -> None:
    """A gradient in a graph happens when the function runs: Keras traces steps that it then throws away."""
    held = recorder.body_of(enclosing_function(graph)).events
    held += [event for event in events if event not in held]


def record_control_flow(
    recorder: Recorder, parents: tuple[Value, ...], outputs: Sequence[Any], here: Here, graph: Any
) -> None:
    op = outputs[0].op
    loops = op.type.endswith("While")
    if op.type.endswith("Case"):
        branches = op.get_attr("branches")
    else:
        branches = [op.get_attr(name) for name in (["body"] if loops else ["then_branch", "else_branch"])]
    graphs = [recorder.graphs.get(branch.name) for branch in branches]
    arguments = parents if loops else parents[1:]
    bodies = tuple(_seal(recorder, inner, here) for inner in graphs if inner is not None)
    if len(bodies) < len(graphs) or any(len(body.outputs) < len(outputs) for body in bodies):
        bodies = ()
    for body in bodies:
        body.bind(arguments)
    for index, tensor in enumerate(outputs):
        node = Call(CALL, parents, here.stack, bodies=bodies, arguments=arguments, index=index, loops=loops)
        recorder.add(node, here, graph, tensor)


def _seal(recorder: Recorder, graph: Any, here: Here) -> Body:
    body = recorder.body_of(graph)
    if not body.sealed:
        body.inputs = {recorder.node_of(tensor, here): index for index, tensor in enumerate(graph.inputs)}
        body.outputs = tuple(recorder.node_of(tensor, here) for tensor in graph.outputs)
        captured = tuple(recorder.node_of(tensor, here) for tensor in graph.external_captures)
        body.captured, body.sealed = (Value(TOTAL, captured, here.stack),), True
    return body


def _before_call(recorder: Recorder, journal: Journal, run: Run) -> Looks | None:
    """Returns None unless it is a training step."""
    dispatcher, function = recorder.dispatcher, run[0]
    body: Body | None = getattr(function.graph, TAG, None)
    if body is None or not body.events or not tf.executing_eagerly():
        return None
    if not dispatcher.is_heard:
        return None
    dispatcher.before_step(next((e.stack for e in body.events if isinstance(e, GradientEvent)), None))
    looks: Looks | None = getattr(function, _LOOKS, None)
    if looks is None or looks.listeners is not dispatcher.listeners:
        looks = Looks(journal, dispatcher)
        setattr(function, _LOOKS, looks)
        fresh = Wait(recorder.thread, internals.thread_context(), internals.bare_call(function), run[2])
        fresh.reads_its_batch = bool(batches.tapped(function.graph))
        fresh.unseen_runs = getattr(function, WAIT, fresh).unseen_runs
        setattr(function, WAIT, fresh)
    wait: Wait = getattr(function, WAIT)
    if wait.runs_left > 0:
        wait.runs_left -= 1
    else:
        with dispatcher.lock:
            dispatcher.before_run(body)
            looks.checkpoint(run)
    return looks


def _after_call(recorder: Recorder, run: Run, results: Any, looks: Looks | None) -> None:
    function, inputs, _ = run
    here, graph, traced = recorder.here(), internals.current_graph(), function.graph
    arguments = tuple([recorder.node_of(tensor, here) for tensor in inputs])
    flat = [results] if isinstance(results, tf.Tensor) else tf.nest.flatten(results, expand_composites=True)
    tensors = [tensor for tensor in flat if isinstance(tensor, tf.Tensor) and tensor.dtype is not tf.resource]
    for kept in recorder.thread.kept.values():
        kept.tensors += inputs, tensors
        if graph is None and len(kept.calls) < _CALLS_KEPT:
            kept.calls.append(run)
    body: Body | None = getattr(traced, TAG, None)
    if body is None:
        _note_unseen(recorder, traced, here)
        captured = tuple(recorder.node_of(tensor, here) for tensor in function.captured_inputs)
        for tensor in tensors:
            recorder.add(Value(CALL, arguments + captured, here.stack), here, graph, tensor)
        return
    if body.events:
        body.bind(arguments)
    bodies = (body,) if len(tensors) == len(body.outputs) else ()
    parents = arguments + body.captured
    for index, tensor in enumerate(tensors):
        node = Call(CALL, parents, here.stack, bodies=bodies, arguments=arguments, index=index)
        recorder.add(node, here, graph, tensor)
    if body.events and graph is not None:
        hold_for_execution(recorder, graph, body.events)
    elif body.events:
        _count_run(recorder, run, body, here, looks)


def _count_run(recorder: Recorder, run: Run, body: Body, here: Here, looks: Looks | None) -> None:
    function, inputs, captures = run
    with recorder.dispatcher.lock:
        if looks is None:
            recorder.dispatcher.ran(body, here.stack)
            return
        wait: Wait = getattr(function, WAIT)
        is_look, skipped = looks.after_run(
            (function, inputs, [*captures, *batches.last_batch(function.graph)]), body
        )
        wait.routine = recorder.dispatcher.ran(body, here.stack, is_look=is_look)
        wait.runs_left = wait.runs_left if skipped is None else skipped


def _note_unseen(recorder: Recorder, graph: Any, here: Here) -> None:
    if not hasattr(graph, _UNSEEN):
        setattr(graph, _UNSEEN, any("gradient_tape/" in op.name for op in graph.get_operations()))
    if getattr(graph, _UNSEEN):
        reason = f"`{graph.name}` takes gradients, but was traced before recording began"
        recorder.dispatcher.cannot_see(reason, here.stack)


def _trace_failed(recorder: Recorder, function_type: Any, graph: Any) -> None:
    body, here = recorder.body_of(graph), recorder.here()
    if body.events:
        body.inputs = {recorder.node_of(tensor, here): index for index, tensor in enumerate(graph.inputs)}
        body.bind(tuple(recorder.node_of(t, here) for t in internals.arguments_being_traced(function_type)))
        if (outer := internals.current_graph()) is not None:
            hold_for_execution(recorder, outer, body.events)
        else:
            recorder.dispatcher.ran(body, here.stack)
            recorder.dispatcher.release()

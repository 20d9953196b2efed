"""Record operations, eager and symbolic, and what they read from and write to variables."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from functools import cache
from types import FrameType, ModuleType
from typing import Any

import tensorflow as tf

from tapewright.frameworks.tensorflow.kinds import SOFTMAXES
from tapewright.frameworks.tensorflow.recording import batches, functions, internals, numbers, py_functions
from tapewright.frameworks.tensorflow.recording.gradient_table import cut_by
from tapewright.frameworks.tensorflow.recording.readings import MOST_NUMBERS_KEPT
from tapewright.frameworks.tensorflow.recording.recorder import RENAMED, TAG, Recorder
from tapewright.record.stacks import Here
from tapewright.record.values import ARGUMENT, COPY, VARIABLE, Copy, Value, Variable

_READS_NO_VALUES = {"Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike", "VariableShape", "Const"}
_READS_VARIABLE = {"ReadVariableOp", "ResourceGather", "ResourceGatherNd"}
_UPDATES = ("AssignAddVariableOp", "AssignSubVariableOp", "ResourceApply", "ResourceSparseApply")
_PIPELINE = ("Dataset", "Iterator", "Optional")
_MAY_NOT_BE_FINITE = {"RealDiv", "Log", "Log1p", "Sqrt", "Rsqrt", "Exp", "Pow", "Reciprocal", "Mean", "Atanh"}
_ALWAYS_KEPT = 4_096
"""Numbers in a tensor, on a tape that has recorded too much to keep it all."""
_SAME_VALUE = {ARGUMENT, "Identity", "IdentityN", "Cast", "EagerPyFunc"}


def install(recorder: Recorder) -> None:
    def on_op(op: Any, inputs: Any, attrs: Any, outputs: Any, op_name: Any = None, graph: Any = None) -> None:
        name = op.decode() if type(op) is bytes else op
        recorder.quietly(_record, recorder, RENAMED.get(name, name), inputs, outputs, graph, sys._getframe(1))

    recorder.on_op = on_op
    recorder.patches.replace(*internals.slow_path_with_callbacks())


def install_variables(recorder: Recorder) -> None:
    def made(original: Callable[..., None], variable: Any, *args: Any, **kwargs: Any) -> None:
        original(variable, *args, **kwargs)
        node = getattr(variable.handle, TAG, None)
        if isinstance(node, Variable) and node.shape is None:
            recorder.quietly(recorder.describe_variable, node, variable)

    for kind in internals.VARIABLE_CLASSES:
        recorder.patches.wrap(kind, "__init__", made)


def install_steps_by_hand(recorder: Recorder, keras: ModuleType) -> None:
    """TensorFlow's `assign_sub` is one op, which `_write` knows for a training step. Keras makes it three."""

    def step(original: Callable[..., Any], variable: Any, *args: Any, **kwargs: Any) -> Any:
        inner = internals.tf_variable(variable) if internals.is_eager() else None
        node = getattr(getattr(inner, "handle", None), TAG, None)
        if not isinstance(node, Variable) or not node.trainable or recorder.thread.tapes:
            return original(variable, *args, **kwargs)
        node.content = None
        return recorder.muting(original, variable, *args, **kwargs)

    for method in ("assign_add", "assign_sub") if keras.__name__ == "keras" else ():
        recorder.patches.wrap(keras.Variable, method, step)


def install_custom_gradients(recorder: Recorder) -> None:
    """Python code tells tapes about two kinds of operation: custom gradients, and captures by a graph."""

    def recorded(
        original: Callable[..., None], op: str, outputs: Any, inputs: Any, *args: Any, **kwargs: Any
    ) -> None:
        if op == internals.CAPTURE:
            recorder.quietly(_alias, recorder, outputs[0], inputs[0])
        elif args and internals.users_backward(args[0]):
            args = (recorder.quietly(_custom, recorder, outputs, inputs, args[0]) or args[0], *args[1:])
        original(op, outputs, inputs, *args, **kwargs)

    recorder.patches.wrap(*internals.PYTHON_OP_RECORDED, recorded)


def _record(
    recorder: Recorder, op: str, inputs: Sequence[Any], outputs: Sequence[Any], graph: Any, caller: FrameType
) -> None:
    here = recorder.here(caller, remembers=bool(recorder.thread.tapes))
    if op == "VarHandleOp":
        setattr(outputs[0], TAG, Variable(VARIABLE, (), here.stack, layer=here.layer))
        return
    parents = () if op in _READS_NO_VALUES else _parents(recorder, inputs, here, caller)
    if op in functions.CONTROL_FLOW and outputs and graph is not None:
        functions.record_control_flow(recorder, parents, outputs, here, graph)
        return
    if op == "MakeIterator":
        parents[1].parents = parents[:1]
    if not outputs:
        if parents and op.startswith(("Assign", "Resource")):
            _write(recorder, op, parents, here, graph)
        return
    if op in _READS_VARIABLE:
        parents += _content(parents[0])
    if op == "SoftmaxCrossEntropyWithLogits":
        _restore_classes(parents[0], here)
    is_pipeline = _is_of_a_pipeline(op)
    for tensor in outputs:
        node = recorder.add(Value(op, parents, here.stack), here, graph, tensor)
        if is_pipeline:
            node.tapes = ()  # no tape sees into an input pipeline, wherever it is read
        elif parents:
            node.cut = _cut(node, tensor)
    if op == "IteratorGetNext" and graph is not None:
        batches.tap(outputs, graph)
    if op == "EagerPyFunc":
        py_functions.record_op(recorder, outputs)
    if tapes := recorder.thread.kept:
        size = 0 if graph is not None else math.prod(node.shape)  # type: ignore[arg-type]
        for kept in tapes.values():
            kept.size += size
            if kept.size <= MOST_NUMBERS_KEPT:
                kept.tensors += inputs, outputs
            elif size <= _ALWAYS_KEPT:
                kept.tensors.append(outputs)
    elif op in _MAY_NOT_BE_FINITE and not numbers.is_finite(outputs[0]):
        for tensor in (*inputs, *outputs):
            if (value := getattr(tensor, TAG, None)) and numbers.is_numeric(tensor):
                recorder.not_finite[value] = numbers.array(tensor)


@cache
def _is_of_a_pipeline(op: str) -> bool:
    return any(word in op for word in _PIPELINE)


def _parents(recorder: Recorder, inputs: Sequence[Any], here: Here, caller: FrameType) -> tuple[Value, ...]:
    nodes: list[Any] = [getattr(tensor, TAG, None) for tensor in inputs]
    if None not in nodes:
        return tuple(nodes)
    given = internals.original_inputs(caller)
    for index, (tensor, value) in enumerate(zip(inputs, given, strict=False)):
        if nodes[index] is None and internals.is_variable(value) and value.shape == tensor.shape:
            read_variable(recorder, value, here, tensor)
        elif nodes[index] is None and not tf.is_tensor(value):
            recorder.entry(value, tensor, here, None)
    return tuple([node or recorder.node_of(tensor, here) for node, tensor in zip(nodes, inputs, strict=True)])


def read_variable(recorder: Recorder, variable: Any, here: Here, tensor: Any = None) -> Value:
    """A read for which TensorFlow reports no op."""
    source = recorder.source(variable, here)
    node = Value("ReadVariableOp", (source.node, *_content(source.node)), here.stack, source.shape)
    return recorder.add(node, here, None, tensor)


def _content(handle: Value) -> tuple[Value, ...]:
    variable = _variable(handle)
    return (variable.content,) if variable and variable.content else ()


def _cut(node: Value, tensor: Any) -> str | None:
    op = node.op
    if op in _READS_VARIABLE:
        return None
    if not node.smooth:
        return "integer-cast" if op == "Cast" else "no-gradient-op"
    if op == "StopGradient":
        return "stop-gradient"
    if op in SOFTMAXES and (node.parents[0].shape or ())[-1:] == (1,):
        return "zero-gradient-op"
    cut = None if op in _SAME_VALUE else cut_by(op)
    return None if cut and tensor.dtype == tf.resource else cut


def _restore_classes(logits: Value, here: Here) -> None:
    """Cross-entropy first flattens its logits, and with an unknown batch size forgets how wide they are."""
    if logits.op == "Reshape" and logits.stack is here.stack and logits.shape == (None, None):
        logits.shape = None, (logits.parents[0].shape or (None,))[-1]


def _variable(node: Value) -> Variable | None:
    """Looks through the placeholders by which a loop receives a variable."""
    while not isinstance(node, Variable) and node.op in _SAME_VALUE and node.parents:
        node = node.parents[0]
    return node if isinstance(node, Variable) else None


def _write(recorder: Recorder, op: str, parents: tuple[Value, ...], here: Here, graph: Any) -> None:
    variable = _variable(parents[0])
    if variable is None:
        return
    initial = variable.shape is None and variable.stack is here.stack
    if op.startswith(_UPDATES) and variable.trainable and not recorder.thread.tapes:
        variable.content = None  # a training step by hand
        return
    values = parents[1:]
    if op != "AssignVariableOp" and variable.content:
        values += (variable.content,)
    copy = Copy(COPY, values, here.stack, variable.shape, cut="variable-copy", initial=initial)
    copy.into_trainable, copy.smooth = variable.trainable, any(value.smooth for value in values)
    variable.content = recorder.add(copy, here, graph)
    recorder.history.gives_tensor[here.stack] = True


def _alias(recorder: Recorder, inner: Any, outer: Any) -> None:
    setattr(inner, TAG, recorder.node_of(outer, recorder.here()))


def _custom(
    recorder: Recorder, outputs: Any, inputs: Any, backward: Callable[..., Any]
) -> Callable[..., Any]:
    """The results now come straight from the inputs, whatever the forward function did."""
    here, graph = recorder.here(), internals.current_graph()
    parents = tuple(recorder.node_of(tensor, here) for tensor in inputs)
    nodes = [recorder.add(Value("custom", parents, here.stack), here, graph, tensor) for tensor in outputs]
    code = getattr(internals.users_backward(backward), "__code__", None)
    stack = recorder.dispatcher.stacks.end_of(code) if code else None

    def noting_nones(*upstream: Any) -> Any:
        gradients = backward(*upstream)
        refused = frozenset(index for index, gradient in enumerate(gradients) if gradient is None)
        for node in nodes if refused else ():
            node.cut, node.cut_inputs, node.cut_stack = "custom-gradient", refused, stack
        return gradients

    return noting_nones

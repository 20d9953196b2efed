"""Every private name of TensorFlow and Keras that tapewright uses."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from types import FrameType, ModuleType
from typing import Any

from tensorflow.core.framework import tensor_shape_pb2, types_pb2
from tensorflow.python import pywrap_tfe
from tensorflow.python.autograph.impl import api as autograph
from tensorflow.python.eager import backprop, context, execute, imperative_grad, record
from tensorflow.python.eager.polymorphic_function import (
    atomic_function,
    concrete_function,
    tracing_compilation,
)
from tensorflow.python.framework import (
    constant_op,
    error_interpolation,
    errors,
    ops,
    tensor_shape,
    tensor_util,
)
from tensorflow.python.ops import resource_variable_ops, script_ops

EagerTensor = ops.EagerTensor
PlainVariable = resource_variable_ops.ResourceVariable
"""Unlike `tf.Variable`, it is made without asking the current function or strategy."""

VARIABLE_CLASSES = PlainVariable, resource_variable_ops.UninitializedVariable
"""Not their common base, of which every assignment makes an instance."""

# Where to hook, as (owner, attribute).
TAPE_STARTS = backprop.GradientTape, "_push_tape"
TAPE_STOPS = backprop.GradientTape, "_pop_tape"
TENSOR_TO_NUMPY = EagerTensor, "_numpy"
VALUE_TO_TENSOR = constant_op, "_constant_impl"
PYTHON_OP_RECORDED = record, "record_operation"
FUNCTION_TRACED = tracing_compilation, "_create_concrete_function"
FUNCTION_CALLED = concrete_function.ConcreteFunction, "_call_flat"
FUNCTION_CONVERTED = autograph, "_convert_actual"
NUMPY_FUNCTION = script_ops, "py_func_common"
PY_FUNCTION_MADE = script_ops.EagerFunc, "__init__"
PY_FUNCTION_RUNS = script_ops.EagerFunc, "_call"

CAPTURE = "captured_value"
"""The name under which a graph records that it took in an outer tensor."""

is_eager: Callable[[], bool] = context.executing_eagerly
is_untaped: Callable[[], bool] = pywrap_tfe.TFE_Py_TapeSetIsEmpty
_read_eager = EagerTensor._numpy
dtype_code: Callable[[Any], int] = EagerTensor._datatype_enum
eager_shape: Callable[[Any], tuple[int, ...]] = EagerTensor._shape_tuple


def read(tensor: Any) -> Any:
    """An eager tensor's value, without a copy and without being recorded as an escape."""
    return _read_eager(tensor)


def run_op(op: str, inputs: Sequence[Any], attributes: tuple[Any, ...], outputs: int = 1) -> list[Any]:
    """Eagerly, and unseen by tapes and callbacks. `attributes` has names and values by turns."""
    return execute.quick_execute(op, outputs, inputs, attributes, context.context()) or []


def attributes(op: Any) -> dict[str, Any]:
    """Those of a graph's operation, as `run_op` takes them."""

    def plain(value: Any) -> Any:
        if isinstance(value, tensor_shape_pb2.TensorShapeProto):
            return None if value.unknown_rank else tensor_shape.TensorShape(value).as_list()
        return (
            list(map(plain, value)) if isinstance(value, list) else getattr(value, "as_datatype_enum", value)
        )

    return {each.name: plain(op.get_attr(each.name)) for each in op.op_def.attr}


def constant_of(op: Any) -> Any:
    """The value of a graph's `Const`, or None if NumPy has no such type."""
    proto = op.get_attr("value")
    if proto.dtype in (types_pb2.DT_VARIANT, types_pb2.DT_RESOURCE):
        return None
    return constant_op.convert_to_eager_tensor(tensor_util.MakeNdarray(proto), context.context(), proto.dtype)


def is_stateful(op: Any) -> bool:
    return bool(op._is_stateful)


def graph_named(op: Any, function: Any) -> Any:
    """The graph that an attribute of a call, a condition or a loop names."""
    graph = op.graph
    while (found := graph._get_function(function.name)) is None:
        graph = graph.outer_graph
    return found.graph


def operation_count(graph: Any) -> int:
    return int(graph.num_operations())


def is_handle(tensor: Any) -> bool:
    """Whether it is that of a variable, and not of an iterator or a table."""
    is_resource = type(tensor) is EagerTensor and dtype_code(tensor) == types_pb2.DT_RESOURCE
    return is_resource and len(getattr(tensor._handle_data, "shape_and_type", ())) == 1


def read_variable(handle: Any) -> Any:
    """None for a symbolic handle, or a variable that has no value yet."""
    if not is_handle(handle):
        return None
    try:
        return run_op("ReadVariableOp", [handle], ("dtype", handle._handle_data.shape_and_type[0].dtype))[0]
    except errors.OpError:
        return None


def new_variable(value: Any) -> Any:
    """The handle of a variable that no tape, strategy or model hears of."""
    dtype = "dtype", dtype_code(value)
    options = "container", "", "shared_name", context.anonymous_name(), *dtype, "shape", None
    (handle,) = run_op("VarHandleOp", [], options)
    run_op("AssignVariableOp", [handle, value], dtype, 0)
    return handle


def bare_call(function: Any) -> Callable[[list[Any]], Any]:
    """All that calling it comes to, when eager and with no tape or accumulator. It takes captures too."""
    atomic = function._inference_function
    kind, name, run = atomic.function_type, atomic.name, atomic._bound_context.call_function
    if atomic._call_options.control_captures or any(each.dtype._handle_data for each in kind.flat_outputs):
        return atomic.call_preflattened  # type: ignore[no-any-return]
    outputs, explained = len(kind.flat_outputs), atomic_function.InterpolateRuntimeError(atomic)

    def call(inputs: list[Any]) -> Any:
        was_stopped = pywrap_tfe.TFE_Py_TapeSetIsStopped()
        pywrap_tfe.TFE_Py_TapeSetStopOnThread()
        try:
            with explained:
                return kind.pack_output(run(name, inputs, outputs))
        finally:
            if not was_stopped:
                pywrap_tfe.TFE_Py_TapeSetRestartOnThread()

    return call


def thread_context() -> Any:
    """Its `is_eager` is quicker to ask than the function."""
    return context.context()._thread_local_data


def thread_op_callbacks() -> list[Callable[..., None]]:
    callbacks: list[Callable[..., None]] = context.context().op_callbacks
    return callbacks


def original_inputs(generated: FrameType) -> list[Any]:
    """What a generated op function was given. Its C fast path converts these, and reads variables, unseen."""
    code, values = generated.f_code, generated.f_locals
    if not generated.f_globals.get("__name__", "").rpartition(".")[2].startswith("gen_"):
        return []
    flat: list[Any] = []
    for value in [values[name] for name in code.co_varnames[: code.co_argcount]]:
        is_several = type(value) in (list, tuple) and any(hasattr(item, "dtype") for item in value[:64])
        flat += value if is_several else [value]
    return flat


def slow_path_with_callbacks() -> tuple[Any, str, Any]:
    """Eager ops that miss the C fast path run callbacks only if this attribute has this value."""
    return execute, "execute", execute.execute_with_callbacks


def hiding_frames_in(*folders: str) -> tuple[Any, str, Any]:
    """A graph's errors quote the stack that made the failing op, less the frames under these folders."""
    hidden = [*error_interpolation._FRAMEWORK_PATH_PREFIXES, *folders]
    return error_interpolation, "_FRAMEWORK_PATH_PREFIXES", hidden


@contextmanager
def watching_backward(hook: Callable[..., Any]) -> Iterator[None]:
    """`hook(original, op, attrs, n, inputs, outputs, upstream, skipped, scope)` runs each op's gradient."""
    original = backprop._gradient_function
    pywrap_tfe.TFE_Py_RegisterGradientFunction(partial(hook, original))
    try:
        yield
    finally:
        pywrap_tfe.TFE_Py_RegisterGradientFunction(original)


def registered_gradient(op: str) -> Callable[..., Any] | None:
    """Raises LookupError for an op that has no entry at all."""
    function: Callable[..., Any] | None = ops._gradient_registry.lookup(op)
    return function


def untaped() -> Any:
    return record.stop_recording()


def current_graph() -> Any:
    return None if context.executing_eagerly() else ops.get_default_graph()


def is_fresh(tape: Any) -> bool:
    return tape._tape is None


def tape_options(tape: Any) -> tuple[bool, bool]:
    """Whether it is persistent, and whether it watches variables by itself."""
    return tape._persistent, tape._watch_accessed_variables


def start_for_many_passes(push: Callable[[Any], None], tape: Any) -> None:
    """What it records can be differentiated again and again, while the tape itself behaves as it would."""
    persistent, tape._persistent = tape._persistent, True
    try:
        push(tape)
    finally:
        tape._persistent = persistent


def inner_tape(tape: Any) -> Any:
    return tape._tape


def differentiate(inner: Any, targets: list[Any], sources: list[Any], slopes: Any = None) -> list[Any]:
    return list(imperative_grad.imperative_grad(inner, targets, sources, slopes, sources))


def is_variable(value: object) -> bool:
    return plain_handle(value) is not None or resource_variable_ops.is_resource_variable(value)


def plain_handle(value: Any) -> Any:
    """A quick way to that of an ordinary variable, in Keras or not. None for anything else."""
    inner = value._value if type(value).__name__ == "Variable" and hasattr(value, "path") else value
    return inner._handle if type(inner) is PlainVariable else None


def tf_variable(variable: Any) -> Any:
    """The one TensorFlow variable behind a Keras or a distributed one."""
    if hasattr(variable, "path"):
        variable = variable._value
    return getattr(variable, "_primary", variable)


def handles(variable: Any) -> list[Any]:
    """One for each replica."""
    if (handle := plain_handle(variable)) is not None:
        return [handle]
    variable = variable._value if hasattr(variable, "path") else variable
    return [part.handle for part in getattr(variable, "_values", [variable])]


def is_py_function_gradient(eager_func: Any) -> bool:
    return bool(eager_func._is_grad_func)


def users_backward(recorded: Callable[..., Any]) -> Any:
    """The function that the user gave to `tf.custom_gradient`, or None for another kind of backward."""
    code = getattr(recorded, "__code__", None)
    if code is None or "grad_fn" not in code.co_freevars:
        return None
    return recorded.__closure__[code.co_freevars.index("grad_fn")].cell_contents  # type: ignore[index]


def generated_origins(converted: Any) -> tuple[str, Callable[[], Mapping[int, tuple[str, int]]]]:
    """The file that AutoGraph wrote, and a function that gives the origin of each of its lines."""
    lines = converted.ag_source_map.items()
    return converted.ag_module.__file__, lambda: {
        at.lineno: (o.loc.filename, o.loc.lineno) for at, o in lines
    }


def arguments_being_traced(function_type: Any) -> list[Any]:
    """The real arguments of the innermost tf.function that is being traced, in the order of its inputs."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_name != "_maybe_define_function":
        frame = frame.f_back
    try:
        bound = frame.f_locals["bound_args"] if frame else None
        return list(function_type.unpack_inputs(function_type.bind(*bound.args, **bound.kwargs)))  # type: ignore[union-attr]
    except (AttributeError, TypeError, ValueError):  # traced from specs, so there are none
        return []


def is_tensorflows_own_gradient(caller: FrameType) -> bool:
    """TensorFlow differentiates some of its ops, such as `py_function`, with a tape of its own."""
    return caller.f_globals.get("__name__") in (script_ops.__name__, "tensorflow.python.eager.forwardprop")


def optimizer_updates(keras: ModuleType) -> list[tuple[Any, str]]:
    """The methods through which every update passes."""
    optimizers = keras.optimizers
    if keras.__name__ == "keras":
        return [(optimizers.Optimizer, "apply"), (optimizers.LossScaleOptimizer, "apply")]
    scaling = sys.modules[f"{keras.__name__}.src.mixed_precision.loss_scale_optimizer"]
    owners = (
        optimizers.Optimizer,
        optimizers.legacy.Optimizer,
        scaling.LossScaleOptimizer,
        scaling.LossScaleOptimizerV3,
    )
    return [(owner, "apply_gradients") for owner in owners]


def global_generators() -> dict[str, Any]:
    """What seeds the random ops that are given no seed."""
    keras_state = sys.modules.get("keras.src.backend.common.global_state")
    return {
        "tf.random": getattr(context.context(), "_rng", None),
        "keras.random": keras_state and keras_state.get_global_attribute("global_seed_generator"),
    }


def built_on(optimizer: Any) -> list[Any]:
    return list(getattr(optimizer, "_trainable_variables", []))


def learning_rate_setting(optimizer: Any) -> Any:
    """A variable, a schedule or a function; reading the public property would run the last two."""
    return getattr(optimizer, "_learning_rate", None)

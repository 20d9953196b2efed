"""Why autograd loses a gradient, and what to write instead. Help comes from the syntax at the cut alone."""

from __future__ import annotations

import ast

from tapewright.analysis import Cause, Fault, names
from tapewright.frameworks.torch.operands import host_function, is_detached_at, tensor_at
from tapewright.graph import Op
from tapewright.rules.words import Scene, Step, Words
from tapewright.source.places import Place, callee_name, last_name

_MOVES = ("to", "cuda", "cpu", "float", "double", "half", "bfloat16", "type", "type_as")
_BUILDS = ("tensor", "Tensor", "FloatTensor", "DoubleTensor", "as_tensor", "asarray", "new_tensor")
_LISTS = ast.List | ast.Tuple | ast.ListComp
_WRAPS = ("Parameter", "Variable")
_FUNCTIONAL = "To run a module on computed weights, pass them to `torch.func.functional_call`."


def operand(place: Place) -> str:
    return tensor_at(place).code


def keep_tensor(escape: Place) -> str:
    tensor = tensor_at(escape)
    if isinstance(tensor.node, _LISTS):
        return _joined(tensor)
    keep = f"keep {tensor.quoted} as a tensor, and use PyTorch operations from here to the loss"
    found = host_function(escape)
    return f"{keep}: `{found[1]}` in place of `{found[0]}`." if found else f"{keep}."


def stopped(fault: Fault, scene: Scene) -> Words:
    how = "`.data`" if last_name(fault.place.node) == "data" else "a detached tensor"
    use = f"use {tensor_at(fault.place).quoted} itself"
    label = f"{scene.stops}: {how} has the value and not its history"
    if fault.joins:
        return Words(label, f"{use}. If the term is only to be reported, keep it out of the loss.")
    return Words(label, f"{use}.{_if_fixed(scene)}")


def _if_fixed(scene: Scene) -> str:
    advice = f" If the parameters are meant to stay fixed, leave them out of {scene.listed}."
    return advice if scene.call.implies_sources else ""


def copied(fault: Fault, scene: Scene) -> Words:
    place, tensor = fault.place, tensor_at(fault.place)
    name, stops = callee_name(place.node), scene.stops
    if _sets_requires_grad(place) and not is_detached_at(place):
        return Words(
            f"this only hides the error: {tensor.quoted} becomes a new leaf, with no way back",
            f"remove this, and mend what took the gradient from {tensor.quoted} before this line.",
        )
    if _sets_requires_grad(place):
        return Words(
            f"{stops}: this makes a new leaf, with the value and not its history",
            f"use {tensor.quoted} itself. To read its gradient, call `retain_grad()` on it.",
        )
    if name in _WRAPS:
        label = f"{stops}: a new `{name}` takes the value and not its history"
        return Words(label, f"use {tensor.quoted} itself. {_FUNCTIONAL * (name == 'Parameter')}".rstrip())
    if name in _BUILDS:
        return Words(f"{stops}: a new tensor takes the values and not their history", _joined(tensor))
    label = f"{stops}: this writes the value into a parameter, and not its history"
    return Words(label, f"compute with the tensor itself. {_FUNCTIONAL}")


def _sets_requires_grad(place: Place) -> bool:
    node = place.node.targets[0] if isinstance(place.node, ast.Assign) else place.node
    return callee_name(node) == "requires_grad_" or last_name(node) == "requires_grad"


def _joined(data: Place) -> str:
    if isinstance(data.node, _LISTS):
        return "join the tensors with `torch.stack`, which keeps their history."
    if isinstance(data.node, ast.Name | ast.Attribute):
        return f"use {data.quoted} itself, or `torch.stack({data.code})` if it is a list of tensors."
    return f"use {data.quoted} itself, and `.to(...)` for another type or device."


def unrecorded(fault: Fault, scene: Scene) -> Words:
    work = fault.way[0].head
    pause = work.paused_at
    if work.op is Op.GRADIENT and (pause is None or pause.node is work.place.node):
        return Words(
            "without `create_graph=True`, this gradient is a constant",
            "pass `create_graph=True`, so that a loss can be differentiated through the result.",
        )
    if pause is None:
        return Words(
            "this ran with gradients off, or before this step's forward pass",
            "compute it at every step with gradients on, and use that result.",
        )
    if _rebinds_by_gradient(fault.place):
        return Words(
            "this makes a new tensor, which does not require grad",
            "update the tensor in place, as with `-=`, so that it stays the same leaf.",
            [(pause, "gradients are off here")],
        )
    if isinstance(pause.parent, ast.withitem) or isinstance(pause.node, ast.With):
        return Words(
            "this runs with gradients off",
            "move this out of the `with` block, or compute it again outside for the loss.",
            [(pause, "they are switched off here")],
        )
    story: list[Step] = [(work.place, "so this has no gradient")]
    if isinstance(function := pause.parent, ast.FunctionDef | ast.AsyncFunctionDef):
        return Words(
            f"this switches gradients off for every call of `{function.name}`",
            "remove the decorator, and put `with torch.no_grad():` around the calls that need no gradient.",
            story,
        )
    return _paused_by_call(pause)._replace(story=story)


def _rebinds_by_gradient(work: Place) -> bool:
    """As in `w = w - rate * w.grad`."""
    match work.statement.node:
        case ast.Assign([target], value):
            return f"{ast.unparse(target)}.grad" in map(ast.unparse, ast.walk(value))
    return False


def _paused_by_call(call: Place) -> Words:
    name = callee_name(call.node) or ""
    if name in ("set_grad_enabled", "__enter__"):
        return Words(
            "this switches gradients off, and they are still off in the forward pass",
            "use a `with` block for the part that needs no gradient, so that they come back on.",
        )
    if name.startswith("checkpoint") or call.argument(len(getattr(call.node, "args", ())), "use_reentrant"):
        return Words(
            "no input of this reentrant checkpoint requires grad, so nothing in it gets a gradient",
            "pass `use_reentrant=False`.",
        )
    return Words(
        "this call runs with gradients off",
        "use a call that keeps them on, such as the module's forward pass. "
        "If this one holds a checkpoint, set `use_reentrant=False` for it.",
    )


def unwatched(fault: Fault, scene: Scene) -> Words:
    place, lost = fault.place, scene.names(fault.sources)
    if fault.cause is Cause.REBOUND:
        return _not_a_leaf(fault)
    if fault.cause is Cause.NOT_TRAINABLE:
        help = "switch `requires_grad` on for what is to be trained, before the forward pass."
        return Words(f"this leaves {lost} frozen", help + _if_fixed(scene))
    written = names.as_written(scene.call, fault.sources[0])
    is_named = written and not scene.call.implies_sources and not isinstance(written.node, ast.Call)
    ask = f"`{written.code}.requires_grad_()`" if written and is_named else "`requires_grad_()` on it"
    verb = "does" if len(fault.sources) == 1 else "do"
    return Words(
        f"{lost} {verb} not require grad in the forward pass",
        f"call {ask} before the forward pass.",
        [(None if (late := fault.sources[0].watched_by) == place else late, "this comes too late")],
    )


def _not_a_leaf(fault: Fault) -> Words:
    label = "this gives a new tensor, which does not require grad"
    if any(source.is_derived for source in fault.sources):
        label = "this gives a tensor that is no leaf, and only leaves get a `.grad`"
    if callee_name(fault.place.node) in _MOVES:
        return Words(
            label, "convert it first and make it a leaf last, or create it with `device=` and `dtype=`."
        )
    return Words(
        label,
        "keep it a leaf: compute its first value before `requires_grad_()`, "
        "and change it only in place, under `torch.no_grad()`.",
    )

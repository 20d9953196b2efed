"""The shapes that PyTorch's operations give, as far as the source proves them."""

from __future__ import annotations

from tapewright.graph import Op, Shape
from tapewright.interpret import array_shapes, shapes
from tapewright.interpret.array_shapes import ShapeRule, operand
from tapewright.interpret.containers import Sequence
from tapewright.interpret.core import Arguments, Const, Data, Machine
from tapewright.interpret.symbols import registers
from tapewright.interpret.values import constant, is_none

RULES: dict[str, ShapeRule] = {}
"""By bare name."""

ELEMENTWISE = frozenset(
    """abs exp expm1 log log1p log2 log10 sqrt rsqrt square sign sin cos tanh round floor ceil neg reciprocal
    sigmoid logsigmoid relu relu6 leaky_relu elu selu celu gelu silu mish softplus hardtanh dropout clone
    contiguous clamp clip clamp_min clamp_max masked_fill softmax log_softmax normalize layer_norm batch_norm
    cumsum flip roll nan_to_num""".split()  # noqa: SIM905
)
_LOSSES = """mse_loss l1_loss smooth_l1_loss huber_loss cross_entropy nll_loss binary_cross_entropy kl_div
    binary_cross_entropy_with_logits"""
LOSSES = frozenset(_LOSSES.split())


def describe(m: Machine, result: Data, name: str, args: Arguments) -> None:
    if not args.spread and (rule := RULES.get(name)):
        result.shape = rule(result, args)
    first = args.get(0, "input")
    if name in ELEMENTWISE and isinstance(first, Data):
        result.units = first.units
    if result.op in (Op.SOFTMAX, Op.LOG_SOFTMAX):
        dim = args.get(1, "dim")
        result.axes, shape = shapes.axes(dim), result.shape
        at = shapes.position(dim, len(shape)) if shape else None
        if (shape and at is not None and shape[at] == 1) or (constant(dim) == -1 and result.units == 1):
            result.cut = "zero-gradient-op"
            if isinstance(first, Data) and first.shape is None:
                first.shape = (None, 1)  # whatever its rank, this tells the diagnosis why


RULES.update(dict.fromkeys(ELEMENTWISE, lambda result, args: operand(args)))
registers(RULES, "add sub mul div pow maximum minimum eq ne lt le gt ge where")(array_shapes.elementwise)
registers(RULES, "matmul mm")(array_shapes.SHARED["matmul"])


@registers(RULES, "sum mean amax amin prod logsumexp argmax argmin any all max min std var")
def _reduction(result: Data, args: Arguments) -> Shape:
    dim = args.get(1, "dim", "axis")
    if result.op is Op.CLIP:
        return array_shapes.elementwise(result, args)
    result.axes = shapes.axes(dim)
    is_spread = result.called is not None and result.called[0] in ("std", "var")
    return shapes.reduced(operand(args), dim, args.get(3 if is_spread else 2, "keepdim", "keepdims"))


@registers(RULES, "norm")
def _norm(result: Data, args: Arguments) -> Shape:
    result.axes = shapes.axes(dim := args.get(2, "dim"))
    return shapes.reduced(operand(args), dim, args.get(3, "keepdim"))


@registers(RULES, _LOSSES)
def _loss(result: Data, args: Arguments) -> Shape:
    is_reduced = constant(args.get(None, "reduction") or Const("mean")) in ("mean", "sum", "batchmean")
    return () if is_reduced and "reduce" not in args.keywords and len(args.positional) <= 3 else None


def sizes(args: Arguments) -> Shape:
    """Written one by one, or as a tuple."""
    return shapes.written(Sequence(args.positional) if args.positional[1:] else args.get(0, "size", "shape"))


@registers(RULES, "view reshape")
def _reshape(result: Data, args: Arguments) -> Shape:
    return shapes.reshaped(operand(args), sizes(args.without_first()))


@registers(RULES, "view_as reshape_as expand_as")
def _like_another(result: Data, args: Arguments) -> Shape:
    return shapes.of(args.get(1, "other"))


@registers(RULES, "gather")
def _gather(result: Data, args: Arguments) -> Shape:
    return shapes.of(args.get(2, "index"))


@registers(RULES, "flatten")
def _flatten(result: Data, args: Arguments) -> Shape:
    shape, start = operand(args), constant(args.get(1, "start_dim") or Const(0))
    if args.get(2, "end_dim") or not isinstance(start, int) or start < 0:
        return None
    return (None,) * (start + 1) if shape is None else (*shape[:start], shapes.count(shape[start:]))


@registers(RULES, "unsqueeze")
def _unsqueeze(result: Data, args: Arguments) -> Shape:
    return shapes.inserted(operand(args), args.get(1, "dim"), 1)


@registers(RULES, "squeeze")
def _squeeze(result: Data, args: Arguments) -> Shape:
    """An axis that is named and longer than one stays."""
    shape, dim = operand(args), args.get(1, "dim")
    if is_none(dim):
        return array_shapes.SHARED["squeeze"](result, Arguments([args.first]))
    at = shapes.position(dim, len(shape)) if shape else None
    if shape is None or at is None or shape[at] is None:
        return None
    return (*shape[:at], *shape[at + 1 :]) if shape[at] == 1 else shape


@registers(RULES, "stack cat concat concatenate")
def _joined(result: Data, args: Arguments) -> Shape:
    given = Arguments([args.first, args.get(1, "dim", "axis") or Const(0)])
    is_stack = result.called is not None and result.called[0] == "stack"
    return array_shapes.SHARED["stack" if is_stack else "concatenate"](result, given)

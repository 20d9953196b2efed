"""PyTorch's operations, sorted into the kinds that the analysis knows. Any other is `Op.OTHER`.

A method, its function, its operator and its in-place form all go by one name: `add` for `+=` too.
"""

from tapewright.graph import Op

_NAMES = {
    Op.ADD: "add",
    Op.SUBTRACT: "sub subtract",
    Op.NEGATE: "neg negative",
    Op.MULTIPLY: "mul multiply",
    Op.DIVIDE: "div divide true_divide",
    Op.SUM: "sum mean nansum nanmean",
    Op.STACK: "stack cat concat concatenate hstack vstack column_stack",
    Op.MOVE: """view view_as reshape reshape_as flatten unflatten ravel squeeze unsqueeze transpose permute t
        T mT movedim swapaxes contiguous clone cpu cuda pin_memory detach data as_tensor asarray""",
    Op.CAST: "to type type_as float double half bfloat16 long int short char byte bool",
    Op.INDEX: "getitem gather index_select take take_along_dim select narrow chunk split unbind embedding",
    Op.SELECT: "where masked_fill",
    Op.SCATTER: "setitem scatter scatter_add index_put index_add index_copy copy",
    Op.MATMUL: """linear matmul mm bmm mv addmm baddbmm bilinear conv1d conv2d conv3d conv_transpose1d
        conv_transpose2d conv_transpose3d""",
    Op.MAX: "max amax",
    Op.LOG: "log log1p log2 log10",
    Op.SQUARE: "square pow",
    Op.CLIP: "clamp clip clamp_min clamp_max maximum minimum hardtanh",
    Op.SQUASH: "relu relu6 sigmoid tanh",
    Op.SOFTMAX: "softmax",
    Op.LOG_SOFTMAX: "log_softmax",
    Op.ERROR: "mse_loss l1_loss smooth_l1_loss huber_loss",
    Op.CROSS_ENTROPY: "cross_entropy",
    Op.ROUND: "round floor ceil trunc fix floor_divide",
    Op.HISTOGRAM: "histc histogram bincount",
    Op.COMPARE: "gt ge lt le eq ne greater greater_equal less less_equal not_equal isclose",
    Op.ARGMAX: "argmax argmin argsort",
    Op.SAMPLE: "multinomial bernoulli poisson sample",
}
KINDS = {name: op for op, names in _NAMES.items() for name in names.split()}
_FUNCTIONS = """abs exp log log1p maximum mean minimum pow relu relu6 sigmoid softplus sqrt square sum tanh
    matmul einsum conv2d one_hot"""
FUNCTIONS = {name: name for name in _FUNCTIONS.split()}
FUNCTIONS |= dict.fromkeys(["linear", "mm", "bmm", "addmm"], "matmul")

STOPS = frozenset({"detach", "data"})
FLAT = frozenset({"round", "floor", "ceil", "trunc", "fix", "sign", "sgn", "bernoulli", "poisson", "normal"})
"""Autograd follows these, and gives zeros."""

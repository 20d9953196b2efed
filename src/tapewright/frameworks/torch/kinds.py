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
    Op.LOG: "log log1p log2 log10 logsumexp log_sigmoid",
    Op.SQUARE: "square pow",
    Op.CLIP: "clamp clip clamp_min clamp_max maximum minimum hardtanh",
    Op.SQUASH: "relu relu6 sigmoid tanh",
    Op.SOFTMAX: "softmax",
    Op.LOG_SOFTMAX: "log_softmax",
    Op.ERROR: """mse_loss l1_loss smooth_l1_loss huber_loss nll_loss kl_div binary_cross_entropy
        binary_cross_entropy_with_logits""",
    Op.CROSS_ENTROPY: "cross_entropy",
    Op.ROUND: "round floor ceil trunc fix floor_divide",
    Op.HISTOGRAM: "histc histogram bincount",
    Op.COMPARE: "gt ge lt le eq ne greater greater_equal less less_equal not_equal isclose",
    Op.ARGMAX: "argmax argmin argsort",
    Op.SAMPLE: "multinomial bernoulli poisson sample",
}
KINDS = {name: op for op, names in _NAMES.items() for name in names.split()}
_FUNCTIONS = """abs exp log log1p maximum mean minimum pow relu relu6 sigmoid softplus sqrt square sum tanh
    matmul einsum one_hot logsumexp norm cross_entropy nll_loss kl_div binary_cross_entropy
    binary_cross_entropy_with_logits"""
FUNCTIONS = {name: name for name in _FUNCTIONS.split()}
_SYNONYMS = {
    "linear": "linear conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d",
    "matmul": "mm bmm addmm",
    "transpose": "transpose permute t T mT movedim swapaxes",
    "norm": "linalg_norm linalg_vector_norm",
    "acos": "acos asin atanh arccos arcsin arctanh",
    "std": "std var",
    "range": "arange linspace",
    "maximum": "clamp_min",
    "minimum": "clamp_max",
}
FUNCTIONS |= {name: function for function, names in _SYNONYMS.items() for name in names.split()}

STOPS = frozenset({"detach", "data"})
FLAT = frozenset({"round", "floor", "ceil", "trunc", "fix", "sign", "sgn", "bernoulli", "poisson", "normal"})
"""Autograd follows these, and gives zeros."""

LOSSES = frozenset(name for name, op in KINDS.items() if op in (Op.ERROR, Op.CROSS_ENTROPY))
ALONG_AXES = dict.fromkeys(["sum", "mean", "max", "amax", "softmax", "log_softmax", "logsumexp"], 1)
"""Each with the position of its `dim`."""
ALONG_AXES |= dict.fromkeys(["norm", "linalg_norm", "linalg_vector_norm"], 2)

_FLAT_SOMEWHERE = (Op.CLIP, Op.SELECT, Op.SQUASH, Op.SOFTMAX, Op.LOG_SOFTMAX, Op.CROSS_ENTROPY, Op.MULTIPLY)
MAY_BE_FLAT = frozenset(name for name, op in KINDS.items() if op in _FLAT_SOMEWHERE) | {"max", "min"}
"""These stop a gradient for some operands."""
_STEEP = """log log1p log2 log10 xlogy logit sqrt rsqrt pow square exp expm1 div divide true_divide reciprocal
    acos asin acosh atanh atan2 arccos arcsin arctanh arctan2 hypot lgamma std var norm linalg_norm
    linalg_vector_norm softmax log_softmax logsumexp logdet mse_loss l1_loss smooth_l1_loss huber_loss"""
_UNSAFE = """mean inverse linalg_inv scaled_dot_product_attention multi_head_attention_forward ctc_loss"""
RISKY = frozenset([*_STEEP.split(), *_UNSAFE.split(), *LOSSES])
"""These make a NaN or an infinity from operands of ordinary size, or are the first to overflow."""
REPEATABLE = MAY_BE_FLAT | set(_STEEP.split())
"""These draw no random number."""


def implicit_softmax_axis(rank: int) -> int:
    """The one that PyTorch picks when no `dim` is given."""
    return 0 if rank in (0, 1, 3) else 1

"""TensorFlow's operations, sorted into the kinds that the analysis knows. Any other is `Op.OTHER`."""

from tapewright.graph import Op

_NAMES = {
    Op.ADD: "Add AddV2 AddN",
    Op.SUBTRACT: "Sub",
    Op.NEGATE: "Neg",
    Op.MULTIPLY: "Mul MulNoNan",
    Op.DIVIDE: "RealDiv Div DivNoNan",
    Op.SUM: "Sum Mean",
    Op.STACK: "Pack ConcatV2",
    Op.MOVE: "Identity Reshape Squeeze ExpandDims Transpose ReadVariableOp StopGradient",
    Op.CAST: "Cast",
    Op.INDEX: "StridedSlice Slice Unpack GatherV2 GatherNd",
    Op.SELECT: "Select SelectV2",
    Op.SCATTER: "TensorScatterAdd TensorScatterUpdate TensorListSetItem TensorListScatterIntoExistingList",
    Op.MATMUL: "MatMul BatchMatMulV2 Conv2D",
    Op.MAX: "Max",
    Op.LOG: "Log Log1p",
    Op.SQUARE: "Square Pow",
    Op.CLIP: "ClipByValue Maximum Minimum",
    Op.SQUASH: "Relu Relu6 Sigmoid Tanh",
    Op.SOFTMAX: "Softmax",
    Op.LOG_SOFTMAX: "LogSoftmax",
    Op.ERROR: "SquaredDifference",
    Op.CROSS_ENTROPY: "SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits",
    Op.ROUND: "Round Rint Floor Ceil FloorDiv",
    Op.HISTOGRAM: "HistogramFixedWidth",
    Op.COMPARE: "Greater GreaterEqual Less LessEqual Equal NotEqual",
    Op.ARGMAX: "ArgMax ArgMin",
    Op.SAMPLE: "Multinomial",
}
KINDS = {name: op for op, names in _NAMES.items() for name in names.split()}
SOFTMAXES = {name for name, op in KINDS.items() if op in (Op.SOFTMAX, Op.LOG_SOFTMAX, Op.CROSS_ENTROPY)}
_FUNCTIONS = "Abs Exp Log Log1p Maximum Mean Minimum Pow Relu Relu6 Sigmoid Softplus Sqrt Square Sum Tanh"
FUNCTIONS = {name: name.lower() for name in _FUNCTIONS.split()}
FUNCTIONS |= {"MatMul": "matmul", "BatchMatMulV2": "matmul", "Einsum": "einsum", "Conv2D": "conv2d"}
FUNCTIONS |= {"BiasAdd": "bias_add", "L2Loss": "l2_loss", "OneHot": "one_hot"}
FUNCTIONS |= dict.fromkeys(["TensorListStack", "TensorListConcatV2", "TensorListGetItem"], "unlist")

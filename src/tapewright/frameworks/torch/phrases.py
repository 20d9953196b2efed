"""What findings say in PyTorch's own words."""

from __future__ import annotations

from tapewright.graph import Op
from tapewright.graph.facts.logits import Taker
from tapewright.rules.guide import PYTORCH
from tapewright.rules.phrases import Phrases

_STRAIGHT_THROUGH = "keep the value but pass the gradient with `x + (hard - x).detach()`"

PHRASES = Phrases(
    framework=PYTORCH,
    recorder="graph",
    recorded="with gradients on",
    watch="call `{source}.requires_grad_()` before it is used",
    make_trainable="set `requires_grad = True` on it",
    keep_variable="keep it a leaf: do the arithmetic first, or in place under `torch.no_grad()`",
    stop="`.detach()`",
    straight_through=_STRAIGHT_THROUGH,
    smooth_function="`torch.tanh`",
    stand_ins={
        Op.ARGMAX: "use `softmax` of the values (negated for a minimum), or a loss on logits",
        Op.SAMPLE: "use `rsample()`, or train on the log-probability of the sample",
        Op.HISTOGRAM: "count softly, with a smooth kernel around each bin's centre",
        Op.COMPARE: "use a soft step such as `torch.sigmoid((a - b) / width)`, or a loss on the values",
        Op.CONDITION: "compute the loss from the values, with a soft step such as `torch.sigmoid` if need be",
        Op.ROUND: f"use the unrounded value, or {_STRAIGHT_THROUGH}",
    },
    lone_unit="use a sigmoid for a probability, or normalise along a dimension that has several entries",
    keep_result="keep the result, or use the in-place form, whose name ends in `_`",
    unfreeze="call `requires_grad_(True)` on the model before its own step",
    all_weights="`model.parameters()`",
    for_probabilities={
        Taker.LOSS: "remove the activation, or pass the values from before it",
        Taker.ACTIVATION: "keep one activation. For log-probabilities, take `torch.log` of the first",
        Taker.DISTRIBUTION: "pass them as `probs=`",
    },
    for_logits={
        Taker.LOSS: "end the model in the activation that this loss expects, or use a loss that takes logits",
        Taker.DISTRIBUTION: "pass them as `logits=`",
    },
    equivalent=lambda _: None,
    avoid_copy=lambda _, tensor: f"use `{tensor}` itself; join several tensors with `torch.stack`",
)

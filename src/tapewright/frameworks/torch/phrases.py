"""What findings say in PyTorch's own words."""

from __future__ import annotations

from tapewright.frameworks.torch import causes
from tapewright.graph import Op
from tapewright.graph.facts.logits import Taker
from tapewright.rules.guide import PYTORCH
from tapewright.rules.phrases import Phrases

_STRAIGHT_THROUGH = "keep the value but pass the gradient with `x + (hard - x).detach()`"
_SOFTMAX = "use `softmax` of the values (negated for a minimum), or a loss on logits"
_DISCRETE = "train on the `log_prob` of the draw, or use `F.gumbel_softmax`"

PHRASES = Phrases(
    framework=PYTORCH,
    recorder="graph",
    recorded="with gradients on",
    variable="parameter",
    sources="inputs",
    refusal="does not require grad",
    stop="`.detach()`",
    use_stop="detach it",
    very_tensor="the very tensor that the forward pass is given: a slice or a view made later is another one",
    return_gradients="have `backward` return one gradient for each argument of `forward`, in the same order",
    straight_through=_STRAIGHT_THROUGH,
    smooth_function="`torch.tanh`",
    stand_ins={
        Op.ARGMAX: _SOFTMAX,
        Op.MAX: _SOFTMAX,
        Op.SAMPLE: f"draw with `rsample()`. For a discrete choice, {_DISCRETE}",
        Op.HISTOGRAM: "count softly, with a smooth kernel around each bin's centre",
        Op.COMPARE: "use a soft step such as `torch.sigmoid((a - b) / width)`, or a loss on the values",
        Op.CONDITION: "compute the loss from the values, with a soft step such as `torch.sigmoid` if need be",
        Op.ROUND: f"use the unrounded value, or {_STRAIGHT_THROUGH}",
    },
    flat_stand_ins={
        "normal": "draw it as `mean + std * torch.randn_like(mean)`, or with `Normal(mean, std).rsample()`",
        "bernoulli": _DISCRETE,
        "poisson": "train on the `log_prob` of the draw",
        **dict.fromkeys(
            ["round", "floor", "ceil", "trunc"], f"use the unrounded value, or {_STRAIGHT_THROUGH}"
        ),
    },
    keywords={"axis=": "dim=", "keepdims=": "keepdim="},
    lone_unit="use a sigmoid for a probability, or one output for each class; check the `dim` of a softmax",
    keep_result="keep the result, or use the form whose name ends in `_`",
    unfreeze="call `requires_grad_(True)` on the model before its own step",
    all_weights="`model.parameters()`",
    no_weights="this optimizer is given no parameters",
    get_weights="check that the model has some that are not frozen. `parameters()` can be read only once",
    for_probabilities={
        Taker.LOSS: "remove the activation, or pass the values from before it",
        Taker.SWITCHED_LOSS: "tell the loss that it gets probabilities, or remove the activation",
        Taker.DRAW: "draw from `torch.log` of the probabilities, or from the values before the softmax",
        Taker.ACTIVATION: "keep one activation. For log-probabilities, take `torch.log` of the first",
        Taker.DISTRIBUTION: "pass them as `probs=`",
    },
    for_logits={
        Taker.LOSS: "end the model in the activation that this loss expects, or use a loss that takes logits",
        Taker.SWITCHED_LOSS: "tell the loss that it gets logits, or end the model in a softmax or a sigmoid",
        Taker.DRAW: "draw from the `softmax` of the values",
        Taker.DISTRIBUTION: "pass them as `logits=`",
    },
    causes=causes,
)

"""What findings say in TensorFlow's own words."""

from __future__ import annotations

from tapewright.frameworks.tensorflow import causes
from tapewright.graph import Op
from tapewright.graph.facts.logits import Taker
from tapewright.rules.guide import TENSORFLOW
from tapewright.rules.phrases import Phrases

_STRAIGHT_THROUGH = "keep the value but pass the gradient with `x + tf.stop_gradient(hard - x)`"

PHRASES = Phrases(
    framework=TENSORFLOW,
    recorder="tape",
    recorded=causes.INSIDE,
    variable="variable",
    sources="sources",
    refusal=None,
    stop="`tf.stop_gradient`",
    use_stop="wrap it in `tf.stop_gradient`",
    very_tensor="the very tensor that the forward pass goes on with, outside any compiled function",
    return_gradients="return one gradient for each argument of the forward function, in the same order",
    straight_through=_STRAIGHT_THROUGH,
    smooth_function="`tf.tanh`",
    stand_ins={
        Op.ARGMAX: "use `tf.nn.softmax` of the values (negated for a minimum), or a loss on logits",
        Op.SAMPLE: "train on the log-probability of the sample, or use a Gumbel softmax",
        Op.HISTOGRAM: "count softly, with a smooth kernel around each bin's centre",
        Op.COMPARE: "use a soft step such as `tf.sigmoid((a - b) / width)`, or a loss on the values",
        Op.CONDITION: "compute the loss from the values, with a soft step such as `tf.sigmoid` if need be",
        Op.ROUND: f"use the unrounded value, or {_STRAIGHT_THROUGH}",
    },
    flat_stand_ins={},
    keywords={},
    lone_unit='use "sigmoid" for a probability, nothing for a number, or one unit for each class',
    keep_result="keep the result, as in `array = array.write(i, x)`",
    unfreeze="set `trainable = True` again before this model's own step; Keras 3 reads the flag then",
    all_weights="`model.trainable_variables`",
    no_weights="the model has no trainable weights",
    get_weights="give it a layer with weights, or unfreeze one",
    for_probabilities={
        Taker.LOSS: "remove the activation, or pass the values from before it",
        Taker.SWITCHED_LOSS: "set `from_logits=False`, or remove the activation",
        Taker.ACTIVATION: "keep one activation. For log-probabilities, take `tf.math.log` of the first",
        Taker.DRAW: "draw from `tf.math.log` of the probabilities, or from the values before the softmax",
        Taker.DISTRIBUTION: "pass them as `probs=`",
    },
    for_logits={
        Taker.LOSS: "end the model in a softmax or a sigmoid, or use a loss with `from_logits=True`",
        Taker.SWITCHED_LOSS: "set `from_logits=True`, or end the model in a softmax or a sigmoid",
        Taker.DISTRIBUTION: "pass them as `logits=`",
    },
    causes=causes,
)

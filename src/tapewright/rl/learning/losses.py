"""Losses as pure functions of tensors.

Arguments hold one number for each sample, unless they say otherwise. Shapes are checked, because (batch, 1)
against (batch,) broadcasts to a square and trains without complaint. A discount is gamma, or 0 where the
episode terminated; a time limit does not make it 0.
"""

import tensorflow as tf

from tapewright.rl.common import Tensor
from tapewright.rl.interaction import masks

FLAT = 2.5
"""Past this, tanh is within 1.4% of its bound, and passes on almost none of the critic's slope."""


def chosen(q_values: Tensor, actions: Tensor) -> Tensor:
    """From (batch, choices), the value of each action."""
    _require_vectors(q_values[:, 0], actions)
    return tf.reduce_sum(q_values * tf.one_hot(actions, q_values.shape[1]), axis=1)


def legal(outputs: Tensor, mask: Tensor) -> Tensor:
    """Logits or Q-values, (batch, choices), with the illegal ones out of reach of a softmax or a maximum.

    Huang and Ontañón, "A Closer Look at Invalid Action Masking in Policy Gradient Algorithms", 2022.
    """
    return masks.legal(outputs, mask, tf.experimental.numpy)


def td_target(rewards: Tensor, discounts: Tensor, next_values: Tensor) -> Tensor:
    """Sutton, "Learning to Predict by the Methods of Temporal Differences", 1988."""
    _require_vectors(rewards, discounts, next_values)
    return tf.stop_gradient(rewards + discounts * next_values)


def squared_error(predictions: Tensor, targets: Tensor, weights: Tensor = None) -> Tensor:
    """As in Mnih et al., "Playing Atari with Deep Reinforcement Learning", 2013."""
    _require_vectors(predictions, targets)
    return _mean(tf.square(predictions - targets), weights)


def huber_error(predictions: Tensor, targets: Tensor, weights: Tensor = None) -> Tensor:
    """Half the squared error up to 1, and straight beyond, so that one surprise cannot rule a batch.

    Huber, "Robust Estimation of a Location Parameter", 1964.
    """
    _require_vectors(predictions, targets)
    error = tf.abs(predictions - targets)
    inner = tf.minimum(error, 1.0)
    return _mean(0.5 * tf.square(inner) + error - inner, weights)


def policy_gradient(log_probs: Tensor, advantages: Tensor) -> Tensor:
    """Williams, "Simple Statistical Gradient-Following Algorithms for Connectionist RL", 1992."""
    _require_vectors(log_probs, advantages)
    return -tf.reduce_mean(log_probs * tf.stop_gradient(advantages))


def clipped_surrogate(log_probs: Tensor, old_log_probs: Tensor, advantages: Tensor, clip: Tensor) -> Tensor:
    """A sample stops pulling once its probability has moved by `clip` in the good direction.

    Schulman et al., "Proximal Policy Optimization Algorithms", 2017.
    """
    _require_vectors(log_probs, old_log_probs, advantages)
    ratios, advantages = tf.exp(log_probs - tf.stop_gradient(old_log_probs)), tf.stop_gradient(advantages)
    clipped = tf.clip_by_value(ratios, 1 - clip, 1 + clip)
    return -tf.reduce_mean(tf.minimum(ratios * advantages, clipped * advantages))


def divergence(log_probs: Tensor, old_log_probs: Tensor) -> Tensor:
    """The KL divergence from the policy that acted. Schulman, "Approximating KL Divergence", 2020."""
    _require_vectors(log_probs, old_log_probs)
    return tf.reduce_mean(tf.math.expm1(log_probs - old_log_probs) - (log_probs - old_log_probs))


def deterministic_policy_gradient(values: Tensor) -> Tensor:
    """Of the actor's own actions. Silver et al., "Deterministic Policy Gradient Algorithms", 2014."""
    _require_vectors(values)
    return -tf.reduce_mean(values)


def saturation(drive: Tensor) -> Tensor:
    """Of what an actor gives its tanh, (batch, dimensions). Only this has a gradient where that is flat.

    After the penalty in Andrychowicz et al., "Hindsight Experience Replay", 2017, with a free zone.
    """
    return tf.reduce_mean(tf.square(tf.nn.relu(tf.abs(drive) - FLAT)))


def soft_policy_loss(log_probs: Tensor, values: Tensor, temperature: Tensor) -> Tensor:
    """Haarnoja et al., "Soft Actor-Critic", 2018."""
    _require_vectors(log_probs, values)
    return tf.reduce_mean(temperature * log_probs - values)


def temperature_loss(log_temperature: Tensor, log_probs: Tensor, target_entropy: float) -> Tensor:
    """Raises the temperature while the policy's entropy is below the target, and lowers it above.

    Haarnoja et al., "Soft Actor-Critic Algorithms and Applications", 2018.
    """
    _require_vectors(log_probs)
    return -log_temperature * tf.stop_gradient(tf.reduce_mean(log_probs) + target_entropy)


def standardize(values: Tensor) -> Tensor:
    """A batch of one is left as it is, since it would become 0."""
    _require_vectors(values)
    if values.shape[0] == 1:
        return values
    return (values - tf.reduce_mean(values)) / (tf.math.reduce_std(values) + 1e-8)


def _mean(errors: Tensor, weights: Tensor) -> Tensor:
    if weights is None:
        return tf.reduce_mean(errors)
    _require_vectors(errors, weights)
    return tf.reduce_mean(weights * errors)


def _require_vectors(*tensors: Tensor) -> None:
    shapes = [tuple(tensor.shape) for tensor in tensors]
    if len(shapes[0]) != 1 or len(set(shapes)) > 1:
        raise ValueError(f"expected vectors of one length, got shapes {shapes}")

from collections.abc import Iterator
from dataclasses import dataclass

from tapewright.analysis import Fault, Flow
from tapewright.analysis.advantages import through_advantages
from tapewright.analysis.leaks import Leak, into_targets, surely_trained
from tapewright.rules.guide import PYTORCH, TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words


@dataclass(kw_only=True)
class Leaking(Fault):
    leak: Leak
    is_advantage: bool


def find(flow: Flow) -> Iterator[Leaking]:
    trained, told = surely_trained(flow), set()
    # One backward pass may serve two optimizers, of which the other holds the policy.
    with_others = surely_trained(flow, flow.other_weights) if flow.call.implies_sources else trained
    for search, among in ((into_targets, trained), (through_advantages, with_others)) if trained else ():
        for leak in search(flow, among):
            if leak.sources and leak.place.location not in told:
                told.add(leak.place.location)
                is_advantage = search is through_advantages
                yield Leaking(
                    RULE.name, "silent", leak.place, leak.sources, leak=leak, is_advantage=is_advantage
                )


def describe(fault: Leaking, wording: Wording) -> Words:
    leak, role = fault.leak, "advantage" if fault.is_advantage else "target"
    what, stop = leak.place.quoted if leak.is_exact else f"the {role}", wording.phrases.stop
    help = f"call {stop} on {what}." if stop.startswith("`.") else f"wrap {what} in {stop}."
    reached = wording.names(fault.sources)
    if fault.is_advantage:
        return Words(
            f"this advantage passes the policy's gradient on to {reached}",
            help,
            [
                (leak.estimate.place, "it holds this value"),
                (leak.use.place, "it weighs a log-probability here"),
            ],
            headline="the policy's loss trains the critic through the advantage",
            outcome="so the value is pushed away from the returns that it should predict",
        )
    return Words(
        f"this target passes a gradient on to {reached}",
        help,
        [(leak.estimate.place, "it holds this estimate"), (leak.use.place, "the error is measured here")],
        headline="gradient flows into a bootstrapped target",
        outcome="so the target is pulled towards the prediction, and not only the prediction towards it",
    )


FOR_PYTORCH = Guide(
    explanation="""
        A temporal-difference target, `reward + discount * value(next_state)`, is meant as a constant.
        Computed with gradients on, from weights that are being trained, it is trained too: the next value is
        pulled back towards the present one, and rewards spread slowly or settle on wrong values. An
        advantage, `returns - value`, is meant as a constant weight on a log-probability. If it is not
        detached, the policy's loss moves the critic, whatever the returns were.

        Nothing is reported when no optimizer steps on that gradient, as with a target network that none
        holds, or a critic whose `zero_grad` comes after the policy's `backward`. A policy that is trained
        through its critic, as in DDPG and SAC, is no leak. Nor are residual connections, physical laws and
        rollouts of a model.

        A target is recognised by a discount between 0.5 and 1, a mask or a maximum, so `reward + value(next)`
        alone is not. It is a warning because residual-gradient methods keep this gradient on purpose.
    """,
    remedies=(
        "Call `.detach()` on the target, or on the advantage in the policy's loss.",
        "Or compute the target under `torch.no_grad()`.",
    ),
    example="""
          import torch

          value = torch.nn.Linear(4, 1)
          optimizer = torch.optim.SGD(value.parameters(), lr=0.1)
          state, following, reward = torch.randn(8, 4), torch.randn(8, 4), torch.ones(8, 1)

        - target = reward + 0.99 * value(following)
        + target = (reward + 0.99 * value(following)).detach()
          loss = torch.nn.functional.mse_loss(value(state), target)
          loss.backward()
          optimizer.step()
    """,
)

FOR_TENSORFLOW = Guide(
    explanation="""
        A temporal-difference target, `reward + discount * value(next_state)`, is meant as a constant.
        Computed under the tape from variables that are being trained, it is trained too: the next value is
        pulled back towards the present one, and rewards spread slowly or settle on wrong values. An
        advantage, `returns - value`, is meant as a constant weight on a log-probability. With its gradient
        left on, the policy's loss moves the critic, whatever the returns were.

        Nothing is reported when the gradient reaches no variable of this call, as with a target network that
        is not in the list. A policy that is trained through its critic, as in DDPG and SAC, is no leak. Nor
        are residual connections, physical laws and rollouts of a model.

        A target is recognised by a discount between 0.5 and 1, a mask or a maximum, so `reward + value(next)`
        alone is not. It is a warning because residual-gradient methods keep this gradient on purpose.
    """,
    remedies=(
        "Wrap the target, or the advantage in the policy's loss, in `tf.stop_gradient`.",
        "Or compute the target before the tape's block.",
    ),
    example="""
          import keras
          import tensorflow as tf

          value = keras.layers.Dense(1)
          state, following, reward = tf.ones((8, 4)), tf.zeros((8, 4)), tf.ones((8, 1))

          with tf.GradientTape() as tape:
        -     target = reward + 0.99 * value(following)
        +     target = tf.stop_gradient(reward + 0.99 * value(following))
              loss = tf.reduce_mean(tf.square(target - value(state)))
          gradients = tape.gradient(loss, value.trainable_weights)
          keras.optimizers.SGD().apply(gradients, value.trainable_weights)
    """,
)

RULE = Rule(
    name="leaking-target",
    summary="Gradient flows into a bootstrapped target, or through an advantage into the critic.",
    guides={PYTORCH: FOR_PYTORCH, TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
    find=find,
    level="warning",
)

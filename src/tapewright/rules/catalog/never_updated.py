from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from tapewright.analysis import Fault, Flow
from tapewright.analysis.stagnation import Reason, Stagnation, stagnations
from tapewright.findings import Level
from tapewright.rules.guide import PYTORCH, TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words


@dataclass(kw_only=True)
class NeverUpdated(Fault):
    found: Stagnation


_WORDS = {
    Reason.LEFT_OUT: (
        "the loss depends on {weights}, which no update changes",
        "this list leaves out {weights}, unchanged after {steps} steps",
        "list every weight that should learn, once all layers are built; or mark the rest as not trainable.",
        "this is trainable, and keeps its first value",
    ),
    Reason.NOT_APPLIED: (
        "the gradients of {weights} are taken and never applied",
        "this update does not include {weights}, unchanged after {steps} steps",
        "give the optimizer the same list that the gradients were taken for, whole and in its order.",
        "",
    ),
    Reason.NO_UPDATE: (
        "gradients were taken, but no weight of theirs ever changed",
        "this ran {steps} times, and nothing applied its result",
        "hand the gradients to an optimizer, and see that this line is reached.",
        "this optimizer is never used",
    ),
    Reason.NEVER_STEPS: (
        "the gradients of {weights} are taken and never applied",
        "this ran {steps} times, and the optimizer of these weights never stepped",
        "call that optimizer's `step()` after this, and see that the line is reached.",
        "this optimizer never steps",
    ),
    Reason.UNCALLED_STEP: (
        "the gradients of {weights} are taken and never applied",
        "this names the method, and does not call it",
        "write `step()`.",
        "this optimizer never steps",
    ),
    Reason.ADDED_LATER: (
        "the loss depends on {weights}, which no update changes",
        "this list was taken before the model got {weights}",
        "make the optimizer once every layer is in place, or add the new weights to it.",
        "this is made later, and keeps its first value",
    ),
    Reason.THAWED: (
        "the loss depends on {weights}, which no update changes",
        "this list was taken while {weights} were frozen",
        "give the optimizer the frozen weights too, or add them to it when they are unfrozen.",
        "this is unfrozen later, and still does not change",
    ),
    Reason.NO_GRADIENT: (
        "the optimizer steps, but no gradient is ever taken",
        "this ran {steps} times with nothing to apply",
        "call `backward()` on the loss before this.",
        "",
    ),
    Reason.UNCALLED_GRADIENT: (
        "the optimizer steps, but no gradient is ever taken",
        "this names the method, and does not call it",
        "write `backward()`.",
        "",
    ),
    Reason.SAME_LIST: (
        "the loss depends on {weights}, which no update changes",
        "these are another optimizer's weights, and no optimizer holds {weights}",
        "give this optimizer the weights of the network that its loss should train.",
        "this one holds the very same",
    ),
    Reason.LOST_STEP: (
        "gradients were taken, but no weight of theirs ever changed",
        "this computes new values, and in {steps} steps they never reached the variables",
        "assign the result to the variable in place; `=` only gives a name to a new tensor.",
        "",
    ),
    Reason.ZERO_RATE: (
        "the learning rate is zero, so no weight ever changed",
        "this gives a rate of 0 for all {steps} updates",
        "give it a positive learning rate, and look for a whole-number division or a rounding on the way.",
        "so this changes nothing",
    ),
    Reason.SCHEDULE: (
        "the schedule's learning rate is zero, or too small to change any weight",
        "under this schedule, {steps} updates left every weight as it was",
        "print the schedule's value at a few steps, and check the number of steps that it is given.",
        "so this changes nothing",
    ),
    Reason.SPENT: (
        "the schedule's learning rate comes to nothing early in the run",
        "this gave less than a millionth of its first rate for the last {steps} updates or more",
        "give the schedule its length in updates, and not in epochs.",
        "so from then on this changes nothing",
    ),
    Reason.HURRIED: (
        "the schedule's learning rate comes to nothing early in the run",
        "this runs at every update, and left less than a millionth of the rate for the last {steps} or more",
        "step the scheduler once an epoch, or give it its length in updates.",
        "so from then on this changes nothing",
    ),
    Reason.ROUNDED: (
        "the updates of {weights} are lost in rounding",
        "at a rate of {rate}, {steps} steps were each too small for the type to hold",
        "raise the learning rate, or keep the weights in a wider type or on a smaller scale.",
        "so this changes nothing",
    ),
    Reason.RESTORED: (
        "every update is undone before the next",
        "this put the same weights back, {steps} times",
        "set the weights once, before the loop.",
        "this update is lost",
    ),
    Reason.NEVER_SYNCED: (
        "the target network is never brought up to date",
        "the weights behind this target did not change in {steps} steps",
        "copy the trained network's weights into the target network every so many steps, in place.",
        "",
    ),
    Reason.IDLE_SYNC: (
        "the target network is never brought up to date",
        "this ran, and the target network's weights did not change in {steps} steps",
        "copy from the trained network into the target network.",
        "the target comes from those weights",
    ),
    Reason.BLANK_CLONE: (
        "the target network never gets the trained network's weights",
        "this makes a new one with random weights, and nothing fills it",
        "copy the trained network's weights into the target network every so many steps, in place.",
        "the target comes from those weights",
    ),
    Reason.ALIAS: (
        "the target network is the trained network under another name",
        "this leaves {weights} with one set of weights",
        "build a second network, and copy the weights into it at each sync.",
        "so this target moves with every update",
    ),
}
_LABELS_WITHOUT_A_COUNT = {
    Reason.LEFT_OUT: "this list leaves out {weights}",
    Reason.NEVER_STEPS: "the optimizer of these weights never steps",
    Reason.NEVER_SYNCED: "nothing ever changes the weights behind this target",
}
_OUTCOMES = {
    Reason.LEFT_OUT: "so no gradient is taken for it",
    Reason.ADDED_LATER: "so a part of these gradients is never applied",
    Reason.THAWED: "so a part of these gradients is never applied",
    Reason.UNCALLED_GRADIENT: "so this has nothing to apply",
    Reason.SAME_LIST: "so a part of these gradients is never applied",
    Reason.NOT_APPLIED: "so a part of this result is dropped",
    Reason.NEVER_SYNCED: "so the network is trained towards the values of an untrained one",
    Reason.IDLE_SYNC: "so the network is trained towards the values of an untrained one",
    Reason.BLANK_CLONE: "so the network is trained towards the values of an untrained one",
    Reason.ALIAS: "so the network chases its own output",
}
_NEVER_MEANT = (Reason.UNCALLED_STEP, Reason.UNCALLED_GRADIENT, Reason.ADDED_LATER, Reason.SAME_LIST)


def describe(fault: NeverUpdated, wording: Wording) -> Words:
    found = fault.found
    headline, label, help, related = (
        text.format(weights=found.names, steps=found.steps, rate=f"{found.rate or 0:.3g}")
        for text in _WORDS[found.reason]
    )
    if not found.steps and found.reason in _LABELS_WITHOUT_A_COUNT:
        label = _LABELS_WITHOUT_A_COUNT[found.reason].format(weights=found.names)
    outcome = _OUTCOMES.get(found.reason, "so these gradients train nothing")
    if found.reason is Reason.LEFT_OUT and wording.call.implies_sources:
        outcome = _OUTCOMES[Reason.ADDED_LATER]
    level: Level | None = "error" if found.reason in _NEVER_MEANT else None
    return Words(label, help, [(found.related, related)], headline, level, outcome)


def find(flow: Flow) -> Iterator[NeverUpdated]:
    for found in stagnations(flow):
        yield NeverUpdated(RULE.name, "silent", found.place, [], found=found)


FOR_PYTORCH = Guide(
    explanation="""
        The gradient may be right and change nothing. A network is left out of the optimizer, was frozen when
        that was made, or came from a generator that was used up. `backward()` or `step()` never runs, or a
        step by hand only rebinds a name. The learning rate is zero, is too small for the weights' type, or
        comes to nothing in the first quarter of the run. The weights are restored at every step. A target
        network is never synced, or is the trained network under another name.

        Three forms are errors: `step` or `backward` without its brackets; a layer that joins the model after
        the optimizer was made; and two optimizers on the same weights while others have none.

        A part that is left out is not reported if it is frozen, loaded, copied, trained elsewhere or in
        evaluation mode, or if its output is only compared with a prediction, as a teacher's is. Nor is a
        target network whose sync is not yet due, or is left to a library. Give a random layer that is meant
        to stay `requires_grad_(False)`.

        `run` reports these when the program ends, and not if `--max-steps` ends it. It needs 8 steps.
        `check` finds weights that are left out or never stepped, and a target that is never synced or is an
        alias, in a script that writes to no weight by hand.
    """,
    remedies=(
        "Make the optimizer last: after every layer is in place, and after any copy of the model.",
        "Update by hand in place, with `w -= rate * w.grad` under `torch.no_grad()`.",
        "Sync with `target.load_state_dict(online.state_dict())`; never with `target = online`.",
    ),
    example="""
          import torch

          body, head = torch.nn.Linear(3, 4), torch.nn.Linear(4, 1)
        - optimizer = torch.optim.SGD(body.parameters(), lr=0.1)
        + optimizer = torch.optim.SGD([*body.parameters(), *head.parameters()], lr=0.1)

          for _ in range(10):
              optimizer.zero_grad()
              (head(body(torch.ones(4, 3))) - 1).square().mean().backward()
              optimizer.step()
    """,
)

FOR_TENSORFLOW = Guide(
    explanation="""
        The gradient may be right and change nothing. A trainable layer or variable is left out of the list,
        or is built after the list was taken. `zip` drops the end of the longer list. The gradients are never
        applied, or a step by hand only rebinds a name. The learning rate is zero, is too small for the
        weights' type, or comes to nothing in the first quarter of the run. The weights are restored at every
        step. A target network is never synced, or is the trained network under another name.

        It is not reported for weights that are frozen, loaded, assigned to or trained elsewhere, for a
        network that is called with `training=False`, or for one whose output is only compared with a
        prediction, as a teacher's or a fixed random target's is. Nor is it for a target network whose sync is
        not yet due, or for gradients of inputs. A random layer that is meant to stay as it is should be
        `trainable=False`.

        `run` reports most of these when the program ends, and not if `--max-steps` ends it. It needs 8 steps.
        `check` finds only a target network under another name.
    """,
    remedies=(
        "Read `trainable_variables` of every model after its first call, and use that one list for both "
        "`gradient` and `apply_gradients`.",
        "Update by hand with `w.assign_sub(rate * g)`.",
        "Sync with `target.set_weights(online.get_weights())`; never with `target = online`.",
    ),
    example="""
          import keras
          import tensorflow as tf

          w, b = tf.Variable(1.0), tf.Variable(0.0)
          optimizer = keras.optimizers.SGD(0.1)
        - weights = [w]
        + weights = [w, b]

          for _ in range(10):
              with tf.GradientTape() as tape:
                  loss = (2 * w + b - 5) ** 2
              optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
    """,
    needs_running=True,
)

RULE = Rule(
    name="never-updated",
    summary="Weights that shape the loss are never changed by an update.",
    guides={PYTORCH: FOR_PYTORCH, TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
    find=find,
    level="warning",
)

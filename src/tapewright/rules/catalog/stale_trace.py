from collections.abc import Iterator
from dataclasses import dataclass

from tapewright.analysis import Fault, Flow
from tapewright.graph.facts.traces import FrozenCounter, FrozenDraw, FrozenValue
from tapewright.rules.guide import TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words


@dataclass(kw_only=True)
class Stale(Fault):
    frozen: FrozenValue | FrozenCounter | FrozenDraw


def describe(fault: Stale, wording: Wording) -> Words:
    frozen = fault.frozen
    if isinstance(frozen, FrozenDraw):
        return _of_draw(frozen, wording)
    if isinstance(frozen, FrozenCounter):
        return Words(
            "this is Python, so it runs while the function is traced and never again",
            f"keep `{frozen.name}` in a variable that is not trained, and add to that in place.",
            [(frozen.read_at, "the value of that moment becomes a constant here")],
            f"`{frozen.name}` does not advance in a compiled function",
            outcome="so every step is trained with the same count",
        )
    then, now = frozen.values or ("", "")
    help = (
        f"keep `{frozen.name}` in one variable that is not trained and assign to that, or pass in a tensor."
    )
    if frozen.is_structure:
        help = "compile the step afresh after this change, or change the weights of the old object in place."
    read = f"this was read once, while the function was traced{f', as {then}' * bool(then)}"
    change = f"this changes it{f' to {now}' * bool(now)}, and the old trace is run again"
    return Words(
        change if frozen.changed_at else f"{read}, and has changed since{f', to {now}' * bool(now)}",
        help,
        [(frozen.read_at, read)],
        f"a compiled function keeps the old value of `{frozen.name}`",
        outcome=f"so training goes on with {then or 'the old one'}",
    )


def _of_draw(draw: FrozenDraw, wording: Wording) -> Words:
    help = "take it outside the compiled function, and pass it in as a tensor."
    if draw.is_random:
        help = f"draw it with {wording.phrases.framework}'s own random functions, or {help}"
    return Words(
        "this is Python, so it runs while the function is traced and its result becomes a constant",
        help,
        [(draw.place, "the draw is made here")],
        f"a compiled function repeats one {'random draw' if draw.is_random else 'item of an iterator'}",
        outcome="so every step is trained on the same one",
    )


def find(flow: Flow) -> Iterator[Stale]:
    call = flow.call
    for draw in call.facts_of(FrozenDraw):
        yield Stale(RULE.name, "silent", draw.called_at or draw.place, [], frozen=draw)
    for counter in call.facts_of(FrozenCounter):
        yield Stale(RULE.name, "silent", counter.advanced_at, [], frozen=counter)
    for value in call.facts_of(FrozenValue):
        yield Stale(RULE.name, "silent", value.changed_at or value.read_at or call.place, [], frozen=value)


FOR_TENSORFLOW = Guide(
    explanation="""
        A `tf.function`, and the step that `fit` compiles, run their Python once and replay the operations.
        A number, flag, array or model that they read from a global, a closure or an attribute stays as it
        was then. So do a counter that they advance, a draw from NumPy or `random`, a sample from a replay
        buffer, and the choice of layers that are `trainable`. A draw in a function given to `Dataset.map` is
        frozen likewise.

        It is not reported for an argument, a value that is only printed, a generator that the function seeds
        for itself, or a trace that is not run again after the change. A fault in a function that takes no
        gradient, such as an acting step, is shown with the gradient call that trains.

        `run` compares the values before each of a function's first 16 runs and ever more rarely after that,
        and compares large arrays by a sample, so it may miss a brief or a small change. `check` finds draws
        that reach a loss, and numbers that the loop or a callback changes in the same file.
    """,
    remedies=(
        "Keep a changing number in `tf.Variable(..., trainable=False)` and `assign` to it, or pass it in as "
        "a tensor.",
        "Draw with `tf.random`, or sample outside the function and pass the batch in.",
        "After changing `trainable` or replacing a model, call `compile` or `tf.function` again.",
    ),
    example="""
          import numpy as np
          import tensorflow as tf

          w = tf.Variable(1.0)


          @tf.function
          def step():
        -     noise = np.random.normal()
        +     noise = tf.random.normal(())
              with tf.GradientTape() as tape:
                  loss = (w + noise) ** 2
              w.assign_sub(0.1 * tape.gradient(loss, w))


          for _ in range(10):
              step()
    """,
)

RULE = Rule(
    name="stale-trace",
    summary="A Python value is frozen into a compiled function while the program goes on changing it.",
    guides={TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
    find=find,
    level="warning",
)

from collections.abc import Iterator
from dataclasses import dataclass

from tapewright.analysis import Fault, Flow, names
from tapewright.analysis.mode_settings import How, Setting
from tapewright.analysis.modes import WrongMode, wrong_modes
from tapewright.graph.facts.layers import Effect, ModalLayer, Pass, Purpose, Slip, WrongSwitch
from tapewright.rules.guide import PYTORCH, TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Step, Wording, Words
from tapewright.source.places import Place


@dataclass(kw_only=True)
class ModeFault(Fault):
    setting: Setting
    run: Pass
    layers: list[ModalLayer]
    is_shared: bool
    """The same setting serves the training pass."""


@dataclass(kw_only=True)
class SwitchFault(Fault):
    found: WrongSwitch


_NEVER = {
    Effect.STATISTICS: "so it never learns the statistics of its inputs",
    Effect.DROPOUT: "so nothing is dropped",
    Effect.NOISE: "so no noise is added",
}


_SLIPS = {
    Slip.LEFT_OFF: "nothing turns training mode on again after this",
    Slip.LEFT_ON: "the model is still in training mode here",
    Slip.UNCALLED: "this names the method, and does not call it",
    Slip.SWITCHED_ON: "this turns training mode on",
    Slip.OUT_OF_REACH: "this stays in training mode when its model leaves it",
}


def _harm(effect: Effect) -> str:
    if effect is Effect.STATISTICS:
        return "uses the batch's own statistics, and mixes them into those that it keeps"
    return "drops values at random, so the result is noisy and worse than the model's"


def _describe_switch(found: WrongSwitch) -> Words:
    label, help, subject = _SLIPS[found.slip], f"{found.advice}.", f"{found.effect.value} is"
    if found.slip is Slip.LEFT_OFF:
        story: list[Step] = [(found.made, f"this layer then runs as for inference, {_NEVER[found.effect]}")]
        return Words(label, help, story, f"{subject} off during training", outcome="while this trains it")
    story = [(found.made, f"each such layer {_harm(found.effect)}"), (found.run, "this pass trains nothing")]
    return Words(
        label, help, story, f"{subject} in training mode during evaluation", outcome="this trains it"
    )


def describe(fault: ModeFault | SwitchFault, wording: Wording) -> Words:
    if isinstance(fault, SwitchFault):
        return _describe_switch(fault.found)
    effects = [effect for effect in _NEVER if any(layer.effect is effect for layer in fault.layers)]
    what = names.listing(effect.value for effect in effects)
    subject = f"{what} {'is' if len(effects) == 1 else 'are'}"
    made = next(layer.made for layer in fault.layers if layer.effect is effects[0])
    layers = "this layer" if len(fault.layers) == 1 else f"this layer, and {len(fault.layers) - 1} more,"
    if not fault.run.is_on:
        label, help = _turn_on(fault.setting)
        story: list[Step] = [(made, f"{layers} will run as for inference, {_NEVER[effects[0]]}")]
        return Words(label, help, story, f"{subject} off during training", outcome="while this trains it")
    label, help = _turn_off(fault.setting, is_shared=fault.is_shared)
    harm = _harm(effects[0])
    story = [(made, f"each such layer {harm}"), (_started(fault), "this pass trains nothing")]
    during = "prediction" if fault.run.purpose is Purpose.PREDICTION else "evaluation"
    return Words(label, help, story, f"{subject} in training mode during {during}", outcome="this trains it")


def _started(fault: ModeFault) -> Place:
    """The innermost call that training does not share."""
    shared = {place.node for run in fault.layers[0].passes if run.outputs for place in run.place.stack}
    return next((p for p in reversed(fault.run.place.stack) if p.node not in shared), fault.run.place)


def _turn_on(setting: Setting) -> tuple[str, str]:
    keyword = setting.keyword
    if setting.how is How.NOT_TAKEN:
        method = getattr(setting.call.scope, "name", "call")
        label = f"`{method}` takes no `{keyword}`, so the model is never told that it is training"
        return label, f"give `{method}` a parameter `{keyword}=False`, and pass it on here."
    if setting.how is How.LEFT_OUT:
        help = f"pass `{keyword}=True` when training, or `{keyword}=False` if inference mode is meant."
        return f"this call leaves out `{keyword}`", help
    help = f"pass `{keyword}=True` when training; inside a layer, pass on its own `{keyword}`."
    return "this is false even while the network trains", help


def _turn_off(setting: Setting, *, is_shared: bool) -> tuple[str, str]:
    keyword = setting.keyword
    if setting.how is How.ALWAYS:
        return "this acts in every pass", "call it only while training, or use a dropout layer."
    if setting.how is How.LEFT_OUT:
        return f"this call leaves out `{keyword}`, whose default is true", f"pass `{keyword}=False` here."
    if is_shared:
        help = f"take `{keyword}` from the caller and pass it on, so that it is true only while training."
        return "this is true for training and for every other pass too", help
    return "this turns training mode on", f"pass `{keyword}=False` here."


def find(flow: Flow) -> Iterator[ModeFault | SwitchFault]:
    for found in flow.call.facts_of(WrongSwitch):
        yield SwitchFault(RULE.name, "silent", found.place, [], found=found)
    by_place: dict[object, list[WrongMode]] = {}
    for wrong in wrong_modes(flow):
        by_place.setdefault(wrong.setting.place.node, []).append(wrong)
    for first, *others in by_place.values():
        layers = list(dict.fromkeys(each.layer for each in (first, *others)))
        setting, run, is_shared = first.setting, first.run, first.is_shared
        yield ModeFault(
            RULE.name,
            "silent",
            setting.place,
            [],
            setting=setting,
            run=run,
            layers=layers,
            is_shared=is_shared,
        )


FOR_PYTORCH = Guide(
    explanation="""
        A module keeps its mode until `train()` or `eval()` changes it; `torch.no_grad()` does not. If the
        `eval()` of a validation is left on, dropout does nothing from then on, and batch normalisation
        stops learning its statistics. If it is left out, the score is noisy, and batch normalisation learns
        from held-out data. `F.dropout` is on unless it is given `training=`, and a dropout layer that is
        made in `forward` is always on.

        These are not reported: a switch on the layer alone, or on a backbone; `eval()` for the fine-tuning
        of a loaded model; a network that the gradient only passes through; a pass in training mode whose
        result goes into a loss, is not scored, or is sampled many times; a generator; `F.dropout` with a
        mode that is written as `True` or `False`. Dropout inside recurrent and attention layers is not seen.

        `run` reports this when the program ends.
    """,
    remedies=(
        "Call `model.train()` before each stretch of training, and `model.eval()` before each evaluation.",
        "Write `F.dropout(x, p, training=self.training)`, or use an `nn.Dropout` made in `__init__`.",
    ),
    example="""
          import torch
          from torch import nn

          model = nn.Sequential(nn.Linear(3, 8), nn.Dropout(0.5), nn.Linear(8, 1))
          optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

          for epoch in range(3):
        +     model.train()
              optimizer.zero_grad()
              model(torch.ones(4, 3)).square().mean().backward()
              optimizer.step()

              model.eval()
              with torch.no_grad():
                  score = model(torch.zeros(4, 3)).square().mean()
    """,
)

FOR_TENSORFLOW = Guide(
    explanation="""
        Keras layers run as for inference unless they are given `training=True`; a tape does not change
        that. Dropout and noise layers then do nothing, and batch normalisation keeps its first statistics,
        so it normalises nothing. In Keras 3, `fit` passes `training` only to a `call` that has such a
        parameter.

        The reverse is reported when the program ends: `evaluate`, `predict` or another pass that trains
        nothing runs in training mode. Batch normalisation then learns from held-out data. Dropout makes the
        result noisy, and in a hand-written pass is reported only if that result is scored.

        These are not reported: frozen layers; a network that the call only passes through; gradients that
        update nothing; `training=False` on a backbone, or on a network that was loaded or trained before;
        dropout that is sampled many times on one input; noise layers that stay on; a generator that samples
        in training mode. A mode that is a tensor is not judged, nor is a subclass that overrides a layer's
        `call`, nor a program that takes no gradient. Only `run` judges `tf.nn.dropout` that stays on.
    """,
    remedies=(
        "Call the model with `training=True` in the training step, and `training=False` elsewhere.",
        "Give `call`, and any helper that training and validation share, a `training` parameter.",
        "For Monte Carlo dropout in a model with batch normalisation, turn on the dropout layers alone.",
    ),
    example="""
          import keras
          import tensorflow as tf

          model = keras.Sequential([keras.layers.Dense(8), keras.layers.Dropout(0.5), keras.layers.Dense(1)])

          with tf.GradientTape() as tape:
        -     loss = tf.reduce_sum(model(tf.ones((4, 3))) ** 2)
        +     loss = tf.reduce_sum(model(tf.ones((4, 3)), training=True) ** 2)
          gradients = tape.gradient(loss, model.trainable_weights)
          keras.optimizers.SGD().apply(gradients, model.trainable_weights)
    """,
)

RULE = Rule(
    name="training-mode",
    summary="Dropout or batch normalisation runs in the wrong mode for the pass that uses it.",
    guides={PYTORCH: FOR_PYTORCH, TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
    find=find,
    level="warning",
)

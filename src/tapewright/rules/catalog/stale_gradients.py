from collections.abc import Iterator
from dataclasses import dataclass

from tapewright.analysis import Fault, Flow
from tapewright.graph.facts.gradients import Lapse, OutOfTurn
from tapewright.rules.guide import PYTORCH, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words


@dataclass(kw_only=True)
class Stale(Fault):
    found: OutOfTurn


_LABELS = {
    Lapse.MISSING: "nothing clears the gradients between one step and the next",
    Lapse.UNCALLED: "this names the method, and does not call it",
    Lapse.RARE: "this runs less often than the optimizer steps",
    Lapse.PARTIAL: "this clears only some of the weights that the optimizer holds",
    Lapse.OTHERS: "this clears the gradients of other weights",
    Lapse.LEAK: "after this, another loss adds to these gradients",
    Lapse.OVERLAP: "this also adds to the gradients of an optimizer that has yet to step",
    Lapse.BEFORE_STEP: "this runs between the backward pass and the step",
    Lapse.EARLY_STEP: "this runs before the backward pass, when the gradients have just been cleared",
    Lapse.OUTER_STEP: "this is outside the loop, and applies only the gradients of its last turn",
    Lapse.DROPPED: "this clears gradients that no step has used",
}
# The headline, and what is said at the step and at the gradient call.
_PILING_UP = (
    "the gradients of earlier steps are applied again",
    "so this applies the sum of them all",
    "this adds to the gradients that are there",
)
_STORIES = {
    Lapse.LEAK: (
        "gradients of another optimizer's loss leak into this step",
        "so this applies the sum of both",
        "this adds to them",
    ),
    Lapse.BEFORE_STEP: (
        "the gradients are cleared before the optimizer steps",
        "so this has nothing to apply",
        "these gradients train nothing",
    ),
    Lapse.DROPPED: (
        "gradients are thrown away before any step uses them",
        "so this applies only those that came after",
        "these gradients are lost",
    ),
}
_STORIES[Lapse.OVERLAP] = (*_STORIES[Lapse.LEAK][:2], "this is the loss that it is meant to follow")
_STORIES |= {Lapse.EARLY_STEP: _STORIES[Lapse.BEFORE_STEP], Lapse.OUTER_STEP: _STORIES[Lapse.DROPPED]}


def describe(fault: Stale, wording: Wording) -> Words:
    found = fault.found
    headline, at_step, outcome = _STORIES.get(found.lapse, _PILING_UP)
    story = [(found.other_call, "this leaves gradients on these weights too"), (found.step, at_step)]
    return Words(_LABELS[found.lapse], f"{found.advice}.", story, headline, outcome=outcome)


def find(flow: Flow) -> Iterator[Stale]:
    for found in flow.call.facts_of(OutOfTurn):
        yield Stale(RULE.name, "silent", found.place, [], may_be_meant=found.may_be_meant, found=found)


FOR_PYTORCH = Guide(
    explanation="""
        `backward` adds to each `.grad`, and only `zero_grad` empties it. If that is missing, is skipped on
        one branch, runs once an epoch or is called on another optimizer, every step applies all the earlier
        gradients again. The loss may fall at first, and then swings or explodes.

        A `zero_grad` between `backward` and `step` throws the gradient away. So does one before each small
        batch of an accumulation, where only the last batch is then trained on.

        One loss may also reach the weights of another optimizer, as a generator's reaches the critic. It is
        a warning if that optimizer then steps on a loss of its own with those gradients still in place.

        These are not reported: several `backward` calls that share one step; gradients that are cleared
        by hand, decayed or replaced; a pass whose gradients the program reads or hooks; a batch that is
        skipped now and then. `run` needs 3 steps, and reports passes that are dropped when the program ends.
        `check` judges PyTorch's own optimizers, in a script that reads no `.grad`, and does not find leaks.
    """,
    remedies=(
        "Keep the order `zero_grad()`, `backward()`, `step()`, with the same optimizer at both ends.",
        "To accumulate, call `zero_grad()` straight after `step()`, under the same condition.",
    ),
    example="""
          import torch

          model = torch.nn.Linear(3, 1)
          optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

          for _ in range(10):
        +     optimizer.zero_grad()
              loss = (model(torch.ones(4, 3)) - 1).square().mean()
              loss.backward()
              optimizer.step()
    """,
)

RULE = Rule(
    name="stale-gradients",
    summary="Gradients are not cleared between steps, or are cleared before a step has used them.",
    guides={PYTORCH: FOR_PYTORCH},
    describe=describe,
    find=find,
)

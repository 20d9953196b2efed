"""The rules about `# tapewright: ignore` comments. They judge no gradient, and only `check` applies them."""

from tapewright.rules.guide import PYTORCH, TENSORFLOW, Guide
from tapewright.rules.rule import RuleText

_PROGRAMS = {
    PYTORCH: """
          import torch

          weight = torch.tensor(2.0, requires_grad=True)
        - loss = torch.{}
        + loss = torch.{}
          loss.backward()
          print(weight.grad)
    """,
    TENSORFLOW: """
          import tensorflow as tf

          weight = tf.Variable(2.0)
          with tf.GradientTape() as tape:
        -     loss = tf.{}
        +     loss = tf.{}
          print(tape.gradient(loss, weight))
    """,
}


def _guides(explanation: str, remedies: tuple[str, ...], bad: str, good: str) -> dict[str, Guide]:
    return {name: Guide(explanation, remedies, each.format(bad, good)) for name, each in _PROGRAMS.items()}


INVALID = RuleText(
    name="invalid-ignore",
    summary="An ignore comment names no known rule, or is not written as it must be.",
    guides=_guides(
        explanation="""
            Such a comment does not do what its author meant. Mostly it silences nothing. With a rule's name
            outside square brackets, it silences every rule on its line.

            This is a warning, and only `check` gives it.
        """,
        remedies=(
            "Write `# tapewright: ignore[RULE]`, with commas between several rules.",
            "`tapewright explain` lists the names.",
        ),
        bad="sign(weight)  # tapewright: ignore[zero_gradient_op]",
        good="sign(weight)  # tapewright: ignore[zero-gradient-op]",
    ),
)

UNUSED = RuleText(
    name="unused-ignore",
    summary="An ignore comment silences nothing.",
    guides=_guides(
        explanation="""
            A comment that outlives its fault hides the next one on that line.

            This is a warning, and only `check` gives it. It leaves alone a comment that `run` may need:
            where a gradient call is unknown, the function's callers were not all followed, the rule is not
            selected, or the fault may depend on values, as with `zero-gradient-op` and with a comment that
            names no rule.
        """,
        remedies=(
            "Remove the comment, or the rule's name from it.",
            "Move it to a line that the finding marks.",
        ),
        bad="square(weight)  # tapewright: ignore[host-escape]",
        good="square(weight)",
    ),
)

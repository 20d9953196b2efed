from tapewright.analysis import Cause, Fault, names
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words


def describe(fault: Fault, wording: Wording) -> Words:
    call, target, asked = wording.call, wording.target, wording.names(fault.sources)
    match fault.cause:
        case Cause.MISAPPLIED:
            assert call.update
            taken_for = call.sources_argument.quoted if call.sources_argument else wording.names(call.sources)
            return Words(
                f"these gradients are taken for {taken_for}",
                "use one list of variables, in one order, for the gradient and for the update.",
                [(call.update.place, f"and applied to {asked}")],
                "gradients are applied to other variables than they were taken for",
            )
        case Cause.SWAPPED_ARGUMENTS:
            return Words(f"{asked} is computed from {target}", "swap the arguments: the target comes first.")
        case Cause.NOT_A_TENSOR:
            help = f"pass the variables or tensors themselves, such as {wording.phrases.all_weights}."
            return Words("these sources are not tensors", help)
        case Cause.STATISTICS:
            label = "this list also holds state that is not trained, such as moving statistics"
            return Words(label, f"ask only for the trainable variables: {wording.phrases.all_weights}.")
        case Cause.OTHER_VARIABLES:
            used = names.listing(f"`{names.of_node(node)}`" for node in wording.flow.other_weights)
            label = f"{target} is not computed from these variables" + f", but from {used}" * bool(used)
            return Words(
                label,
                "compute the loss with the model that you train, or ask for the variables that it uses.",
            )
        case Cause.FLOW_ENDS:
            help = "use it in the loss, or leave the tensor behind it out of the sources."
            return Words(f"this result never reaches {target}", help)
    help = "ask for the very tensor that the forward pass goes on with, outside any compiled function."
    return Words(f"this tensor is not one that {target} is computed from", help)


RULE = Rule(
    name="wrong-sources",
    summary="The gradient is taken for other variables than the loss uses or the optimizer updates.",
    explanation="""
        With two networks of one shape, such as an online network and its target, it is easy to name the
        wrong one. Either the loss never used the sources and their gradients are None, or gradients taken
        for one network are applied to the other.

        Applying gradients to a copy that took no part in the forward pass, as A3C and first-order MAML do,
        is fine.
    """,
    remedies=(
        "Compute the loss with the network that is to learn.",
        "Give the same list to `tape.gradient` and to `apply_gradients`.",
    ),
    example="""
          import keras
          import tensorflow as tf

          online = keras.Sequential([keras.Input((2,)), keras.layers.Dense(2)])
          target = keras.models.clone_model(online)

          with tf.GradientTape() as tape:
              loss = tf.reduce_mean(tf.square(online(tf.ones((4, 2))) - 1.0))
        - print(tape.gradient(loss, target.trainable_weights))
        + print(tape.gradient(loss, online.trainable_weights))
    """,
    describe=describe,
)

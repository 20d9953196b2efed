from tapewright.analysis import Cause, Fault, names
from tapewright.rules.guide import PYTORCH, TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words


def describe(fault: Fault, wording: Wording) -> Words:
    call, target, asked = wording.call, wording.target, wording.names(fault.sources)
    phrases, variables = wording.phrases, wording.variables
    match fault.cause:
        case Cause.MISAPPLIED:
            assert call.update
            taken_for = call.sources_argument.quoted if call.sources_argument else wording.names(call.sources)
            return Words(
                f"these gradients are taken for {taken_for}",
                f"use one list of {variables}, in one order, for the gradient and for the update.",
                [(call.update.place, f"and applied to {asked}")],
                f"gradients are applied to other {variables} than they were taken for",
            )
        case Cause.SWAPPED_ARGUMENTS:
            return Words(f"{asked} is computed from {target}", "swap the arguments: the target comes first.")
        case Cause.NOT_A_TENSOR:
            help = f"pass the {variables} or tensors themselves, such as {phrases.all_weights}."
            return Words(f"these {phrases.sources} are not tensors", help)
        case Cause.STATISTICS if frozen_at := wording.flow.node(fault.sources[0]).cut_at:
            help = f"unfreeze them, or leave them out of {wording.listed}."
            return Words(
                f"this also asks for frozen {variables}", help, [(frozen_at, "they are frozen here")]
            )
        case Cause.STATISTICS:
            label = "this list also holds state that is not trained, such as moving statistics"
            return Words(label, f"ask only for the trainable {variables}: {phrases.all_weights}.")
        case Cause.OTHER_VARIABLES:
            used = names.listing(f"`{names.of_node(node)}`" for node in wording.flow.other_weights)
            label = f"{target} is not computed from these {variables}" + f", but from {used}" * bool(used)
            help = f"compute the loss with the model that you train, or ask for the {variables} that it uses."
            if call.implies_sources and names.list_of_sources(call):
                help = f"give the optimizer the {variables} that the loss uses, after the model is complete."
            return Words(label, help)
        case Cause.FLOW_ENDS:
            help = f"use it in the loss, or leave the tensor behind it out of {wording.listed}."
            return Words(f"this result never reaches {target}", help)
    return Words(f"this tensor is not one that {target} is computed from", f"ask for {phrases.very_tensor}.")


FOR_PYTORCH = Guide(
    summary="An optimizer holds other parameters than the loss uses.",
    explanation="""
        With two networks of one shape, such as an online network and its target, it is easy to give the
        optimizer the wrong one. An optimizer also keeps the parameters that it was built on, after the
        model has been replaced or made anew. Either way `backward` succeeds, and `step` changes nothing.

        `torch.autograd.grad` has the same fault if its input is a slice or a view that was made after the
        forward pass.

        Handing gradients to a copy that took no part in the forward pass, as A3C does, is fine.
    """,
    remedies=(
        "Build the optimizer on the network that computes the loss, after the last change to its layers.",
        "Load weights into the existing model, with `load_state_dict`.",
        "Give `torch.autograd.grad` the very tensor that the forward pass was given.",
    ),
    example="""
          import torch

          online, target = torch.nn.Linear(2, 2), torch.nn.Linear(2, 2)
        - optimizer = torch.optim.SGD(target.parameters(), lr=0.1)
        + optimizer = torch.optim.SGD(online.parameters(), lr=0.1)

          loss = (online(torch.ones(4, 2)) - 1.0).square().mean()
          loss.backward()
          optimizer.step()
    """,
)

FOR_TENSORFLOW = Guide(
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
)

RULE = Rule(
    name="wrong-sources",
    summary="The weights that are trained are not the ones that the loss uses.",
    guides={PYTORCH: FOR_PYTORCH, TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
)

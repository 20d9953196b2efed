"""Give a loss or a distribution what it expects: logits, probabilities or their logarithms."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress

from tapewright.editing import following, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, Edit, File, NoEditError, Proposal
from tapewright.frameworks.torch.edits import losses, spelling

_TAKE_LOGITS = {"cross_entropy": "softmax", "binary_cross_entropy_with_logits": "sigmoid"}
_TAKE_LOGARITHMS = ("nll_loss", "kl_div")
_ONLY_RANK = ("argmax", "max", "topk", "size", "shape")


def rename_argument(fault: Fault) -> Iterator[Proposal]:
    file, call = fault.file, fault.node
    if isinstance(call, ast.Call) and syntax.qualified(file, call.func).startswith("torch.distributions."):
        match call.args, call.keywords:
            case [given], []:
                name = "logits"
            case [], [ast.keyword("logits" | "probs" as old, given)]:
                name = "probs" if old == "logits" else "logits"
            case _:
                return
        edits = file.replace(call, f"{file.code(call.func)}({name}={file.code(given)})")
        yield fault.proposal(f"pass them as `{name}`", edits, Change.FORWARD)


def give_logits(fault: Fault) -> Iterator[Proposal]:
    """The activation goes if nothing else needs it. Otherwise the loss is told what it gets."""
    for file, node in fault.story:
        if not (activation := losses.activation_of(fault, file, node)):
            continue
        fed = [each for each in _losses(fault) if _TAKE_LOGITS.get(each[1].name) == activation]
        if fed and _serves_only_losses(fault, file, node, fed):
            with suppress(NoEditError):
                edits = losses.without_activation(fault, file, node)
                yield fault.proposal(f"drop the {activation}, which the loss applies", edits, Change.LOSS)
                return
        if activation == "sigmoid":
            edits = [edit for _, loss in fed for edit in loss.replaced_by("binary_cross_entropy")]
        else:
            edits = [edit for other, loss in fed for edit in _logarithm(other, loss.given)]
        yield fault.proposal("take the loss of the probabilities", edits, Change.LOSS)
        return


def give_logarithms(fault: Fault) -> Iterator[Proposal]:
    fed = [each for each in _losses(fault) if each[1].name in _TAKE_LOGARITHMS]
    for file, node in fault.story:
        if losses.activation_of(fault, file, node) == "softmax":
            other, maker = losses.maker_of(fault, file, node)
            if isinstance(maker, ast.Call) and _serves_only_losses(fault, file, node, fed):
                name = "log_softmax" if syntax.last_name(maker.func).islower() else "LogSoftmax"
                edits = other.replace(maker.func, spelling.renamed(other, maker, name))
            else:
                edits = [edit for where, loss in fed for edit in _logarithm(where, loss.given)]
            yield fault.proposal("give the loss log-probabilities", edits * bool(fed), Change.LOSS)
            return
    edits = [edit for _, loss in fed if loss.name == "nll_loss" for edit in loss.replaced_by("cross_entropy")]
    yield fault.proposal("use the loss that takes logits", edits, Change.LOSS)


def free_the_output(fault: Fault) -> Iterator[Proposal]:
    is_scaled = isinstance(fault.file.parents[fault.node], ast.BinOp)  # then a bound is meant, but which?
    wants_a_probability = any(loss.name.startswith("binary") for _, loss in _losses(fault))
    if not is_scaled and not wants_a_probability:
        edits = losses.without_activation(fault, fault.file, fault.node)
        yield fault.proposal("drop the activation that bounds the output", edits, Change.FORWARD)


def _losses(fault: Fault) -> list[tuple[File, losses.Loss]]:
    """Those of its files, since an evaluation makes the same mistake as the training."""
    return [(file, loss) for file in fault.files for loss in losses.losses_in(fault, file, file.tree)]


def _logarithm(file: File, given: ast.expr) -> list[Edit]:
    return file.replace(given, f"{syntax.atom(file.code(given))}.clamp_min(1e-12).log()")


def _serves_only_losses(fault: Fault, file: File, node: ast.AST, fed: list[tuple[File, losses.Loss]]) -> bool:
    """Or readers that only rank the classes, which logits do alike."""
    takers = [loss.call for _, loss in fed]
    made = (
        following.origin(fault.project, f, spelling.beneath(loss.given, spelling.RESHAPES)) for f, loss in fed
    )
    calls = [spelling.beneath(each, spelling.RESHAPES) for _, each in made]
    if node in calls and isinstance(node, ast.expr):
        outputs = [(file, node)]
    else:  # it is inside the model that the losses' inputs come from
        models = {syntax.last_name(each.func) for each in calls if isinstance(each, ast.Call)}
        outputs = [
            (f, c) for f in fault.project for c in syntax.calls(f.tree) if syntax.last_name(c.func) in models
        ]
    return bool(outputs) and all(_is_content(fault, *each, takers) for each in outputs)


def _is_content(fault: Fault, file: File, value: ast.expr, takers: list[ast.Call]) -> bool:
    for other, read in following.readers(fault.project, file, value):
        whole = spelling.with_methods(other, read, (*spelling.RESHAPES, *spelling.MOVES, "detach"))
        user = other.parents[whole]
        if whole is not read:
            if not _is_content(fault, other, whole, takers):
                return False
        elif user not in takers and not _ranks(other, user):
            return False
    return True


def _ranks(file: File, user: ast.AST) -> bool:
    call = file.parents[user] if isinstance(user, ast.Attribute) else user
    if spelling.is_call_of(call, file, "max", "topk"):  # its values may be read as a confidence
        match file.parents[call]:
            case ast.Subscript(_, ast.Constant(1)) | ast.Attribute(_, "indices"):
                return True
            case ast.Assign([ast.Tuple([ast.Name(best), _])]):
                return not syntax.reads(syntax.scope_of(file, call), best)
        return False
    return getattr(user, "attr", "") in _ONLY_RANK or spelling.is_call_of(user, file, "argmax")

"""What the modules that draw facts from the journal share."""

from __future__ import annotations

from tapewright.frameworks.torch.library.journal import Journal, Pass
from tapewright.frameworks.torch.library.optimizers import Optimizer
from tapewright.graph import GradientCall, Node


def stock_optimizers(journal: Journal) -> list[Optimizer]:
    """Those of which all is known: what they do, and who uses them."""
    used = dict.fromkeys(event.by for event in journal.events)
    return [each for each in used if isinstance(each, Optimizer) and not (each.cls or each.is_exposed)]


def tell(taken: Pass, fact: object, optimizer: Optimizer | None = None) -> None:
    """At the call that the pass makes for this optimizer, or else at its first."""
    own = [each for each in taken.requests if optimizer and each.implied_by == optimizer.listed_at]
    for request in (own or taken.requests)[:1]:
        request.facts.append(lambda _: [fact])


def nodes_by_serial(call: GradientCall) -> dict[int, Node]:
    return {node.time[0]: node for node in call.graph.nodes}

"""Calls of code that is not in view: an argument, an attribute of an unknown `self`, another library.

Such a call may do anything, and then nothing is reported. Three common kinds are told apart by how the
program names and uses them, since otherwise no pasted function could be judged at all. Such a guess can lead
to a finding, but never to the verdict `reaches`.
"""

from __future__ import annotations

import ast
import re
from functools import lru_cache

from tapewright.graph import Op
from tapewright.graph.ops import host_op
from tapewright.interpret import array_shapes
from tapewright.interpret.core import Arguments, Data, Idiom, Machine, Value
from tapewright.interpret.nodes import Kind
from tapewright.source.document import Document
from tapewright.source.mentions import nodes_near
from tapewright.source.places import last_name

_NETWORK = re.compile(
    r"(?!_*(build|call|compute|create|define|eval|get|init|load|make|run|train|update|use)_)(\w*_)?"
    r"(model|net|network|actor|critic|policy|generator|discriminator|encoder|decoder|classifier|backbone)"
    r"(_?(\d|target|local|main))*"
)
_LOSS = re.compile(
    r"_*(loss_(fn|func|function|obj|object)|compiled_loss|criterion|mse|mae|bce|cce|huber|\w*cross_?entropy)"
    r"(_loss)?"
)
_DATA_SOURCE = re.compile(r"step|reset|render|draw|sample\w*|(get|next)_batch|get_next|pop|items|keys|values")


class StockModel(Data):
    """A whole model that a library makes. It passes a gradient to all its weights."""


def call(m: Machine, callee: Value, args: Arguments) -> Value:
    name = _called_name(m.at)
    if isinstance(callee, Data) and (callee.model or _is_network(m, name)):
        return call_network(m, callee, args)
    if _LOSS.fullmatch(name) and len(args.positional) == 2:
        truth, prediction = args.positional[:: -1 if m.context.idiom.takes_prediction_first else 1]
        guessed = loss(m, truth, prediction, *args.keywords.values(), is_total=True)
        guessed.doubt = "is taken for a loss by its name alone"
        return guessed

    _, objects = m.leaves(args.everything)
    for given in (*objects, *args.everything):
        given.expose(m)
    if not isinstance(callee, Data):
        return m.unknown(*args.everything)
    owner = callee.owner
    if (owner or callee).kind is Kind.HOST and not objects:  # such as a scaler or a random generator
        result = m.to_host(host_op(name), [owner or callee, *args.everything])
        return array_shapes.of_method(result, owner, name, args) if owner else result
    result = m.node(Kind.UNKNOWN, Op.UNKNOWN, [owner] if owner else [], [callee, *args.everything])
    result.foreign |= any(given.foreign for given in result.edges)
    result.wild |= callee.foreign and not _DATA_SOURCE.fullmatch(name)
    if owner and args.everything:  # an unknown object may give back later what it is given now
        owner.store(m, m.unknown(*args.everything))
        owner.foreign |= bool(objects)
    return result


def call_network(m: Machine, network: Data, args: Arguments) -> Data:
    network.model = network.learned = True
    result = m.node(Kind.UNKNOWN, Op.MATMUL, [network, *args.everything])
    if not isinstance(network, StockModel):
        result.doubt = "calls a model whose layers are not in view"
    return result


def loss(m: Machine, truth: Value, prediction: Value, *weights: Value, is_total: bool) -> Data:
    error = m.operation([m.role(Op.LABEL, truth), prediction, *weights], Op.ERROR)
    return m.scalar(m.operation([error], Op.SUM), only_if=is_total)


def _called_name(node: ast.AST) -> str:
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name
    return ""


def _is_network(m: Machine, name: str) -> bool:
    return bool(_NETWORK.fullmatch(name)) or name in _names_with_weights(m.context.document, m.context.idiom)


@lru_cache(maxsize=32)
def _names_with_weights(document: Document, idiom: Idiom) -> frozenset[str]:
    lists = idiom.weight_lists
    nodes = nodes_near(document, "|".join(lists) or "(?!)")
    owners = (node.value for node in nodes if isinstance(node, ast.Attribute) and node.attr in lists)
    return frozenset(filter(None, map(last_name, owners)))

"""The one graph of values. `record` and `interpret` produce it, and `analysis` reads it."""

from tapewright.graph.calls import Array, GradientCall, Graph, NotFinite, Observed, Scope, Source, Update
from tapewright.graph.nodes import (
    Edge,
    LayerUse,
    Node,
    Shape,
    Time,
    Unknown,
    carries_gradient,
    downstream,
    link,
    upstream,
)
from tapewright.graph.ops import DISCRETE, PASSIVE, Op

__all__ = [
    "DISCRETE",
    "PASSIVE",
    "Array",
    "Edge",
    "GradientCall",
    "Graph",
    "LayerUse",
    "Node",
    "NotFinite",
    "Observed",
    "Op",
    "Scope",
    "Shape",
    "Source",
    "Time",
    "Unknown",
    "Update",
    "carries_gradient",
    "downstream",
    "link",
    "upstream",
]

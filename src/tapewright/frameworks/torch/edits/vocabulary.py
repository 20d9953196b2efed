"""What editing and verifying must know of PyTorch's names."""

from __future__ import annotations

import ast

from tapewright.editing import syntax
from tapewright.editing.files import File
from tapewright.editing.kinds import callee
from tapewright.editing.vocabulary import Vocabulary
from tapewright.frameworks.torch.edits import spelling

_TAKE_ANY_NUMBER = ("float", "int", "len", "print", "format", "torch.save")
_GIVE_PLAIN_VALUES = ("detach", "data", "item", "tolist", "shape", "argmax", "backward")
_GIVE_TENSORS = ("mean", "sum", "max", "min", "abs", *spelling.MOVES, *spelling.RESHAPES)
_DRAWS = "rand randn randint randperm rand_like normal bernoulli multinomial dropout manual_seed"


def _is_indifferent(file: File, value: ast.AST, gained: set[str]) -> bool:
    """A tensor that has begun to require a gradient is refused by NumPy, and so by most libraries."""
    if not gained or not gained <= {"tensor", "live tensor", "variable"}:
        return False
    match user := file.parents[value]:
        case ast.FormattedValue() | ast.Expr():
            return True
        case ast.Attribute(attr=name) if name in _GIVE_TENSORS:
            return _is_indifferent(file, file.parents[user], gained)
        case ast.Attribute(attr=name):
            return name in _GIVE_PLAIN_VALUES
        case ast.Call(function) if function is not value:
            return callee(file, user) in _TAKE_ANY_NUMBER or syntax.last_name(function) == "add_scalar"
        case ast.Compare(_, _, [ast.Constant()]):
            return True
        case ast.BinOp(_, _, ast.Constant()) | ast.UnaryOp(ast.USub()):
            return _is_indifferent(file, user, gained)
    return False


VOCABULARY = Vocabulary(
    libraries=frozenset({"torch"}),
    effects=frozenset({*_DRAWS.split(), "init", "optim", "utils", "distributed", "hub", "Parameter"}),
    harmless_methods=frozenset(
        {"detach", "parameters", "requires_grad_", "rsample", "amax", "amin", "clamp", "softmax"}
        | {*spelling.MOVES, *spelling.RESHAPES}
    ),
    imports={"torch": "import torch", "copy": "import copy"},
    is_indifferent=_is_indifferent,
    conversions={r"([\w.]+)\.detach\(\)\.numpy\(\)": "number", r"([\w.]+)\.(?:item|detach)\(\)": "array"},
    dressing=r"\btensor(?=\()|(?:grad_fn=<\w+>|requires_grad=True|dtype=torch\.\w+|device='[\w:]+')",
    forward="forward",
    variable="Parameter",
)

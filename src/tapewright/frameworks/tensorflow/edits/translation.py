"""Rewrites one expression so that a value which left TensorFlow stays a tensor all the way through it."""

from __future__ import annotations

import ast

from tapewright.editing import syntax
from tapewright.editing.files import NoEditError
from tapewright.editing.translating import translator
from tapewright.editing.translating.values import Code, Was
from tapewright.frameworks.tensorflow.edits import tapes
from tapewright.frameworks.tensorflow.edits.conversions import converted
from tapewright.frameworks.tensorflow.edits.functions import equivalent
from tapewright.frameworks.tensorflow.edits.indexing import indexed


class Translator(translator.Translator):
    def as_array(self, tensor: str) -> str:
        return f"{syntax.atom(tensor)}.numpy()"

    def bind(self, target: ast.expr, was: Was | None) -> None:
        if was and isinstance(target, ast.Subscript):
            is_key = isinstance(target.slice, ast.Constant) and isinstance(target.slice.value, str)
            if not is_key:
                raise NoEditError  # a tensor cannot be assigned to by index
        super().bind(target, was)

    def _equal_of(self, call: ast.Call, parts: translator.Parts) -> Code | None:
        return converted(self.file, call, parts) or equivalent(self.file, call, parts)

    def _transposed(self, tensor: str) -> str:
        return f"{tapes.tensorflow_name(self.file)}.transpose({tensor})"

    def _indexed(self, node: ast.Subscript, tensor: Code) -> Code:
        return indexed(self.file, node, tensor, self._as_data)

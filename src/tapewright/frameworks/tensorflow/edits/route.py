"""Where a value leaves TensorFlow, and where its way to the loss ends."""

from __future__ import annotations

import ast

from tapewright.editing.files import File
from tapewright.editing.kinds import callee
from tapewright.editing.translating import route, translator
from tapewright.editing.translating.escapes import takes_a_value
from tapewright.editing.translating.values import Code, Was
from tapewright.frameworks.tensorflow.edits import tapes
from tapewright.frameworks.tensorflow.edits.indexing import overwritten
from tapewright.frameworks.tensorflow.edits.translation import Translator
from tapewright.frameworks.tensorflow.equivalents import CONVERSIONS, FUNCTIONS


class Route(route.Route):
    @staticmethod
    def can_escape(file: File, call: ast.Call) -> bool:
        name = callee(file, call)
        if name in (".numpy", ".predict", ".predict_on_batch", ".get_weights"):
            return True
        return takes_a_value(file, call) and (name in FUNCTIONS or (name in CONVERSIONS and name[0] != "."))

    def _translator(self, file: File, results: dict[ast.AST, Code], known: dict[str, Was]) -> Translator:
        return Translator(file, self.escapes, results, self._call, known, self.translated)

    def _differentiated(self, file: File, call: ast.Call) -> ast.expr | None:
        return call.args[0] if tapes.is_gradient_call(call) else None

    def _hands_on(self, statement: ast.stmt) -> bool:
        match statement:
            case ast.Return() | ast.Expr(ast.Call(ast.Attribute(attr="add_loss"))):
                return True
        return False

    def _fill(self, translator: translator.Translator, statement: ast.Assign, part: ast.Subscript) -> bool:
        file, array = translator.file, part.value
        blank = route.blank_array(file, array)
        if not blank or not tapes.is_made_each_step(file, blank, array):
            return False
        code = translator.translate(statement.value)
        if code.was or statement is self.fault.statement:
            self.edits += file.replace(blank.func, f"{tapes.tensorflow_name(file)}.zeros")
            self.edits += file.replace(statement, overwritten(file, part, code.text))
            translator.bind(array, Was.ARRAY)
        else:
            self.edits += file.replace(statement.value, code.text)
        return True

    def _as_number(self, tensor: str) -> str:
        return f"float({tensor})"

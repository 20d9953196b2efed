"""Follows a value from its escape to the loss, through statements and helpers, and keeps it a tensor.

Only the statements that lead to the loss are translated. Any other reader of the value gets an array,
and so sees what it saw before.
"""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from tapewright.editing import syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Edit, File
from tapewright.editing.kinds import callee, is_python_float
from tapewright.editing.translating.sharing import Helper, parameters_for
from tapewright.editing.translating.translator import Translator
from tapewright.editing.translating.values import Code, Was, element_of, sequence_of


@dataclass
class Route(ABC):
    fault: Fault
    escapes: set[ast.AST]
    edits: list[Edit] = field(default_factory=list)
    translated: list[ast.Call] = field(default_factory=list)
    carriers: list[ast.stmt] = field(default_factory=list)
    """The statements that the value passes through."""
    _entered: dict[syntax.Scope, Was | None] = field(default_factory=dict)

    @staticmethod
    @abstractmethod
    def can_escape(file: File, call: ast.Call) -> bool:
        """Whether a tensor may leave the framework by this call."""

    @abstractmethod
    def _translator(self, file: File, results: dict[ast.AST, Code], known: dict[str, Was]) -> Translator: ...

    @abstractmethod
    def _differentiated(self, file: File, call: ast.Call) -> ast.expr | None:
        """The loss, if this call takes a gradient."""

    @abstractmethod
    def _hands_on(self, statement: ast.stmt) -> bool:
        """Whether it may give a value to a loss that is outside its function."""

    @abstractmethod
    def _fill(self, translator: Translator, statement: ast.Assign, part: ast.Subscript) -> bool:
        """Rewrites `array[index] = value`, and says so, if the array is only there to be filled."""

    @abstractmethod
    def _as_number(self, tensor: str) -> str: ...

    def follow(self, file: File, start: ast.AST, results: dict[ast.AST, Code]) -> None:
        """From `start` to the end of its function, and on into the callers that the finding blames."""
        scope = syntax.scope_of(file, start)
        if scope in self._entered:
            return
        before = len(self.edits)
        returned = self._rewrite(file, scope, file.statement(start).lineno, results, {})
        if returned is None or not isinstance(scope, ast.FunctionDef):
            return
        callers = [
            (f, call)
            for f in self.fault.files
            for call in syntax.calls(f.tree)
            if syntax.last_name(call.func) == scope.name
        ]
        named = [(f, call) for f, call in callers if self._in_story(f, call)]
        blamed = named or callers
        helper = Helper(self.fault, file, scope, self.edits[before:])
        spared = helper.spared(blamed, named, was_array=returned not in (Was.TENSOR, Was.TENSORS))
        self.edits[before:], calls = spared or (helper.edits, {call: f.code(call) for f, call in blamed})
        codes: dict[ast.AST, Code] = {call: Code(text, returned) for call, text in calls.items()}
        for f, call in sorted(blamed, key=lambda caller: caller[1].lineno):
            self.follow(f, call, codes)

    def enter(self, file: File, function: ast.FunctionDef, arguments: dict[str, Was]) -> Was | None:
        """Through a function that is handed the value. Says what it returns."""
        if function in self._entered:
            return self._entered[function]
        return self._rewrite(file, function, function.lineno, {}, arguments)

    def _rewrite(
        self, file: File, scope: syntax.Scope, line: int, results: dict[ast.AST, Code], known: dict[str, Was]
    ) -> Was | None:
        """Rewrites the scope from a line on, and says what it returns."""
        self._entered[scope] = None
        translator = self._translator(file, results, known)
        later = [statement for statement in syntax.statements(scope) if statement.lineno >= line]
        leading = self._leading_to_loss(file, later)
        for statement in later:
            if statement not in leading:
                self._keep_arrays(translator, statement)
            elif was := self._translate(translator, statement):
                self._entered[scope] = was
        return self._entered[scope]

    def _translate(self, translator: Translator, statement: ast.stmt) -> Was | None:
        file = translator.file
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(collection, "append" | "extend" | "insert"), [*_, value])):
                code = translator.translate(value)
                if code.was:
                    translator.bind(collection, sequence_of(code.was))
            case ast.Assign([ast.Subscript() as part]) if self._fill(translator, statement, part):
                return None
            case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
                code = translator.translate(value)
                targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
                for target in targets:
                    translator.bind(target, code.was)
                if code.was and [ast.unparse(target).strip("()") for target in targets] == [code.text]:
                    self.edits += file.remove(statement)  # it has become `x = x`
                    return None
            case ast.AugAssign(target, _, value):
                code = translator.translate(value)
                if code.was:
                    translator.bind(target, Was.TENSOR)
            case ast.For(target, value):
                code = translator.translate(value)
                translator.bind(target, element_of(code.was))
            case ast.Return(ast.expr() as value) | ast.Expr(value):
                code = translator.translate(value)
            case _:
                return None
        self.edits += file.replace(value, code.text)
        if code.was:
            self.carriers.append(statement)
        return code.was if isinstance(statement, ast.Return) else None

    def _keep_arrays(self, translator: Translator, statement: ast.stmt) -> None:
        file = translator.file
        arrays = [name for name, was in translator.known.items() if was is Was.ARRAY]
        for expression in syntax.expressions(statement):
            for read in (read for name in arrays for read in syntax.reads(expression, name)):
                user = file.parents[read]
                is_number = isinstance(user, ast.Call) and callee(file, user) in ("float", "int", "len")
                if not is_number and getattr(user, "attr", "") not in ("numpy", "shape"):
                    form = self._as_number if is_python_float(file, read) else translator.as_array
                    self.edits += file.replace(read, form(file.code(read)))
        if isinstance(statement, ast.Assign):
            for target in statement.targets:
                translator.bind(target, None)

    def _call(self, call: ast.Call, arguments: list[Was | None]) -> Was | None:
        if not (found := self.fault.function(call.func)):
            return None
        passed = zip(parameters_for(found[1], call), arguments, strict=False)
        return self.enter(*found, {name: was for name, was in passed if was})

    def _in_story(self, file: File, call: ast.Call) -> bool:
        places = [file.statement(node) for other, node in self.fault.story if other is file]
        return file.statement(call) in places

    def _leading_to_loss(self, file: File, statements: list[ast.stmt]) -> set[ast.stmt]:
        """Those that feed the next gradient call or, where there is none, whatever the function hands on."""
        needed: set[str] = set()
        leading: set[ast.stmt] = set()
        for index, statement in enumerate(statements):
            calls = (call for each in syntax.expressions(statement) for call in syntax.calls(each))
            if loss := next(filter(None, (self._differentiated(file, call) for call in calls)), None):
                needed, statements = syntax.names(loss), statements[: index + 1]
                leading = {statement} if syntax.calls(loss) else set()
                break
        else:
            leading = set(filter(self._hands_on, statements))
        for statement in reversed(statements):
            if statement in leading or written_by(statement) & needed:
                leading.add(statement)
                needed.update(*map(syntax.names, syntax.expressions(statement)))
        return leading


def blank_array(file: File, array: ast.expr) -> ast.Call | None:
    """The call that makes it, if that is all that does, and gives it no values."""
    scope = syntax.scope_of(file, array)
    match [value for target, value in syntax.assignments(scope) if ast.unparse(target) == ast.unparse(array)]:
        case [ast.Call() as maker] if callee(file, maker) in ("numpy.empty", "numpy.zeros"):
            return maker
    return None


def written_by(statement: ast.stmt) -> set[str]:
    """The names that it sets, or whose value it adds to."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(collection, "append" | "extend" | "insert"))):
            return {ast.unparse(collection)}
        case ast.Assign(targets=[ast.Subscript(collection)]) | ast.AugAssign(ast.Subscript(collection)):
            return {ast.unparse(collection)}
        case ast.For(target):
            return syntax.names(target, ast.Store)
        case ast.Assign() | ast.AnnAssign() | ast.AugAssign():
            return syntax.names(statement, ast.Store)
    return set()

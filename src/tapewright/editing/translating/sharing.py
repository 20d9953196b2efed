"""Mends a function for the calls that lead to the loss, and leaves it as it was for all its other callers."""

from __future__ import annotations

import ast
from contextlib import suppress
from dataclasses import dataclass

from tapewright.editing import syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Edit, File, NoEditError
from tapewright.source.reading import parse

_MOST_LINES_REPEATED = 12

Callers = list[tuple[File, ast.Call]]
Spared = tuple[list[Edit], dict[ast.Call, str]]
"""The edits that remain, and the new code for each call."""


@dataclass
class Helper:
    fault: Fault
    file: File
    function: ast.FunctionDef
    edits: list[Edit]
    """Those that would mend it for everyone."""

    def spared(self, callers: Callers, blamed: Callers, *, was_array: bool) -> Spared | None:
        """None if it has no callers but those that are blamed for certain, or if they cannot be spared."""
        files = self.fault.patch.around(*self.fault.files) if was_array else self.fault.files
        mentions = [node for file in files for node in syntax.mentions(file, self.function.name)]
        if callers and len(mentions) > max(len(blamed), 1):
            for way in (self._inlined, self._switched)[: 1 + was_array]:
                with suppress(NoEditError):
                    return way(callers)
        return None

    def _inlined(self, callers: Callers) -> Spared:
        """The mended body of a one-line function, written out at each call."""
        match self.function.body[bool(ast.get_docstring(self.function)) :], self.edits:
            case [ast.Return() as body], [edit] if not self.function.decorator_list:
                if not self.fault.effects.possible_in(self.file, body):
                    return [], {call: self._written_out(edit.text, site, call) for site, call in callers}
        raise NoEditError

    def _written_out(self, body: str, site: File, call: ast.Call) -> str:
        parameters = parameters_for(self.function, call)
        if site is not self.file or len(parameters) != len(call.args):
            raise NoEditError
        values = dict(zip(parameters, call.args, strict=True))
        if isinstance(call.func, ast.Attribute):
            values[self.function.args.args[0].arg] = call.func.value
        mended = File("", f"({body})", ast.parse(f"({body})"))
        caller = syntax.scope_of(site, call)
        hidden = set() if isinstance(caller, ast.Module) else syntax.bound_in(caller)
        if hidden & (syntax.names(mended.tree) - set(values)):
            raise NoEditError  # a global of the helper's is a local of the caller's
        uses = {read: value for name, value in values.items() for read in syntax.reads(mended.tree, name)}
        if any(syntax.calls(value) and list(uses.values()).count(value) != 1 for value in values.values()):
            raise NoEditError  # an argument with an effect must be evaluated exactly once
        parts = {read: syntax.fitted(mended, read, site.code(value)) for read, value in uses.items()}
        return mended.splice(mended.tree.body[0], parts)[1:-1]

    def _switched(self, callers: Callers) -> Spared:
        """The mended end of the function stands ahead of the old one, behind a parameter that is off."""
        file, function = self.file, self.function
        start, end = file.extent(function)
        own = [edit for edit in self.edits if edit.path == file.path and start <= edit.start <= end]
        if not own or function.args.kwarg or not isinstance(function.body[-1], ast.Return):
            raise NoEditError
        first = next(s for s in function.body if file.extent(s)[1] >= min(own).start)
        mended = File(file.path, text := file.edited(own), parse(text, file.path))
        twin = next(
            n for n in mended.parents if isinstance(n, ast.FunctionDef) and n.lineno == function.lineno
        )
        ending = mended.block(twin.body[function.body.index(first)], twin.body[-1])
        if ending.count("\n") >= _MOST_LINES_REPEATED:
            raise NoEditError
        switch = syntax.fresh_name(file, "as_tensor")
        edits = [edit for edit in self.edits if edit not in own]
        edits += file.insert_before(first, f"if {switch}:\n{file.nested(ending, like=function)}")
        edits.append(self._new_parameter(f"{switch}=False"))
        return edits, {call: _with_keyword(site, call, f"{switch}=True") for site, call in callers}

    def _new_parameter(self, code: str) -> Edit:
        file = self.file
        parts = [node for node in ast.walk(self.function.args) if isinstance(node, ast.arg | ast.expr)]
        if parts:
            end, code = max(file.extent(part)[1] for part in parts), f", {code}"  # type: ignore[arg-type]
        else:
            end = file.text.index("(", file.extent(self.function)[0]) + 1
        return Edit(file.path, end, end, code)


def parameters_for(function: ast.FunctionDef, call: ast.Call) -> list[str]:
    """Those that the call's positional arguments fill."""
    names = [parameter.arg for parameter in function.args.args]
    return names[isinstance(call.func, ast.Attribute) and names[:1] in (["self"], ["cls"]) :]


def _with_keyword(file: File, call: ast.Call, keyword: str) -> str:
    code = file.code(call)[:-1].rstrip()
    return f"{code}{'' if code.endswith('(') else ' ' if code.endswith(',') else ', '}{keyword})"

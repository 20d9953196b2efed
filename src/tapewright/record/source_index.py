"""Look-ups in one document. A search makes thousands, so none of them may walk the whole tree."""

from __future__ import annotations

import ast
from collections import defaultdict

from tapewright.source import definitions
from tapewright.source.calls import parameters
from tapewright.source.definitions import Definition
from tapewright.source.document import Document
from tapewright.source.places import Place, Scope, callee_name


class SourceIndex:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.functions: dict[str, list[ast.FunctionDef]] = defaultdict(list)
        self.calls: dict[str | None, list[ast.Call]] = defaultdict(list)
        """By the name of what they call."""
        self.attributes: dict[str, list[Definition]] = defaultdict(list)
        self.changes_to_globals: dict[str, list[Definition]] = defaultdict(list)
        self._scopes: dict[Scope, dict[str, list[Definition]]] = {}
        self._reaching: dict[tuple[ast.AST, str], tuple[list[Definition], bool]] = {}
        for node in document.parents:
            if isinstance(node, ast.FunctionDef):
                self._add_function(node)
            elif isinstance(node, ast.Call):
                self.calls[callee_name(node)].append(node)
            for definition in definitions.definitions_in(node):
                if isinstance(definition.target, ast.Attribute):
                    self.attributes[definition.target.attr].append(definition)

    def names_in(self, scope: Scope) -> dict[str, list[Definition]]:
        if scope not in self._scopes:
            names = self._scopes[scope] = defaultdict(list)
            for node in definitions.walk_scope(ast.iter_child_nodes(scope)):
                for each in () if isinstance(node, ast.comprehension) else definitions.definitions_in(node):
                    if isinstance(each.target, ast.Name):
                        names[each.target.id].append(each)
        return self._scopes[scope]

    def reaching(self, use: Place, name: str) -> tuple[list[Definition], bool]:
        if (key := (use.node, name)) not in self._reaching:
            self._reaching[key] = definitions.reaching(use, name)
        return self._reaching[key]

    def _add_function(self, function: ast.FunctionDef) -> None:
        self.functions[function.name].append(function)
        declared = {name for node in function.body if isinstance(node, ast.Global) for name in node.names}
        for name, found in self.names_in(function).items():
            is_local = name in parameters(function) or any(definition.replaces for definition in found)
            if name in declared or not is_local:
                self.changes_to_globals[name] += found

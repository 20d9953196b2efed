"""Which Python programs a command line starts, and whether they may train."""

from __future__ import annotations

import ast
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

_PYTHON = re.compile(r"(?:^|/)python[\d.]*t?$")
_SHELL = re.compile(r"(?:^|/)(?:ba|da|k|z)?sh$")
_ONLY_MENTION = {"echo", "grep", "pgrep", "pkill", "printf", "which", "ls"}
_HIDING_FLAGS = "ISE"
_RUNS_OTHER_CODE = {"concurrent", "importlib", "multiprocessing", "runpy", "subprocess"}
_TOOLS_THAT_RUN_CODE = {"cProfile", "doctest", "pdb", "profile", "timeit", "trace", "unittest"}


class Invocation(NamedTuple):
    kind: Literal["script", "module", "code"]
    program: str
    hidden_by: str | None = None
    """The flag that keeps Python from importing a `sitecustomize` on PYTHONPATH."""

    def may_train(self, folder: Path) -> bool:
        """False only for a program that plainly uses nothing but Python's own library."""
        if self.kind == "module":
            top = self.program.partition(".")[0]
            return top in _TOOLS_THAT_RUN_CODE or top not in {*sys.stdlib_module_names, "pip"}
        if self.kind == "code" and ".resource_tracker import" in self.program:
            return False
        try:
            if (
                self.kind == "script" and not (folder / self.program).is_file()
            ):  # reading a pipe would drain it
                return True
            tree = ast.parse(self.program if self.kind == "code" else (folder / self.program).read_bytes())
        except (OSError, SyntaxError, ValueError, RecursionError):
            return True
        return any(map(_brings_in_other_code, ast.walk(tree)))


def is_python(word: str) -> bool:
    """A compiler is given Python's folder of headers, whose name is like the interpreter's."""
    return bool(_PYTHON.search(word)) and not word.startswith("-") and "/include/" not in word


def invocation(arguments: Sequence[str]) -> Invocation | None:
    """From what follows the interpreter's name."""
    hidden_by, rest = None, iter(arguments)
    for word in rest:
        if word == "-" or not word.startswith("-"):
            return Invocation("script", word, hidden_by)
        for end, flag in enumerate("" if word.startswith("--") else word[1:], 2):
            if flag in _HIDING_FLAGS:
                hidden_by = hidden_by or f"-{flag}"
            elif flag in "cmWX":
                value = word[end:] or next(rest, "")
                if flag in "cm":
                    return Invocation("code" if flag == "c" else "module", value, hidden_by)
                break
    return None


def invocations(command: Sequence[str], folder: Path | None) -> Iterator[Invocation]:
    """Also behind `env`, `timeout` and the like, in a shell's `-c`, and in a shell script within `folder`."""
    if not command or command[0] in _ONLY_MENTION:
        return
    if command[0].endswith(".py"):
        yield Invocation("script", command[0])
        return
    for index, word in enumerate(command):
        rest = command[index + 1 :]
        if is_python(word):
            found = invocation(rest)
            # Further on, the word may be an argument, as in `conda install python numpy`.
            if found and (index == 0 or found.kind != "script" or found.program.endswith(".py")):
                yield found
            return
        if _SHELL.search(word) and rest[1:] and re.fullmatch(r"-\w*c", rest[0]):
            yield from _in_shell(rest[1], folder)
            return
        if word.endswith(".sh") and folder:
            yield from _hidden_by_script(folder / word)
            return


def _in_shell(line: str, folder: Path | None) -> Iterator[Invocation]:
    """Leaves out those whose program only the shell can work out."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split = " \t\r", True
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            commands[-1].append(word) if word.strip(lexer.punctuation_chars) else commands.append([])
    except ValueError:  # a quote that is not closed
        return
    for command in commands:
        for each in invocations(command, folder):
            if not re.search(r"[$`]" if each.kind == "code" else r"[$`~*{]", each.program):
                yield each


def _hidden_by_script(script: Path) -> Iterator[Invocation]:
    """Which of its lines run is not known, so they count only if it puts a PYTHONPATH in place of ours."""
    with suppress(OSError):
        text = script.read_text(errors="replace") if script.is_file() else ""
        if re.search(r"\bPYTHONPATH=(?!.*\$\{?PYTHONPATH)", text):
            yield from _in_shell(text.replace("\\\n", " "), None)


def _brings_in_other_code(node: ast.AST) -> bool:
    match node:
        case ast.Import(aliases):
            modules = [alias.name for alias in aliases]
        case ast.ImportFrom(module):
            modules = [module or ""]
        case _:
            return isinstance(node, ast.Name) and node.id in ("exec", "__import__")
    tops = {module.partition(".")[0] for module in modules}
    return not tops <= sys.stdlib_module_names - _RUNS_OTHER_CODE

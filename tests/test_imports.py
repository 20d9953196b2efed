"""The shape of the package. Imports made for typing, inside functions and by string all count."""

import ast
import graphlib
import re
from pathlib import Path

import tapewright

ROOT = Path(tapewright.__file__).parent
FILES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}
FRAMEWORKS = {"tensorflow", "keras", "tf_keras", "tensorflow_probability", "torch"}
# The agents are written in TensorFlow, and the command line starts it for them.
MAY_IMPORT_FRAMEWORKS = re.compile(r"tapewright\.(frameworks\.\w+\.|rl(?!\.envs)|cli\.preparation)")


def imports_of(source):
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, names):
                yield from (name if (name := f"{module}.{each.name}") in FILES else module for each in names)
            case ast.Call(function, [ast.Constant(str() as name), *_]) if "import" in ast.unparse(function):
                yield name
            case ast.Subscript(table, ast.Constant(str() as name)) if ast.unparse(table) == "sys.modules":
                yield name


IMPORTS = {name: set(imports_of(path.read_text(encoding="utf-8"))) for name, path in FILES.items()}


def test_every_way_to_import_is_seen():
    source = "if TYPE_CHECKING:\n import a\ndef f():\n from b import x\n import_module('c'); sys.modules['d']"
    assert set(imports_of(source)) == set("abcd")


def test_no_circle_of_imports():
    graphlib.TopologicalSorter({name: found & FILES.keys() for name, found in IMPORTS.items()}).prepare()


def test_only_a_framework_s_own_folder_imports_it():
    importers = {name for name, found in IMPORTS.items() if FRAMEWORKS & {n.partition(".")[0] for n in found}}
    assert importers
    assert [name for name in importers if not MAY_IMPORT_FRAMEWORKS.match(name)] == []


def test_the_rest_meets_a_framework_through_the_protocol_alone():
    inside = re.compile(r"tapewright\.frameworks\.(?!protocol)")
    outsiders = {
        name for name, found in IMPORTS.items() if not inside.match(name) and any(map(inside.match, found))
    }
    assert outsiders == {"tapewright.frameworks"}

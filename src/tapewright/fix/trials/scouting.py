"""Find out which framework a script imports, and import that one alone, once for all of its trials."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NoReturn

from tapewright.fix.trials.staging import Stage
from tapewright.frameworks import FRAMEWORKS, framework_named


def scout(stage: Stage, send: Callable[[dict[str, Any]], NoReturn]) -> NoReturn:
    """Runs the script up to its import of a framework. Keras is not one yet: it may stand on either."""
    given, mains = dict(os.environ), [each.modules[0] for each in FRAMEWORKS]
    installed = [name for name in mains if find_spec(name)]
    first: dict[str, Any] = {}
    lacking: list[str] = []

    def note(module: str) -> None:
        if not first:
            first.update(module=module, settings=dict(os.environ.items() - given.items()))

    def report(framework: str) -> NoReturn:
        note(framework)
        send(first | {"framework": framework, "refused": stage.refused})

    class Tripwire:
        def find_spec(self, name: str, *_: object) -> None:
            if sys._getframe(2).f_code.co_name == "find_spec":
                return  # a library only asks whether it is there
            if name in installed:
                report(name)
            if name in mains:
                lacking.append(name)
            elif any(name in framework.modules for framework in FRAMEWORKS):
                note(name)

    sys.meta_path.insert(0, Tripwire())
    stage.run()
    report([*lacking, *installed, *mains][0])


def import_framework(framework: str, module: str, settings: dict[str, str]) -> None:
    """`module` is the first of its packages that the script imports, once it has made these `settings`."""
    given = dict(os.environ)
    os.environ.update(settings)
    gc.disable()  # the import makes very many objects that stay, and no trial need look at them again
    with suppress(Exception):  # the script will meet the same error, and may have a way round it
        import_module(module)
        framework_named(framework).tensors().preload()
    gc.freeze()
    gc.enable()
    for name in settings:  # the script will make them again
        os.environ.pop(name, None)
    os.environ.update(given)

"""Python imports this as a child of `tapewright run` starts, because its folder is on PYTHONPATH.

The child may be any Python, even Python 2, and one that has no tapewright.
"""

# mypy: ignore-errors
# ruff: noqa: PTH118, PTH120, PTH123, SIM105, UP004, UP024

import os
import sys


class Tripwire(object):
    """A finder that calls back once, as the import of a framework begins."""

    def __init__(self, names, callback):
        self._names, self._callback = names, callback

    def find_spec(self, name, path=None, target=None):
        if name not in self._names or self not in sys.meta_path:
            return None
        sys.meta_path.remove(self)
        self._callback()
        from importlib.util import find_spec

        return find_spec(name)  # afresh, for the finders that the callback added

    def find_module(self, name, path=None):
        """What Python 2 asks."""
        if name in self._names:
            self._callback()


def follow(folder):
    import json

    def write(event):
        entry = {"event": event, "pid": os.getpid(), "command": getattr(sys, "orig_argv", [])}
        try:
            with open(os.path.join(folder, "journal"), "a") as journal:
                journal.write(json.dumps(entry) + "\n")
        except EnvironmentError:  # the run is over
            pass

    with open(os.path.join(folder, "plan")) as stream:
        plan = json.load(stream)
    try:
        if plan["python"] != [sys.prefix, sys.version]:
            raise ImportError
        from tapewright.processes import child
    except ImportError:
        write("started")
        callback = lambda: write("unseen")  # noqa: E731
    else:
        callback = child.begin(folder)
    if callback:
        sys.meta_path.insert(0, Tripwire(plan["modules"], callback))


sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
try:
    follow(os.environ["TAPEWRIGHT_RUN"])
except (KeyError, EnvironmentError):  # the run is over, or out of reach
    pass

# Make way for the module that this one hid. If there is none, Python passes over the ImportError as usual.
_this = sys.modules.pop(__name__)
import sitecustomize  # noqa: E402, F401

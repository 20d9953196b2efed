"""Ask TensorFlow's gradient registry what an op does to a gradient. No list of ops is kept here."""

from __future__ import annotations

import dis
import functools
import inspect

from tapewright.frameworks.tensorflow.recording import internals


@functools.cache
def cut_by(op: str) -> str | None:
    """The rule under which the op passes no gradient, or None if it passes one."""
    try:
        function = internals.registered_gradient(op)
    except LookupError:
        return "no-gradient-op"
    if function is None:
        return "no-gradient-op"
    code = getattr(function, "__code__", None)
    if code is None or code.co_argcount < 2:
        return None
    # A gradient function that never reads the incoming gradient can give only None, or build zeros.
    incoming = set(code.co_varnames[1 : code.co_argcount + bool(code.co_flags & inspect.CO_VARARGS)])
    reads = [i.argval for i in dis.get_instructions(code) if "LOAD" in i.opname and "CONST" not in i.opname]
    names = {name for read in reads for name in (read if isinstance(read, tuple) else (read,))}
    if names & incoming:
        return None
    return "zero-gradient-op" if {"zeros", "zeros_like"} & names else "no-gradient-op"

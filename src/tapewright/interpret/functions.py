"""The user's functions, each followed afresh at every call."""

from __future__ import annotations

import ast
from functools import cached_property

from tapewright.interpret.classes import Class
from tapewright.interpret.containers import Mapping, Sequence
from tapewright.interpret.core import NONE, Arguments, Const, Items, Machine, Value, idiom_of
from tapewright.interpret.options import LEFT_OUT
from tapewright.interpret.scopes import Scope, scope_of
from tapewright.interpret.values import ANYTHING, Builtin
from tapewright.source.places import callee_name

MAX_CALL_DEPTH = 24
_MOST_IDLE_STEPS = 250
YIELDED = "<yielded>"
RECEIVER = "<receiver>"


class Function(Value):
    def __init__(self, m: Machine, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> None:
        super().__init__()
        self.node, self.document = node, m.context.document
        self.name = "<lambda>" if isinstance(node, ast.Lambda) else node.name
        scope = scope_of(m)
        self.owner: Class | None = getattr(scope, "defines", None)
        self._closure = scope.parent if self.owner else scope
        # A default is computed when the function is made. Literals, the usual kind, can wait for a call.
        defaults = (*node.args.defaults, *filter(None, node.args.kw_defaults))
        self._defaults = {d: m.evaluate(d) for d in defaults if not isinstance(d, ast.Constant)}

    @property
    def parameters(self) -> list[str]:
        return [parameter.arg for parameter in (*self.node.args.posonlyargs, *self.node.args.args)]

    def bind(self, m: Machine, instance: Value) -> Value:
        return Builtin(lambda m, args: self.call(m, args.after(instance)))

    def expose(self, m: Machine) -> None:
        m.unseen_code_ran = True

    def call(self, m: Machine, args: Arguments) -> Value:
        calls = m.context.calls
        if len(calls) >= MAX_CALL_DEPTH or calls.count(self) >= self._times_on_the_stack:
            return super().call(m, args)
        # Configuration, logging and game rules can take far longer to follow than all the training code.
        if m.idle_steps[self.node] > _MOST_IDLE_STEPS:
            nodes, objects = m.leaves(args.everything)
            if not any(n.learned or n.symbolic for n in nodes) and not any(o.holds_weights for o in objects):
                return super().call(m, args)
        steps_left, learned = m.steps_left, m.learned_nodes
        result = self._follow(m, args)
        if m.learned_nodes == learned:
            m.idle_steps[self.node] += steps_left - m.steps_left
        return result

    def _follow(self, m: Machine, args: Arguments) -> Value:
        m.followed.add(self.node)
        if callee_name(m.at) == self.name:
            m.own_calls.add(m.at)
        scope = self._scope(m, args)
        returns = m.junction()
        context = m.context._replace(
            document=self.document,
            scope=scope,
            idiom=idiom_of(self.document) or m.context.idiom,
            caller=None if m.at is self.node else m.place,
            layer=None,
            calls=(*m.context.calls, self),
            returns=returns,
            breaks=None,
            continues=None,
        )
        if self._is_generator:  # its body runs later, under whatever tape is open then
            scope.state[YIELDED] = Sequence(Items((), exact=False))
            context = context._replace(tapes=context.tapes or None)
        with m.within(context):
            last = self._run(m)
        returned = returns.close(falls_through=last is not None)
        if self._is_generator:
            return scope.state[YIELDED]
        # A function that only raises is abstract, or is guarded in a way that was not understood.
        return m.join(filter(None, [*returns.results, last])) if returned else super().call(m, args)

    @property
    def _times_on_the_stack(self) -> int:
        """Nested blocks of one class call the same method again, which is no endless recursion."""
        return 3 if self.owner else 1

    def _run(self, m: Machine) -> Value | None:
        if isinstance(self.node, ast.Lambda):
            return m.evaluate(self.node.body)
        *body, last = self.node.body
        if isinstance(last, ast.Return) and last.value:  # the usual end, which needs no junction
            return m.evaluate(last.value) if m.execute(body) else None
        return NONE if m.execute(self.node.body) else None

    @cached_property
    def _is_generator(self) -> bool:
        lines = self.document.lines[self.node.lineno - 1 : self.node.end_lineno]
        pending = list(ast.iter_child_nodes(self.node)) if any("yield" in line for line in lines) else []
        for node in pending:
            if not isinstance(node, ast.FunctionDef | ast.Lambda):
                pending.extend(ast.iter_child_nodes(node))
        return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in pending)

    def _scope(self, m: Machine, args: Arguments) -> Scope:
        signature, names = self.node.args, self.parameters
        defaults: dict[str, ast.expr | None] = dict(zip(names[::-1], signature.defaults[::-1], strict=False))
        defaults.update(zip((only.arg for only in signature.kwonlyargs), signature.kw_defaults, strict=True))
        bound = dict(zip(names, args.positional, strict=False))
        extra = Mapping()
        for name, value in args.keywords.items():
            if name in names or name in defaults:
                bound.setdefault(name, value)
            else:
                extra.state[name] = value
        for name in (*names, *defaults):
            if name not in bound:
                bound[name] = self._fill(m, name, defaults.get(name), args.spread)
        if signature.vararg:
            rest = Items(args.positional[len(names) :]) + Items(args.spread, exact=not args.spread)
            bound[signature.vararg.arg] = Sequence(rest)
        if signature.kwarg:
            for value in args.spread:
                extra.set_item(m, m.plain(), value)
            bound[signature.kwarg.arg] = extra
        scope = Scope(self._closure)
        scope.state.update(bound.items())
        if self.owner and args.positional:
            scope.state[RECEIVER] = Sequence([self.owner, args.positional[0]])
        return scope

    def _fill(self, m: Machine, name: str, default: ast.expr | None, spread: list[Value]) -> Value:
        is_left_out = m.assumed is LEFT_OUT and isinstance(default, ast.Constant) and default.value is None
        if spread and not is_left_out:
            # With nothing to go on, each parameter is a stranger of its own.
            strangers = all(value is ANYTHING for value in spread)
            stranger = m.foreign(name)
            # Where the default is a number, no model is expected.
            stranger.foreign = type(getattr(default, "value", None)) not in (int, float)
            return stranger if strangers else m.join([*spread, stranger])
        if isinstance(default, ast.Constant):
            return Const(default.value)
        return self._defaults[default] if default else m.foreign(name)

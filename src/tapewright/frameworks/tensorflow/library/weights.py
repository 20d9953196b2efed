"""`tf.Module`, and the lists of weights that modules, layers and unknown networks give."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import lru_cache

from tapewright.frameworks.tensorflow.library.idiom import ATTRIBUTES, METHODS
from tapewright.frameworks.tensorflow.library.tracking import Tracker, Tracking
from tapewright.frameworks.tensorflow.library.variables import Variable, copy_into
from tapewright.graph import Op
from tapewright.interpret.calls import NoWeights
from tapewright.interpret.classes import Class, Instance
from tapewright.interpret.containers import Sequence
from tapewright.interpret.core import NONE, Arguments, Const, Data, Items, Machine, Value
from tapewright.interpret.nodes import Kind
from tapewright.interpret.symbols import BASES, FUNCTIONS, registers
from tapewright.interpret.values import TRUE, Builtin, Choice
from tapewright.source.document import Document
from tapewright.source.mentions import imported_modules, nodes_near

_EXPOSED, _MAY_BE_BUILT, _FROZEN_AT = "exposed", "may be built", "frozen at"
_KERAS_2 = ("tf_keras", "tf.keras", "tensorflow.keras", "keras.backend", "keras.models")


@lru_cache(maxsize=32)
def uses_keras_3(document: Document) -> bool:
    """Whether it says `import keras`, and shows no sign of Keras 2."""
    imported = imported_modules(document)
    if "keras" not in imported or any(name.startswith(_KERAS_2) for name in imported):
        return False
    return not any(
        (isinstance(node, ast.Attribute) and ast.unparse(node) in _KERAS_2)
        or (isinstance(node, ast.Constant) and node.value == "TF_USE_LEGACY_KERAS")
        for node in nodes_near(document, r"\.keras|\.backend|LEGACY_KERAS")
    )


class Module(Tracker):
    statistics: Variable | None = None
    """Stands for the weights of one of Keras's own layers that are not trainable."""

    def __init__(self, m: Machine, cls: Class | None) -> None:
        super().__init__(m, cls)
        m.learned_nodes += 1
        self.notes = Value()
        """State that the model of a class keeps for itself, and that holds no weights."""

    def built(self) -> bool:
        return True

    def inherited(self, m: Machine, name: str) -> Value:
        match name:
            case "__init__":
                return Builtin(lambda m, args: NONE)
            case "trainable_variables" | "trainable_weights":
                return self.trainable_weights(m)
            case "variables" | "weights":
                statistics = [each.statistics for each in self.modules() if each.statistics]
                return Sequence(
                    Items([*_Inventory(m, self, frozen_too=True).found, *statistics], certain=False)
                )
            case "get_weights":
                return Builtin(lambda m, args: _get_weights(m, self.get(m, "weights"), args))
            case "set_weights":
                return Builtin(lambda m, args: _set_weights(m, self.get(m, "weights"), args))
        return super().inherited(m, name)

    def set(self, m: Machine, name: str, value: Value) -> None:
        if name == "trainable" and self.is_keras:
            for module in self.modules():
                m.write(module, "trainable", value)
                m.write(module.notes, _FROZEN_AT, m.plain())
            if not value.truth():
                Tracking.of(m).frozen.update(self.all_weights())
        else:
            super().set(m, name, value)

    def expose(self, m: Machine) -> None:
        for module in self.modules():
            m.write(module.notes, _EXPOSED, TRUE)

    def may_be_built(self, m: Machine) -> None:
        """By code that is not followed, and that does nothing else to it."""
        for module in self.modules():
            m.write(module.notes, _MAY_BE_BUILT, TRUE)

    def modules(self) -> list[Module]:
        """This one, and all that it holds."""
        return [part for part, _ in _parts(self) if isinstance(part, Module)]

    def all_weights(self) -> list[Variable]:
        """Those that are in view, built or not."""
        held = (part.kernel if isinstance(part, Module) else part for part, _ in _parts(self))
        return [each for each in held if isinstance(each, Variable)]

    def trainable_weights(self, m: Machine) -> Sequence:
        Tracking.of(m).listed[self] = uses_keras_3(m.context.document)
        inventory = _Inventory(m, self)
        is_retraced = (
            inventory.unbuilt and m.context.compiled
        )  # a function that makes variables is traced again
        if inventory.found or not inventory.certain or not inventory.complete or is_retraced:
            return Sequence(Items(inventory.found, exact=False, certain=inventory.certain))
        absent = NoWeights(m, Kind.UNKNOWN, Op.INPUT)
        if inventory.frozen_at:
            absent.is_frozen, absent.place = True, inventory.frozen_at.place
        return Sequence(Items([absent], exact=False))


def _parts(module: Module) -> Iterator[tuple[Value, bool]]:
    """Everything that the module tracks, and whether it is surely there."""
    pending: list[tuple[Value, bool]] = [(module, True)]
    seen: set[Value] = set()
    for value, sure in pending:
        if value not in seen:
            seen.add(value)
            yield value, sure
            if isinstance(value, Module):
                pending += [(held, sure) for held in value.state.values() if type(held) is not Const]
            elif not isinstance(value, Data):
                unsure = isinstance(value, Choice) or (
                    isinstance(value, Sequence) and not value.items.certain
                )
                pending.extend((held, sure and not unsure) for held in value.contents() or ())


class _Inventory:
    """A module's trainable weights, and what is known about those that it lacks."""

    def __init__(self, m: Machine, root: Module, *, frozen_too: bool = False) -> None:
        self.found: list[Data] = []
        self.certain = self.complete = True
        self.unbuilt = False
        self.frozen_at: Data | None = None
        self._m, self._frozen_too = m, frozen_too
        is_keras_3 = uses_keras_3(m.context.document)
        self._ignores_tf_variables = root.is_keras and is_keras_3
        for part, sure in _parts(root):
            m.spend()
            if isinstance(part, Module) and not (is_keras_3 and part.is_keras and not root.is_keras):
                self._add_own(part, sure=sure)

    def _add_own(self, module: Module, *, sure: bool) -> None:
        is_untouched = module.notes.state.keys().isdisjoint([_EXPOSED, _MAY_BE_BUILT])
        in_view = self._m.whole_program and not self._m.unseen_code_ran and is_untouched
        trainable = True if self._frozen_too else module.state.get("trainable", TRUE).truth()
        if trainable is False and in_view:
            frozen_at = module.notes.state.get(_FROZEN_AT)
            self.frozen_at = self.frozen_at or (frozen_at if isinstance(frozen_at, Data) else None)
            return
        self.complete &= in_view
        self.unbuilt |= not module.built()
        own, _ = self._m.leaves(module.state.values())
        if module.kernel and (module.built() or not in_view):
            own.append(module.kernel)
        for held in own:
            if held.kind is Kind.UNKNOWN and not held.model:
                self.complete = False
            elif self._counts(held):
                self.found.append(held)
                known = isinstance(held, Variable) and held.trainable and not held.model
                tracked = not module.is_keras or getattr(held, "tracked_by_keras", True)
                self.certain &= bool(sure and trainable and known and tracked and module.built())
                self.certain &= _EXPOSED not in module.notes.state

    def _counts(self, held: Data) -> bool:
        if self._ignores_tf_variables and isinstance(held, Variable) and not held.tracked_by_keras:
            return False
        return held.model or (
            held.kind is Kind.VARIABLE and (self._frozen_too or held.trainable is not False)
        )


@registers(BASES, "tf.Module")
def _module(m: Machine, dotted: str, cls: Class | None) -> Instance:
    return Module(m, cls)


@registers(FUNCTIONS, "tf.train.Checkpoint")
def _checkpoint(m: Machine, args: Arguments) -> Value:
    """It keeps what it is given under the same names. Restoring changes values, and no model's make."""
    checkpoint = Instance(m, None)
    checkpoint.state.update(args.keywords.items())
    for name in ("restore", "read", "save", "write"):
        checkpoint.state.setdefault(name, Builtin(lambda m, _: m.unknown()))
    return checkpoint


@registers(ATTRIBUTES, "trainable_variables trainable_weights")
def _unknown_weights(m: Machine, network: Data, args: Arguments) -> Value:
    network.model = network.learned = True
    return Sequence(Items([network], exact=False))


def _get_weights(m: Machine, weights: Value, args: Arguments) -> Value:
    return m.to_host(Op.IDENTITY, [weights])


def _set_weights(m: Machine, weights: Value, args: Arguments) -> Value:
    for weight in m.leaves([weights])[0]:
        if weight.op is not Op.ASSIGN:
            copy_into(m, weight, args.first)
    return NONE


METHODS.update(get_weights=_get_weights, set_weights=_set_weights)

"""The libraries that run the training loop themselves: Lightning, Accelerate and Hugging Face's `Trainer`."""

from __future__ import annotations

import re
from collections.abc import Callable

from tapewright.frameworks.torch.library import data, gradients
from tapewright.frameworks.torch.library.grad_mode import Mode
from tapewright.frameworks.torch.library.journal import Journal
from tapewright.frameworks.torch.library.modules import Module
from tapewright.frameworks.torch.library.optimizers import may_step
from tapewright.graph import Unknown
from tapewright.interpret.classes import Class, Instance
from tapewright.interpret.containers import Mapping, Sequence, flatten
from tapewright.interpret.core import NONE, Arguments, Const, Machine, Value
from tapewright.interpret.functions import Function
from tapewright.interpret.symbols import BASES, FUNCTIONS, Symbol, registers
from tapewright.interpret.values import ANYTHING, TRUE, Builtin, Choice, is_none

_DEFINES_ONE = re.compile(r"def (?:training_step|compute_loss)\b|\bgrad(?:_and_value)?\s*\(|\bTrainer\s*\(")
_OPTIMIZERS = "<optimizers>"
_INERT = ("log", "log_dict", "print", "save_hyperparameters", "clip_gradients", "untoggle_optimizer")


class LightningModule(Module):
    def inherited(self, m: Machine, name: str) -> Value:
        if name in (*_INERT, "toggle_optimizer"):
            return Builtin(lambda m, args: NONE)
        if name == "automatic_optimization":
            return TRUE
        if name == "manual_backward":
            return Builtin(gradients.backward)
        if name == "optimizers" and (made := self._optimizers(m)):
            return Builtin(lambda m, args: made[0] if len(made) == 1 else Sequence(made))
        if name in ("device", "dtype", "current_epoch", "global_step"):
            return m.plain()
        return super().inherited(m, name)

    def _optimizers(self, m: Machine) -> list[Value]:
        if _OPTIMIZERS not in self.state:
            configured = flatten(self.get(m, "configure_optimizers").call(m, Arguments()))
            options = (o for e in configured for o in (e.options if isinstance(e, Choice) else [e]))
            m.write(self, _OPTIMIZERS, Sequence(filter(may_step, options)))
        return list(self.state[_OPTIMIZERS].elements(m).values)

    def fit(self, m: Machine, *, is_supposed: bool = False) -> None:
        for hook in ("setup", "configure_model", "on_fit_start", "on_train_start", "on_train_epoch_start"):
            if self.overrides(m, hook):  # each may freeze a part or free it
                self.get(m, hook).call(m, Arguments(spread=[m.plain()]))
        optimizers = self._optimizers(m)
        m.unseen_code_ran = True  # its other hooks, and callbacks
        is_automatic = self.get(m, "automatic_optimization").truth()
        result = self.get(m, "training_step").call(m, Arguments([data.batch(m)], spread=[m.plain()]))
        loss = _loss_in(m, result)
        if is_automatic and not is_none(loss):
            _descend(m, loss, optimizers, is_supposed=is_supposed)
        elif is_automatic is False:
            m.own_calls.add(m.at)  # the module's own calls are judged instead


def _loss_in(m: Machine, result: Value) -> Value:
    if isinstance(result, Choice):
        return result.each(m, lambda option: _loss_in(m, option))
    if isinstance(result, Mapping):
        return result.item(m, Const("loss"))
    return result.item(m, Const(0)) if isinstance(result, Sequence) else result


def _descend(m: Machine, loss: Value, optimizers: list[Value], *, is_supposed: bool) -> None:
    for optimizer in optimizers:
        optimizer.get(m, "zero_grad").call(m, Arguments())
    Journal.of(m).backward(loss).is_supposed = is_supposed
    for optimizer in optimizers:
        optimizer.get(m, "step").call(m, Arguments())


@registers(BASES, "lightning.LightningModule")
def _lightning_module(m: Machine, dotted: str, cls: Class | None) -> Instance:
    return LightningModule(m, cls)


@registers(FUNCTIONS, "lightning.Trainer")
def _lightning_trainer(m: Machine, args: Arguments) -> Value:
    def fit(m: Machine, args: Arguments) -> Value:
        model = args.get(0, "model")
        if isinstance(model, LightningModule) and model.overrides(m, "training_step"):
            model.fit(m)
        else:
            m.unfollowed[m.at] = Unknown(m.place, "is given a module whose `training_step` is not in view")
        return NONE

    trainer = Instance(m, None)
    trainer.state["fit"] = Builtin(fit)
    return trainer


@registers(FUNCTIONS, "accelerate.Accelerator lightning.Fabric")
def _accelerator(m: Machine, args: Arguments) -> Value:
    def prepare(m: Machine, args: Arguments) -> Value:
        return args.first if len(args.positional) == 1 else Sequence(args.positional)

    helper = Instance(m, None)
    helper.state["backward"], helper.state["device"] = Builtin(gradients.backward), m.plain()
    for name in ("prepare", "prepare_model", "unwrap_model", "setup", "setup_module", "setup_dataloaders"):
        helper.state[name] = Builtin(prepare)
    for name in ("accumulate", "autocast", "no_sync", "clip_grad_norm_", "print", "log", "launch"):
        helper.state[name] = Builtin(lambda m, args: Mode(None))
    return helper


@registers(FUNCTIONS, "torch.multiprocessing.spawn")
def _spawn(m: Machine, args: Arguments) -> Value:
    items = (args.get(1, "args") or Sequence(())).elements(m)
    given = Arguments([*items.values]) if items.exact else Arguments(spread=[*items.values])
    (args.get(0, "fn") or ANYTHING).call(m, given.after(m.plain()))
    return NONE


class Trainer(Instance):
    """Hugging Face's."""

    def inherited(self, m: Machine, name: str) -> Value:
        if name == "__init__":
            return Builtin(self._initialize)
        return Builtin(lambda m, args: self.train(m)) if name == "train" else super().inherited(m, name)

    def _initialize(self, m: Machine, args: Arguments) -> Value:
        m.write(self, "model", args.get(0, "model") or m.foreign("model"))
        return NONE

    def train(self, m: Machine, *, is_supposed: bool = False) -> Value:
        model, inputs = self.get(m, "model"), data.batch(m)
        if self.overrides(m, "training_step"):
            return self.get(m, "training_step").call(m, Arguments([model, inputs]))
        optimizer = Symbol("torch.optim.AdamW").call(
            m, Arguments([model.get(m, "parameters").call(m, Arguments())])
        )
        m.unseen_code_ran = True
        if self.overrides(m, "compute_loss"):
            loss = self.get(m, "compute_loss").call(m, Arguments([model, inputs]))
        else:
            loss = model.call(m, Arguments(spread=[inputs]))
        _descend(m, _loss_in(m, loss), [optimizer], is_supposed=is_supposed)
        return m.unknown()


@registers(BASES, "transformers.Trainer transformers.Seq2SeqTrainer")
def _trainer(m: Machine, dotted: str, cls: Class | None) -> Instance:
    return Trainer(m, cls)


def may_define_one(text: str) -> bool:
    """A quick look, which only ever errs towards True."""
    return bool(_DEFINES_ONE.search(text)) and any(
        word in text for word in ("torch", "lightning", "transformers")
    )


def trial_of(m: Machine, cls: Class) -> Callable[[], None] | None:
    """For a class with a training step, if nothing in view trains it."""
    step = cls.body.state.get("training_step") or cls.body.state.get("compute_loss")
    is_ours = any(
        isinstance(b, Symbol) and b.dotted.startswith(("lightning.", "transformers.")) for b in cls.lineage
    )
    if not is_ours or not isinstance(step, Function) or step.node in m.followed:
        return None

    def trial() -> None:
        with m.within(m.context._replace(document=cls.document)):
            m.at = step.node
            made = cls.any_instance(m)
            if isinstance(made, LightningModule) and step.name == "training_step":
                made.fit(m, is_supposed=True)
            elif isinstance(made, Trainer):
                made.train(m, is_supposed=True)

    return trial

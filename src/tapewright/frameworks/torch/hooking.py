"""Put the hooks in when PyTorch is imported, and not before."""

from __future__ import annotations

from types import ModuleType
from typing import TYPE_CHECKING

from tapewright.record.dispatcher import Dispatcher
from tapewright.rules.dialect import Dialect

if TYPE_CHECKING:
    from tapewright.frameworks.torch.recording.recorder import Recorder


class Hooks:
    def __init__(self, dispatcher: Dispatcher, framework: Dialect) -> None:
        self._dispatcher, self._framework = dispatcher, framework
        self._recorder: Recorder | None = None

    def imported(self, module: ModuleType) -> None:
        from tapewright.frameworks.torch.recording import hooks
        from tapewright.frameworks.torch.recording.recorder import Recorder

        self._recorder = Recorder(self._dispatcher, self._framework)
        hooks.hook_torch(self._recorder)

    def listen_to_this_thread(self) -> None:
        if self._recorder:
            self._recorder.listen()

"""Put the hooks in as TensorFlow and Keras are imported, and not before."""

from __future__ import annotations

from types import ModuleType
from typing import TYPE_CHECKING

from tapewright.record.dispatcher import Dispatcher
from tapewright.rules.dialect import Dialect

if TYPE_CHECKING:
    from tapewright.frameworks.tensorflow.recording.recorder import Recorder


class Hooks:
    def __init__(self, dispatcher: Dispatcher, framework: Dialect) -> None:
        self._dispatcher, self._framework = dispatcher, framework
        self._recorder: Recorder | None = None
        self._unhooked: list[ModuleType] = []

    def imported(self, module: ModuleType) -> None:
        # Keras may finish importing first, inside TensorFlow's own import, or may use another backend.
        if module.__name__ != "tensorflow":
            self._unhooked.append(module)
            if self._recorder is None:
                return
        from tapewright.frameworks.tensorflow.recording import hooks
        from tapewright.frameworks.tensorflow.recording.recorder import Recorder

        if self._recorder is None:
            self._recorder = Recorder(self._dispatcher, self._framework)
            hooks.hook_tensorflow(self._recorder)
        while self._unhooked:
            hooks.hook_keras(self._recorder, self._unhooked.pop())

    def listen_to_this_thread(self) -> None:
        if self._recorder:
            self._recorder.thread.muted  # noqa: B018  (its first use in a thread starts the listening)

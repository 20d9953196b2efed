"""Watch how layers are used: their modes, their losses, and who tracks their weights."""

from __future__ import annotations

from types import ModuleType

from tapewright.frameworks.tensorflow.recording.recorder import Recorder


def install(recorder: Recorder) -> None:
    pass


def install_keras(recorder: Recorder, keras: ModuleType) -> None:
    pass

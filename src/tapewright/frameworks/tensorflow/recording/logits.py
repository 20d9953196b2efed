"""Record where logits or probabilities are expected."""

from __future__ import annotations

from types import ModuleType

from tapewright.frameworks.tensorflow.recording.recorder import Recorder


def install(recorder: Recorder) -> None:
    pass


def install_keras(recorder: Recorder, keras: ModuleType) -> None:
    pass

"""Watch how layers are used: their modes, their losses, and who tracks their weights."""

from __future__ import annotations

from types import ModuleType

from tapewright.frameworks.tensorflow.recording.layer_weights import LayerWeights
from tapewright.frameworks.tensorflow.recording.modes import Modes
from tapewright.frameworks.tensorflow.recording.penalties import Penalties
from tapewright.frameworks.tensorflow.recording.recorder import Recorder
from tapewright.frameworks.tensorflow.recording.tracking import Tracking
from tapewright.frameworks.tensorflow.recording.training_record import Training


def install(recorder: Recorder) -> None:
    training, weights = Training(), LayerWeights(recorder)
    recorder.dispatcher.witnesses += [
        training,
        weights,
        Tracking(recorder, training, weights),
        Modes(recorder, training),
        Penalties(recorder, training, weights),
    ]


def install_keras(recorder: Recorder, keras: ModuleType) -> None:
    for witness in recorder.dispatcher.witnesses:
        if isinstance(witness, LayerWeights | Tracking | Modes | Penalties):
            witness.install_keras(keras)

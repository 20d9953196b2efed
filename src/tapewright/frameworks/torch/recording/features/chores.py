"""Leave unrecorded the work that runs many operations and teaches nothing."""

from __future__ import annotations

import torch
from torch.utils.data import dataloader
from torch.utils.data._utils import worker

from tapewright.frameworks.torch.recording.recorder import Recorder


def install(recorder: Recorder) -> None:
    recorder.wrap(dataloader._BaseDataLoaderIter, "__next__", recorder.muting)
    recorder.wrap(worker, "_worker_loop", recorder.muting)
    recorder.wrap(torch.jit, "trace", recorder.muting)
    recorder.wrap(torch.jit, "trace_module", recorder.muting)
    recorder.wrap(torch.export, "export", recorder.muting)

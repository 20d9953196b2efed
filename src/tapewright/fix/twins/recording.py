"""One twin, inside its own process."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import NoReturn

from tapewright.fix.trials.limit import FirmLimit
from tapewright.fix.trials.staging import Stage, seed_everything
from tapewright.fix.twins import surroundings
from tapewright.fix.twins.record import Record, Stretch
from tapewright.record.patches import Patches
from tapewright.record.positions import Stack
from tapewright.record.stacks import Stacks

_DAWDLE_SECONDS = 1.1


def record(stage: Stage, answer: Callable[[Record], NoReturn]) -> NoReturn:
    from tapewright.fix.twins.state import State  # it notes the modules that are loaded by now
    from tapewright.fix.twins.tracer import Tracer

    def is_unmoved(stack: Stack) -> bool:
        last = stack.frames[-1] if stack.frames else None
        origin = last and stacks.origin_of(last.code.co_filename, last.line)
        path, line = stage.place(*origin) if origin else ("", 0)
        return line in stage.request.unmoved.get(path, ())

    def end_stretch(*, looks: bool) -> None:
        if stretches:
            stretches[-1].losses = steering.losses()
        state = State(tensors, is_users, looks=looks)
        stretches.append(Stretch(limit.steps_begun, printed.copy(), tracer.uses(), state.draws, state.values))
        printed.clear()

    def before_step(stack: Stack) -> None:
        limit.before_step(stack)
        if stage.request.dawdles and len(stretches) < 2:
            time.sleep(_DAWDLE_SECONDS)
        # A difference in what names hold tends to last, and looking at them all takes time.
        end_stretch(looks=len(stretches) < 4 or len(stretches).bit_count() == 1)

    def leave(failure: str | None = None) -> NoReturn:
        end_stretch(looks=failure is None)
        lines = defaultdict(list)
        for origin in filter(None, (stacks.origin_of(*place) for place in tracer.lines)):
            path, line = stage.place(*origin)
            lines[path].append(line)
        kinds = [
            (file and stage.place(file, 1)[0], scope, name, kind)
            for file, scope, name, kind in tracer.kinds()
        ]
        answer(Record(stretches, dict(lines), kinds, failure))

    stacks, limit = Stacks(), FirmLimit(stage.request.script.max_steps, leave)
    stacks.own_folders += stage.program.own_folders()
    is_users = cache(stacks.is_users)
    stage.program.attach({}, lambda: limit.is_reached)
    tensors = stage.framework.tensors()
    stretches: list[Stretch] = []
    printed: list[str] = []
    seed_everything(stage.framework)
    with Patches() as patches, tensors.steering(stacks, before_step, is_unmoved) as steering:
        surroundings.overhear(patches, is_users, printed.append)
        surroundings.stop_clocks(patches, is_users, stage.request.now)
        with Tracer(tensors, is_users) as tracer:
            failure = stage.run(lambda: limit.is_reached)
        leave(failure)

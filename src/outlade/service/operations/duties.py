"""What a server does for operations, in the background."""

import os
from contextlib import ExitStack
from pathlib import Path

from outlade.config.file import DEFAULT_PATH
from outlade.service.loops import Loops
from outlade.service.operations.measures import catch_up, forget_old
from outlade.service.operations.watch import LOOK_SECONDS, Watch
from outlade.service.operations.wording import Shell
from outlade.service.runtime import Service

_COUNT_SECONDS = 10
_TRACE_SECONDS = 2
_FORGET_SECONDS = 3600
_ENDPOINTS = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")


def start_duties(service: Service, config: Path | None, stack: ExitStack, *, workers: bool) -> None:
    loops = Loops()
    watch = Watch(service, shell_for(service, config), starts_workers=workers)
    stack.callback(watch.close)
    if _traces_are_wanted():
        from outlade.service.operations.traces import Tracer

        tracer = Tracer(service)
        stack.callback(tracer.close)
        tracer.export_new()  # Sets the cursor before the first request is taken.
        loops.every(_TRACE_SECONDS, "traces", tracer.export_new)
    stack.callback(loops.stop)
    loops.every(LOOK_SECONDS, "watch", watch.look)
    loops.every(_COUNT_SECONDS, "measures", lambda: catch_up(service))
    loops.every(_FORGET_SECONDS, "history", lambda: forget_old(service))


def shell_for(service: Service, config: Path | None) -> Shell:
    config = config or (DEFAULT_PATH if DEFAULT_PATH.exists() else None)
    home = service.folder.parent if os.environ.get("OUTLADE_HOME") else None
    return Shell(config.resolve() if config else None, home)


def _traces_are_wanted() -> bool:
    setting = os.environ.get
    off = setting("OTEL_SDK_DISABLED", "").lower() == "true"
    return any(map(setting, _ENDPOINTS)) and not off and setting("OTEL_TRACES_EXPORTER") != "none"

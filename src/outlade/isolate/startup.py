"""A quick start for processes that are ours alone; a host application's is left as it is."""

import atexit
import gc
import os
import sys


class _NoPandas:
    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("Outlade's own processes do not load pandas", name=name)


def start_quickly() -> None:
    # Imports make many objects that live for ever: do not search them for garbage again and
    # again, nor once more on the way out.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # numpy's linear algebra is never used, and its threads spin while we start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's default allocator holds about 45 MB more for the same work. Not every wheel has this.
    if sys.platform == "linux" and os.uname().machine == "x86_64":
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "jemalloc")
    # Once a process has a second thread, every lock costs more: SQLite's rows take a third longer.
    os.environ.setdefault("JE_ARROW_MALLOC_CONF", "background_thread:false")
    # pyarrow loads pandas wherever it is installed, which takes longer than a small export.
    sys.meta_path.insert(0, _NoPandas())

"""Keeping the garbage collector out of big batches."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.Lock()
_batches = 0  # Under way, in any thread: the driver hands one to the loop before it is done.
_was_running = False


@contextmanager
def collector_paused() -> Iterator[None]:
    """A batch makes no cycles, and collections would make its time grow faster than its size."""
    global _batches, _was_running
    with _lock:
        if not _batches:
            _was_running = gc.isenabled()
            gc.disable()
        _batches += 1
    try:
        yield
    finally:
        with _lock:
            _batches -= 1
            if not _batches and _was_running:
                gc.enable()

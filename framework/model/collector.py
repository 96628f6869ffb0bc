"""Keeping the garbage collector out of big batches."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """A batch makes no cycles, and collections would make its time grow faster than its size."""
    # Only the thread that found it running touches it, so no order of threads leaves it off.
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()

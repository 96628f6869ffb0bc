"""The supervisor's own lines in the sandbox's stderr."""

import contextlib
import os
import time


def log(message: str) -> None:
    line = f"{time.strftime('%Y-%m-%d %H:%M:%S')} offerwise: {message}\n"
    with contextlib.suppress(OSError):  # A full disk must not stop the supervisor.
        os.write(2, line.encode(errors="replace"))

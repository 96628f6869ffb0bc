"""offerwise from Python. These names, `framework.local` and the engines' are the public API."""

from framework.model.errors import BadInput, OfferwiseError, Unsatisfied
from framework.model.status import ExecutorStatus, GroupStatus, JobStatus
from framework.runtime.handle import JobHandle, attach, start

__all__ = [
    "BadInput",
    "ExecutorStatus",
    "GroupStatus",
    "JobHandle",
    "JobStatus",
    "OfferwiseError",
    "Unsatisfied",
    "attach",
    "start",
]

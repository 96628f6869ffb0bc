"""`offerwise`, killed just before or after one journal write: `crashing.py WHEN WRITE run ...`."""

import os
import signal
import sys

from framework.cli.main import main
from framework.journal.writer import Writer

WRITES = {
    "framework_id": lambda ledger, executors: ledger.framework_id,
    "launch": lambda ledger, executors: executors,
    "running": lambda ledger, executors: any(each.state == "running" for each in executors),
    "stop": lambda ledger, executors: ledger.outcome,
    "killed": lambda ledger, executors: any(each.state == "killed" for each in executors),
    "closed": lambda ledger, executors: ledger.closed,
    "removal": lambda ledger, executors: ledger.launches and not ledger.framework_id,
}


def crash(when, write):
    save = Writer.save

    def save_or_die(journal, ledger, executors):
        fatal = WRITES[write](ledger, executors)
        if not (fatal and when == "before"):
            save(journal, ledger, executors)
        if fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    Writer.save = save_or_die


def program(when, write):
    return [sys.executable, __file__, when, write]


if __name__ == "__main__":
    crash(*sys.argv[1:3])
    main(sys.argv[3:])

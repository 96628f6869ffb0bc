"""`offerwise run` in the background, for tests that watch it, signal it and control it."""

import json
import os
import signal
import subprocess
from contextlib import suppress

import psutil

from framework import api
from tests.support import OFFERWISE, offerwise, wait_for

SMALL = ("--policy", "exact", "--executor-cores", "0.5", "--executor-memory", "64m")
_MARK = "OFFERWISE_TEST_STATE_DIR"  # Finds a scheduler again after it has detached.


class Running:
    """One job, with a state folder of its own. `start` may be called again, to take it over.

    `arguments` are those of `run`. Leaving the `with` block kills every scheduler that it began.
    """

    def __init__(self, folder, *arguments, env=None, program=OFFERWISE):
        folder.mkdir(parents=True, exist_ok=True)
        self.state_dir, self.arguments, self.env = folder / "state", arguments, env or {}
        self._log = folder / "output"
        self.program, self.process = program, None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        for process in self.schedulers():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()

    def start(self, *arguments, **options):
        """With the arguments of last time, unless given others. `options` are Popen's."""
        self.arguments = arguments or self.arguments
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*self.program, "run", "--state-dir", self.state_dir, *map(str, self.arguments)],
                env={**os.environ, **self.env, _MARK: str(self.state_dir)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **options,
            )
        return self

    def schedulers(self):
        mine = []
        for process in psutil.process_iter(["cmdline"]):
            with suppress(psutil.Error):
                if str(self.state_dir) in (process.info["cmdline"] or ()):
                    mine += [process] if process.environ().get(_MARK) else []
        return mine

    @property
    def output(self):
        """The latest scheduler's stdout and stderr so far."""
        return self._log.read_text(errors="replace")

    def status(self):
        """A `JobStatus`, or None while there is no journal."""
        with suppress(api.BadInput):
            return api.attach(state_dir=self.state_dir).status()
        return None

    def executors(self, *states):
        status = self.status()
        listed = status.executors if status else ()
        return [each for each in listed if not states or each.state in states]

    def ids(self, *states):
        return {each.id for each in self.executors(*states)}

    def until(self, condition, what="the condition", timeout=60):
        """`wait_for`, which fails at once if the scheduler fails, and shows its output."""

        def holds():
            failed = self.process.poll()
            value = condition()
            assert value or not failed, f"the scheduler exited with {failed}"
            return value

        try:
            return wait_for(holds, what, timeout)
        except AssertionError as error:
            raise AssertionError(f"{error}. It said:\n{self.output}") from None

    def until_has(self, count, state="running", timeout=60):
        """Waits for exactly this many executors in that state, and gives their ids."""

        def reached():
            ids = self.ids(state)
            return len(ids) == count and [ids]

        return self.until(reached, f"{count} {state}", timeout)[0]

    def until_says(self, text, timeout=60):
        self.until(lambda: text in self.output, f"the words {text!r}", timeout)

    def command(self, name, *arguments):
        """Another `offerwise` command on this job, run to its end."""
        return offerwise(name, "--state-dir", self.state_dir, *arguments, env=self.env)

    def json(self, name, *arguments):
        done = self.command(name, "--json", *arguments)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def signal(self, number):
        self.process.send_signal(number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.process.wait()

    def exit_status(self, timeout=60):
        try:
            return self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"It has not ended. It said:\n{self.output}") from None

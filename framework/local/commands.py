"""From a CommandInfo to the process that an agent would start for it."""

import os
import pwd
from base64 import b64decode
from pathlib import Path

from framework.local.container import Launch
from framework.local.pool import Json
from framework.local.records import Executor
from framework.local.server import LOOPBACK
from framework.local.updates import status

SHUTDOWN_GRACE_SECONDS = 5.0
# The rest of the environment stays behind, as it would on a real cluster.
INHERITED = ("PATH", "HOME", "LANG", "TMPDIR")


def seconds(duration: Json | None, default: float) -> float:
    return default if duration is None else int(duration["nanoseconds"]) / 1e9


def shutdown_grace(executor: Executor) -> float:
    return seconds(executor.info.get("shutdown_grace_period"), SHUTDOWN_GRACE_SECONDS)


def launch_failure(why: str) -> Json:
    message = f"Failed to launch container: {why}"
    return status("TASK_FAILED", "SOURCE_AGENT", "REASON_CONTAINER_LAUNCH_FAILED", message)


def obstacle(executor: Executor, task: Json) -> Json | None:
    """The task's status, if it cannot be run here."""
    command = executor.info["command"]
    if user := command.get("user", executor.framework.info["user"]):
        try:
            pwd.getpwnam(user)
        except (KeyError, ValueError):
            message = f"Failed to create executor directory: No such user '{user}'"
            return status("TASK_DROPPED", "SOURCE_AGENT", "REASON_EXECUTOR_TERMINATED", message)
    container = executor.info.get("container", {})
    missing = {
        "a Docker container": container.get("type") == "DOCKER",
        "an image": container.get("mesos", {}).get("image"),
        "volumes": container.get("volumes"),
        "a container network": container.get("network_infos"),
        "a secret store": any(
            "value" not in variable["secret"]
            for variable in _variables(command)
            if "secret" in variable
        ),
        "health checks": not executor.custom and ("health_check" in task or "check" in task),
    }
    if needs := [what for what, needed in missing.items() if needed]:
        return launch_failure(f"local mode runs plain processes, without {' or '.join(needs)}")
    if "value" not in command:
        return launch_failure("the command has no value")
    return None


def launch_of(executor: Executor, sandbox: Path) -> Launch:
    command = executor.info["command"]
    environment = {
        **{name: os.environ[name] for name in INHERITED if name in os.environ},
        **_mesos_variables(executor, sandbox),
        **{variable["name"]: _value(variable) for variable in _variables(command)},
    }
    program, arguments = command["value"], command.get("arguments") or [command["value"]]
    if command.get("shell", True):
        program, arguments = "/bin/sh", ["sh", "-c", command["value"]]
    return Launch(program, arguments, environment, command.get("uris", []))


def _variables(command: Json) -> list[Json]:
    return list(command.get("environment", {}).get("variables", []))


def _value(variable: Json) -> str:
    if "secret" in variable:
        return os.fsdecode(b64decode(variable["secret"]["value"]["data"]))
    return str(variable["value"])


def _mesos_variables(executor: Executor, sandbox: Path) -> dict[str, str]:
    agent, checkpoint = executor.agent, bool(executor.framework.info.get("checkpoint"))
    recovery = {"MESOS_RECOVERY_TIMEOUT": "15mins", "MESOS_SUBSCRIPTION_BACKOFF_MAX": "2secs"}
    return {
        "LIBPROCESS_IP": LOOPBACK,
        "LIBPROCESS_PORT": "0",
        "MESOS_AGENT_ENDPOINT": agent.address,
        "MESOS_CHECKPOINT": str(int(checkpoint)),
        "MESOS_DIRECTORY": str(sandbox),
        "MESOS_EXECUTOR_ID": executor.id,
        "MESOS_EXECUTOR_SHUTDOWN_GRACE_PERIOD": f"{shutdown_grace(executor):g}secs",
        "MESOS_FRAMEWORK_ID": executor.framework.id,
        "MESOS_SANDBOX": str(sandbox),
        "MESOS_SLAVE_ID": agent.id,
        "MESOS_SLAVE_PID": agent.pid,
        **(recovery if checkpoint else {}),
    }

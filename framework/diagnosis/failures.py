"""Why executors die."""

import re

_SUPERVISOR_CODES = ("fetch_failed", "init_failed")

_BY_REASON = {
    "REASON_TASK_INVALID": "invalid_task",
    "REASON_TASK_UNAUTHORIZED": "invalid_task",
    "REASON_TASK_GROUP_INVALID": "invalid_task",
    "REASON_CONTAINER_LIMITATION_MEMORY": "out_of_memory",
    "REASON_MEMORY_LIMIT": "out_of_memory",
    "REASON_EXECUTOR_REGISTRATION_TIMEOUT": "registration_timeout",
}

# The first that matches the status message decides. Reasons vary by version; these do not.
_BY_MESSAGE = {
    "unknown_user": r"no such user|failed to get (uid|gid) (of|for)|unknown user|failed to chown",
    "image_pull_failed": (
        r"docker.* pull|pull(ing)? (access|image)|failed to pull|manifest|failed to provision"
        r"|no such image|image .*not found|failed to (get|fetch) image"
    ),
    "fetch_failed": r"failed to fetch|failed to run mesos-fetcher",
    "out_of_memory": r"memory limit exceeded|oom.?kill",
    "registration_timeout": r"did not register within",
}

# Only stderr tells these from any other crash.
_BY_STDERR = {
    "init_failed": r"offerwise: python3 is ",  # The supervisor could not start.
    "out_of_memory": r"OutOfMemoryError|\bMemoryError\b|Cannot allocate memory",
    "driver_unreachable": (
        r"(CoarseGrainedExecutorBackend|sparkDriver|CoarseGrainedScheduler|RpcEnv)"
        r"[\s\S]*(Failed to connect to|Connection refused|UnknownHostException|timed out)"
        r"|Failed to connect to \S+:\d+|Cannot receive any reply from"
        r"|Timed out trying to connect to (tcp|tls)://"
        r"|(connect to|reach) (the )?driver|driver \S+ disassociated"
    ),
}


def classify_failure(
    state: str,
    reason: str | None,
    message: str | None,
    stderr: str = "",
    *,
    own_server: str | None = None,
) -> str:
    """The cause code for a task that ended badly.

    `own_server` is the `host:port` at which our scheduler serves files, if the task fetches any.
    """
    message = message or ""
    said = message.partition(":")[0]
    if said in _SUPERVISOR_CODES:
        code = said
    elif state == "TASK_ERROR":
        code = "invalid_task"
    else:
        # What follows `executor_crashed:` is the command's own output, not Mesos's words.
        by_message = None if said == "executor_crashed" else _first_match(_BY_MESSAGE, message)
        code = (
            by_message
            or _BY_REASON.get(reason or "")
            or _first_match(_BY_STDERR, f"{message}\n{stderr}")
            or "executor_crashed"
        )
    if code == "fetch_failed" and own_server and failed_url(message, stderr)[0] == own_server:
        return "scheduler_unreachable"
    return code


def _first_match(patterns: dict[str, str], text: str) -> str | None:
    return next((code for code, sign in patterns.items() if re.search(sign, text, re.I)), None)


def named_user(message: str) -> str:
    """The user of an `unknown_user` failure, if the agent says which."""
    match = re.search(r"(?:user|chown directory to|[ug]id (?:of|for)) '([^']+)'", message, re.I)
    return match[1] if match else ""


def failed_url(message: str, stderr: str) -> tuple[str, str]:
    """Its `host:port` and path. The fetcher stops at its first failure, so it is the last named."""
    urls = re.findall(r"://([^/\s'\"]+)([^\s'\"]*)", f"{stderr}\n{message}")
    return urls[-1] if urls else ("", "")

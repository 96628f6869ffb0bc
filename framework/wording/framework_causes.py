"""The causes that lie with the master, the framework or its executors."""

import re
from collections.abc import Callable

from framework.wording.phrases import Description, Row, Scene, short
from framework.wording.text import abridged, counted, duration, number

_STDERR_LINES = 8
_LONGEST_LINE = 300
# What the agent, its fetcher and its executor write to every sandbox when all is well.
_ROUTINE = re.compile(r"I\d{4} \d\d:|WARNING: Logging before InitGoogleLogging")


def _no_agents(scene: Scene) -> Description:
    cause = scene.cause
    count = counted(cause.count, "agent")
    state, advice = {
        "recovered": (f"{count} not back since the master changed", "Agents rejoin by themselves."),
        "down": (f"{count} down for maintenance", "POST /machine/up ends a machine's maintenance."),
        "unreachable": (f"{count} unreachable", "Check the agents' processes and network."),
        "": ("", "Check that the agents run, and that their --master names this master."),
    }[cause.form]
    rows = [("absent", state + (f": {scene.parties}" if cause.parties else ""))] if state else []
    return Description("The master has no agents.", rows, advice)


def _allocator_paused(scene: Scene) -> Description:
    cause = scene.cause
    return Description(
        "The master's allocator is not running, so nobody gets offers.",
        [("awaited", f"{counted(cause.count, 'agent')}: {scene.parties}")] if cause.count else [],
        "Where quota is set, a new master waits until 80% of the agents are back, for up to 10 "
        "minutes. Bring them back, or wait.",
    )


def _suppressed(scene: Scene) -> Description:
    return Description(
        f"The framework has suppressed offers for its role {scene.cause.subject}.",
        [("room on", scene.agents)],
        "It gets none until its scheduler sends REVIVE. If it has work waiting, restart it.",
    )


def _refuse_filter(scene: Scene) -> Description:
    declined = f"The framework declined {counted(scene.cause.count, 'offer')}"
    if scene.diagnosis.size_from == "settings":
        advice = "A filter lasts until it expires or the scheduler sends REVIVE."
    else:
        advice = "It may want more than is offered: give its settings, or its spark-submit line."
    summary = f"{declined}, and its refuse filters keep the room from coming back."
    return Description(summary, [("room on", scene.agents)], advice)


def _whitelist(scene: Scene) -> Description:
    return Description(
        f"{scene.agents_are} free, yet not offered: probably not on the master's whitelist.",
        [("whitelist", f"{scene.cause.subject}, whose content the master does not publish")],
    )


def _starved(scene: Scene) -> Description:
    return Description(
        f"Free room keeps going to {scene.parties}, who decline it and are offered it again.",
        [("room on", scene.agents)],
        "Mesos offers to the lowest share first. Have them suppress offers or decline for longer, "
        "or give this role a higher weight or a quota guarantee.",
    )


def _not_registered(scene: Scene) -> Description:
    cause = scene.cause
    if cause.form == "removed":
        ago = "" if cause.offered is None else f" {duration(max(0, scene.figures[1]))} ago"
        return Description(
            f"The master removed the framework{ago}.",
            [("id", cause.subject)],
            "If its scheduler is still trying, it holds a stale id, which can never subscribe "
            "again: clear the stored id (spark.mesos.driver.frameworkId) and restart it.",
        )
    likeliest = {
        "authentication": f"This master requires authentication ({cause.subject}): check the "
        "scheduler's principal and secret.",
        "root": "This master refuses the user root (--root_submissions=false).",
        "": "Check that it runs, and that it is pointed at this master.",
    }[cause.form]
    return Description(
        "No framework of that name or id is subscribed to this master.",
        advice=f"{likeliest} Only the scheduler's own log says why a subscription was refused.",
    )


def _framework_inactive(scene: Scene) -> Description:
    state = {
        "recovered": "has not subscribed again since the master changed",
        "disconnected": "is disconnected",
        "": "is inactive",
    }[scene.cause.form]
    return Description(
        f"The framework {state}, so it gets no offers.",
        advice="Check that its scheduler runs and can reach the leading master.",
    )


def _scheduler_unreachable(scene: Scene) -> Description:
    cause = scene.cause
    if cause.form == "fetch":
        return _death(
            scene,
            f"agents cannot fetch from the scheduler at {cause.subject or 'its address'}",
            "Give --advertise an address of this machine that the agents can reach.",
        )
    rows = [
        *([("address", cause.subject)] if cause.subject else []),
        *([("subscribed", counted(cause.count, "time"))] if cause.count > 1 else []),
    ]
    if not cause.subject:
        return Description(
            "The framework keeps subscribing and losing its connection.",
            rows,
            "Look for a proxy that cuts the stream, a scheduler that crashes, or two with one id.",
        )
    return Description(
        "The master cannot connect back to the scheduler's address.",
        rows,
        "Set LIBPROCESS_IP, or in a container LIBPROCESS_ADVERTISE_IP and _PORT, to an address "
        "that the master can reach, and open that port.",
    )


def _bad_settings(scene: Scene) -> Description:
    cause = scene.cause
    if cause.form == "cap":
        needed, cap = scene.figures
        return Description(
            f"The cap of {counted(cap, 'core')} is below one executor's {number(needed)}, so "
            "every offer is declined."
        )
    if cause.form == "role":
        return Description(
            f"The master does not allow the role {cause.subject}.",
            [("--roles", str(cause.offered))],
        )
    return Description(
        "The framework is subscribed to no role, so it gets no offers.",
        advice="Its scheduler must list at least one in FrameworkInfo.roles.",
    )


def _death(scene: Scene, what: str, advice: str) -> Description:
    cause, failure = scene.cause, scene.cause.failure
    where = f" on {scene.agents}" if cause.agents else ""
    rows: list[Row] = []
    if failure:
        on = f" on {scene.host(failure.agent_id)}" if failure.agent_id else ""
        rows += [("latest", f"{short(failure.task_id)}{on}")] if failure.task_id else []
        rows += _quoted("status", failure.message, _STDERR_LINES)
        rows += _quoted("stderr", failure.stderr, _STDERR_LINES)
    return Description(f"{counted(cause.count, 'executor')} failed{where}: {what}.", rows, advice)


def _quoted(label: str, text: str, most: int) -> list[Row]:
    lines = [line for line in text.splitlines() if line.strip()]
    lines = [line for line in lines if not _ROUTINE.match(line)] or lines
    return [
        ("" if index else label, abridged(line.expandtabs(2), _LONGEST_LINE))
        for index, line in enumerate(lines[-most:])
    ]


def _dying(what: str, advice: str) -> Callable[[Scene], Description]:
    return lambda scene: _death(scene, what, advice)


def _crashed(scene: Scene) -> Description:
    if scene.cause.form == "untold":
        return _death(scene, "this source does not say why", "Their sandboxes' stderr may.")
    return _death(scene, "the command crashed", "")


def _invalid_task(scene: Scene) -> Description:
    is_told = scene.cause.failure and scene.cause.failure.message
    advice = "" if is_told else "Its reason went to the scheduler: see that log."
    return _death(scene, "the master refused the launch", advice)


def _unknown_user(scene: Scene) -> Description:
    user = f"the user {short(scene.cause.subject)}" if scene.cause.subject else "the job's user"
    if scene.cause.form == "forbidden":
        advice = "Run as the agent's own user (--user), or start agents with --no-switch_user."
        return _death(scene, f"the agent is not root, and cannot switch to {user}", advice)
    advice = "Create it on the agents, or run as another user (--user; SPARK_USER for Spark)."
    return _death(scene, f"{user} has no account there", advice)


DESCRIBERS: dict[str, Callable[[Scene], Description]] = {
    "no_agents": _no_agents,
    "allocator_paused": _allocator_paused,
    "suppressed": _suppressed,
    "refuse_filter": _refuse_filter,
    "whitelist": _whitelist,
    "starved": _starved,
    "not_registered": _not_registered,
    "framework_inactive": _framework_inactive,
    "scheduler_unreachable": _scheduler_unreachable,
    "bad_settings": _bad_settings,
    "unknown_user": _unknown_user,
    "fetch_failed": _dying(
        "a file could not be fetched",
        "Check that the agents can reach the URI, and that it exists.",
    ),
    "image_pull_failed": _dying(
        "the image could not be pulled", "Check its name and tag, and the registry's credentials."
    ),
    "init_failed": _dying("an init command failed", "Run it by hand on an agent."),
    "invalid_task": _invalid_task,
    "registration_timeout": _dying(
        "the executor did not register in time",
        "Fetch or pull less at start, or raise the agents' --executor_registration_timeout.",
    ),
    "out_of_memory": _dying("out of memory", "Give each executor more memory or overhead."),
    "executor_crashed": _crashed,
    "driver_unreachable": _dying(
        "the executor cannot reach its driver",
        "Give the driver an address that agents can reach (spark.driver.host), and open its port.",
    ),
}

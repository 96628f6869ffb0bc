"""The causes that lie with agents: they would not do, or something withholds them."""

from collections.abc import Callable

from msgspec.structs import replace

from framework.model.resources import Amounts
from framework.wording.phrases import Description, Row, Scene, amount_of, listed, party_rows, short
from framework.wording.text import counted, duration, mib, number


def _lacking(
    scene: Scene, title: str, noun: str, needs: str, unit: Callable[[float], str]
) -> Description:
    needed, offered = scene.figures
    where = f"{unit(offered)} on {scene.host(scene.cause.nearest)}, {unit(needed - offered)} short"
    if scene.cause.form == "full":
        summary = f"The job's own executors leave too little {noun} for another on {scene.agents}."
        return Description(summary, [("needs", needs), ("most left", where)])
    return Description(f"{title} out {scene.agents}.", [("needs", needs), ("largest", where)])


def _memory(scene: Scene) -> Description:
    title = "Memory overhead rules" if scene.cause.code == "memory_overhead" else "Memory rules"
    words = _lacking(scene, title, "memory", scene.memory, mib)
    if (scene.cause.code, scene.cause.form) == ("memory_overhead", "full"):
        summary = f"Memory overhead alone keeps one more executor off {scene.agents}."
        return replace(words, summary=summary)
    return words


def _cpus(scene: Scene) -> Description:
    needs, job = counted(scene.figures[0], "cpu"), scene.diagnosis.job
    if job and job.policy.fine_grained not in (None, "nothing"):
        task = job.group(scene.need.group).task_cpus
        own = number(scene.figures[0] - task)
        needs += f" = {own} for the executor + {number(task)} for a task, in fine-grained mode"
    return _lacking(scene, "Too few cpus rule", "cpu", needs, lambda n: counted(n, "cpu"))


def _gpus(scene: Scene) -> Description:
    needs = counted(scene.figures[0], "gpu")
    return _lacking(scene, "Too few GPUs rule", "GPU", needs, lambda n: counted(n, "gpu"))


def _disk(scene: Scene) -> Description:
    return _lacking(scene, "Disk rules", "disk", mib(scene.figures[0]), mib)


def _ports(scene: Scene) -> Description:
    needed = scene.figures[0]
    if scene.cause.subject != "port":
        needs = counted(needed, "port")
        return _lacking(
            scene, "Too few ports rule", "of the port range", needs, lambda n: counted(n, "port")
        )
    if scene.cause.form == "full":
        return Description(f"The fixed port {needed:.0f} allows one executor on {scene.agents}.")
    return Description(f"Port {needed:.0f} is outside the port ranges of {scene.agents}.")


def _constraint(scene: Scene) -> Description:
    cause = scene.cause
    rule, attribute = short(str(cause.needed)), short(cause.subject)
    if cause.form == "spread":
        summary = f"The constraint {rule} allows no more executors on {scene.agents}."
        return Description(
            summary, [("they have", f"{counted(cause.count, 'value')} of {attribute}")]
        )
    rows: list[Row] = []
    if cause.form == "missing":
        others = f"; they have {scene.parties}" if cause.parties else ""
        rows.append(("found", f"no attribute {attribute!r}{others}"))
        if cause.offered is not None:
            rows.append(("nearest", f"the attribute {short(str(cause.offered))!r}"))
    else:
        rows.append(("found", listed(f"{attribute}:{party.name}" for party in cause.parties)))
        if cause.offered is not None:
            near = f"{attribute}:{short(str(cause.offered))} on {scene.host(cause.nearest)}"
            rows.append(("nearest", near))
    return Description(f"The constraint {rule} rules out {scene.agents}.", rows)


def _host_limit(scene: Scene) -> Description:
    job = scene.diagnosis.job
    whose = "This Spark release's limit" if job and job.policy.one_per_host else "The limit"
    most = counted(scene.figures[1], "executor")
    return Description(f"{whose} of {most} a host is reached on {scene.agents}.")


def _excluded(scene: Scene) -> Description:
    if scene.diagnosis.spark and scene.figures[0] > 1e8:
        return Description(
            f"Spark has banned {scene.agents}, after two failures on each.",
            advice="The ban lasts as long as the driver: mend the failures, then restart it.",
        )
    return Description(
        f"{scene.agents_are} left alone, after executors failed there.",
        [("tried again", f"within {duration(scene.figures[0])}")],
    )


def _maintenance(scene: Scene) -> Description:
    horizon, wait = scene.figures
    opens = f"opens in {duration(wait)}" if wait else "is open"
    return Description(
        f"Scheduled maintenance rules out {scene.agents}.",
        [("window", f"{opens} on {scene.host(scene.cause.nearest)}")],
        f"Nothing is launched within {duration(horizon)} of a window (--maintenance-horizon).",
    )


def own_predicate(scene: Scene) -> Description:
    cause = scene.cause
    rows = [
        (label, f"{cause.subject} {number(v) if isinstance(v, int | float) else v}".strip())
        for label, v in (("needs", cause.needed), ("found", cause.offered))
        if v is not None
    ]
    return Description(f"The predicate {cause.code} rules out {scene.agents}.", rows)


def _free(free: Amounts) -> str:
    return f"{counted(free.cpus, 'cpu')}, {mib(free.mem)}"


def _room_rows(scene: Scene) -> list[Row]:
    cause = scene.cause
    if not (cause.free and cause.nearest):
        return [*scene.size_rows, ("most free", "nothing")]
    return [*scene.size_rows, ("most free", f"{_free(cause.free)} on {scene.host(cause.nearest)}")]


def _in_use(scene: Scene) -> Description:
    fragmented = any(cause.code == "fragmentation" for cause in scene.diagnosis.causes)
    rows = [*([] if fragmented else _room_rows(scene)), *party_rows("used by", scene.cause.parties)]
    by = scene.parties or "other frameworks"
    return Description(f"{scene.agents_are} big enough, but in use by {by}.", rows)


def _fragmentation(scene: Scene) -> Description:
    if scene.cause.form == "offers":
        return Description(
            f"Enough is offered on {scene.agents}, but split over several offers.",
            scene.size_rows,
            "This policy judges each offer alone.",
        )
    in_all = _free(scene.cause.free_in_all or Amounts())
    used_by = [("left by", scene.parties)] if scene.cause.parties else []
    return Description(
        f"Enough is free in all, but split over {scene.agents}.",
        [*_room_rows(scene), ("free in all", in_all), *used_by],
    )


def _reserved(scene: Scene) -> Description:
    cause = scene.cause
    if cause.form == "spared":
        return Description(
            f"The room on {scene.agents} is a volume, or was reserved by another principal.",
            party_rows("held for", cause.parties),
            "--use-others-reservations and --use-volumes take it all the same.",
        )
    roles = f"the role{'s' * (len(cause.parties) > 1)} {scene.parties}"
    return Description(
        f"The room on {scene.agents} is reserved for {roles}; the job's role is {cause.subject}.",
        [*scene.size_rows, *party_rows("reserved", cause.parties)],
    )


def _quota_limit(scene: Scene) -> Description:
    cause = scene.cause
    resource = cause.subject
    rows = [
        (
            "limit",
            f"{amount_of(resource, cause.limit or 0)}, {number(cause.consumed or 0)} consumed",
        ),
        ("needs", f"{amount_of(resource, scene.figures[0])} for each executor"),
        *party_rows("used by", cause.parties),
    ]
    summary = f"The quota limit of the role {cause.role} keeps the job from {scene.agents}."
    return Description(summary, rows)


def _quota_headroom(scene: Scene) -> Description:
    needed, left = (amount_of(scene.cause.subject, figure) for figure in scene.figures)
    return Description(
        f"Free room on {scene.agents} is kept back for the quota guarantee of {scene.parties}.",
        [
            *party_rows("unmet", scene.cause.parties),
            ("needs", f"{needed} for each executor; {left} left after the guarantees"),
        ],
    )


def _hoarded(scene: Scene) -> Description:
    cause = scene.cause
    timeout = (
        f"after {duration(scene.figures[0])}" if cause.needed else "never (no --offer_timeout)"
    )
    rows = [*party_rows("held by", cause.parties, ids=True), ("taken back", timeout)]
    if cause.form == "own":
        summary = f"{scene.parties} itself has offers of {scene.agents}, and does not answer them."
        return Description(summary, rows, "Its scheduler may be hung: look at its log and threads.")
    verb = "sits" if len(cause.parties) == 1 else "sit"
    return Description(
        f"{scene.parties} {verb} on unanswered offers of {scene.agents}.",
        rows,
        "Offers come back when a scheduler answers them, or disconnects.",
    )


def _inactive(scene: Scene) -> Description:
    away = {"recovered": "not back since the master changed", "down": "down for maintenance"}
    if scene.cause.form in away:
        more = counted(scene.cause.count, "more agent")
        return Description(f"{more} ({scene.parties}): {away[scene.cause.form]}.")
    state, advice = {
        "drained": ("drained", "Once draining has ended, an operator can reactivate an agent."),
        "deactivated": ("deactivated by an operator", ""),
        "disconnected": ("disconnected from the master", "Check the agent's process and network."),
        "": ("inactive", "An inactive agent is disconnected, or was deactivated."),
    }[scene.cause.form]
    mended = any(a.code == "agent_inactive" for fix in scene.diagnosis.fixes for a in fix.actions)
    advice = "" if mended and scene.cause.form == "drained" else advice
    return Description(f"{scene.agents_are} {state}.", advice=advice)


def _gpu_capability(scene: Scene) -> Description:
    return Description(
        f"{scene.agents_are} hidden for having GPUs.",
        [("rule", "only a framework that declares GPU_RESOURCES is offered any of a GPU agent")],
    )


def _capability(scene: Scene) -> Description:
    capability = scene.cause.subject
    if scene.cause.form == "agent":
        return Description(
            f"{scene.agents_are} too old to have {capability}, which this framework needs.",
            advice="Upgrade the agents.",
        )
    return Description(
        f"The room on {scene.agents} is offered only to frameworks that declare {capability}."
    )


def _offer_constraints(scene: Scene) -> Description:
    return Description(
        f"The framework's own offer constraints exclude {scene.agents}.",
        [("it asks for", scene.cause.subject)] if scene.cause.subject else [],
        "Its scheduler sets them when it subscribes or updates itself.",
    )


def _below_minimum(scene: Scene) -> Description:
    whose = "the framework's own" if scene.cause.form == "own" else "the master's"
    where = "offer_filters" if scene.cause.form == "own" else "--min_allocatable_resources"
    return Description(
        f"What is free on {scene.agents} is below {whose} minimum for an offer.",
        [("minimum", f"{scene.cause.subject} ({where})")],
    )


DESCRIBERS: dict[str, Callable[[Scene], Description]] = {
    "memory": _memory,
    "memory_overhead": _memory,
    "cpus": _cpus,
    "gpus": _gpus,
    "disk": _disk,
    "ports": _ports,
    "constraint": _constraint,
    "host_limit": _host_limit,
    "agent_excluded": _excluded,
    "maintenance": _maintenance,
    "in_use": _in_use,
    "fragmentation": _fragmentation,
    "reserved": _reserved,
    "quota_limit": _quota_limit,
    "quota_headroom": _quota_headroom,
    "hoarded": _hoarded,
    "agent_inactive": _inactive,
    "gpu_capability": _gpu_capability,
    "capability": _capability,
    "offer_constraints": _offer_constraints,
    "below_minimum": _below_minimum,
}

"""The v1 operator API."""

from collections.abc import Callable

from framework.local import metrics, shapes, views
from framework.local.allocator import offer_message
from framework.local.master import Master
from framework.local.pool import Json
from framework.local.records import VERSION, Agent, Executor, Framework, State, Task, within
from framework.local.server import Refusal, Request, Response


def serve_operator(master: Master, request: Request) -> Response:
    call = request.call(shapes.OperatorCall)
    kind = call["type"]
    if kind in READS:
        return Response(200, {"type": kind, kind.lower(): READS[kind](master.state)})
    if kind not in WRITES:
        raise Refusal(501, f"Local mode does not take {kind} calls")
    if kind.lower() not in call:
        fault = f"Expecting '{kind.lower()}' to be present"
        raise Refusal(400, f"Failed to validate master::Call: {fault}")
    WRITES[kind](master, call[kind.lower()])
    return Response()


def tear_down(master: Master, framework_id: str) -> None:
    if framework_id not in master.state.frameworks:
        raise Refusal(400, "No framework found with specified ID")
    master.remove_framework(master.state.frameworks[framework_id])


def _mark_agent_gone(master: Master, body: Json) -> None:
    agent_id = body["agent_id"]["value"]
    if agent_id in master.state.agents:
        master.remove_agent(master.state.agents[agent_id])
    elif agent_id not in master.state.gone_agents:
        raise Refusal(404, f"Agent '{agent_id}' not found")


def _update_quota(master: Master, body: Json) -> None:
    configs = body.get("quota_configs", [])
    if any(config.get("guarantees") for config in configs):
        raise Refusal(501, "Local mode keeps quota limits, but not guarantees")
    for config in configs:
        role, limits = config["role"], config.get("limits", {})
        master.state.quota_limits[role] = {name: float(limits[name]["value"]) for name in limits}
        if not limits:
            del master.state.quota_limits[role]
        for framework in master.state.frameworks.values():
            master.allocator.rescind(o for o in framework.offers.values() if within(o.role, role))
    master.allocator.reconsider()


def _time(seconds: float) -> Json:
    return {"nanoseconds": int(seconds * 1e9)}


def _agent(agent: Agent) -> Json:
    return {
        "agent_info": agent.info(),
        "active": True,
        "deactivated": False,
        "version": VERSION,
        "pid": agent.pid,
        "registered_time": _time(agent.registered),
        "total_resources": agent.total.wire(old=True, new=True),
        "allocated_resources": views.in_full(views.used_on(agent)),
        "offered_resources": views.in_full(agent.offers.values()),
        "capabilities": [{"type": name} for name in views.AGENT_CAPABILITIES],
    }


def _framework(framework: Framework) -> Json:
    return {
        "framework_info": framework.info,
        "active": framework.stream is not None,
        "connected": framework.stream is not None,
        "recovered": False,
        "registered_time": _time(framework.registered),
        "reregistered_time": _time(framework.reregistered or framework.registered),
        **({"unregistered_time": _time(framework.unregistered)} if framework.unregistered else {}),
        "offers": [offer_message(offer) for offer in framework.offers.values()],
        "allocated_resources": views.in_full(framework.claims()),
        "offered_resources": views.in_full(framework.offers.values()),
        "offer_constraints": {},
    }


def _task(task: Task) -> Json:
    message: Json = {
        **{name: task.info[name] for name in ("labels", "container") if name in task.info},
        **({"executor_id": {"value": task.executor.id}} if task.executor.custom else {}),
        "name": task.info["name"],
        "task_id": {"value": task.id},
        "framework_id": {"value": task.framework.id},
        "agent_id": {"value": task.agent.id},
        "state": task.state,
        "resources": task.resources.wire(task.role, old=False, new=True),
        "statuses": [{k: v for k, v in s.items() if k != "data"} for s in task.statuses],
    }
    if told := [s for s in task.unacknowledged or task.statuses[::-1] if "uuid" in s]:
        message |= {"status_update_state": told[0]["state"], "status_update_uuid": told[0]["uuid"]}
    return message


def _agents(state: State) -> Json:
    return {"agents": [_agent(agent) for agent in state.agents.values()], "recovered_agents": []}


def _frameworks(state: State) -> Json:
    return {
        "frameworks": [_framework(framework) for framework in state.frameworks.values()],
        "completed_frameworks": [_framework(framework) for framework in state.completed_frameworks],
    }


def _tasks(state: State) -> Json:
    everyone = [*state.frameworks.values(), *state.completed_frameworks]
    return {
        "tasks": [_task(task) for framework in everyone for task in framework.tasks.values()],
        "unreachable_tasks": [],
        "completed_tasks": [_task(task) for f in everyone for task in f.completed_tasks],
    }


def _executor(executor: Executor) -> Json:
    resources = executor.resources.wire(executor.role, old=False, new=True)
    return {
        "executor_info": {**executor.info, "resources": resources},
        "agent_id": {"value": executor.agent.id},
    }


def _executors(state: State) -> Json:
    return {
        "executors": [
            _executor(executor)
            for framework in state.frameworks.values()
            for executor in framework.executors.values()
            if executor.holds
        ]
    }


def _state(state: State) -> Json:
    parts = ("GET_TASKS", "GET_EXECUTORS", "GET_FRAMEWORKS", "GET_AGENTS")
    return {part.lower(): READS[part](state) for part in parts}


def _named(values: Json) -> list[Json]:
    return [{"name": name, "value": value} for name, value in values.items()]


READS: dict[str, Callable[[State], Json]] = {
    "GET_AGENTS": _agents,
    "GET_EXECUTORS": _executors,
    "GET_FLAGS": lambda state: {"flags": _named(views.flags(state))},
    "GET_FRAMEWORKS": _frameworks,
    "GET_HEALTH": lambda _: {"healthy": True},
    "GET_MAINTENANCE_SCHEDULE": lambda _: {"schedule": {}},
    "GET_MAINTENANCE_STATUS": lambda _: {"status": {}},
    "GET_MASTER": lambda state: {"master_info": state.master_info()},
    "GET_METRICS": lambda state: {"metrics": _named(metrics.snapshot(state))},
    "GET_QUOTA": lambda state: {"status": views.quota(state)},
    "GET_STATE": _state,
    "GET_TASKS": _tasks,
    "GET_VERSION": lambda _: {"version_info": views.BUILD},
}
WRITES: dict[str, Callable[[Master, Json], None]] = {
    "MARK_AGENT_GONE": _mark_agent_gone,
    "TEARDOWN": lambda master, body: tear_down(master, body["framework_id"]["value"]),
    "UPDATE_QUOTA": _update_quota,
}

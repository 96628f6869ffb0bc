"""The v1 executor API, which custom executors speak to their agent."""

from framework.local import shapes, validation
from framework.local.master import Master
from framework.local.pool import Json
from framework.local.records import ENDED_STATES, LIVE_STATES, Agent, Executor, cancel
from framework.local.server import ACCEPTED, Refusal, Request, Response, Stream


def serve_executor(master: Master, agents: list[Agent], request: Request) -> Response:
    call = request.call(shapes.ExecutorCall)
    kind = call["type"].lower()
    if kind not in call and kind != "heartbeat":
        raise _invalid(f"Expecting '{kind}' to be present")
    key = (call["framework_id"]["value"], call["executor_id"]["value"])
    executor = next((agent.executors[key] for agent in agents if key in agent.executors), None)
    if executor is None or not executor.custom:
        raise Refusal(400, "Executor cannot be found")
    if kind == "subscribe":
        return Response(200, _subscribe(master, executor, call["subscribe"]))
    if executor.stream is None:
        raise Refusal(403, "Executor is not subscribed")
    if kind == "update":
        _check(call["update"]["status"])
        _update(master, executor, call["update"]["status"])
    elif kind == "message":
        ids = {"agent_id": {"value": executor.agent.id}, "executor_id": {"value": executor.id}}
        executor.framework.send("MESSAGE", {**ids, "data": call["message"]["data"]})
    return ACCEPTED


def _subscribe(master: Master, executor: Executor, body: Json) -> Stream:
    statuses = [update["status"] for update in body.get("unacknowledged_updates", [])]
    for status in statuses:
        _check(status)
    cancel(executor.timer)
    if executor.stream:
        executor.stream.close()
    # As on Mesos, an executor that hangs up lives on until its process ends.
    stream = executor.stream = Stream(on_hangup=lambda: None)
    if executor.terminating:
        stream.send("SHUTDOWN")
        return stream
    subscribed = {
        "executor_info": executor.info,
        "framework_info": executor.framework.info,
        "agent_info": executor.agent.info(),
        "container_id": {"value": executor.container_id},
    }
    stream.send("SUBSCRIBED", subscribed)
    for status in statuses:
        _update(master, executor, status)
    master.runner.deliver(executor)
    return stream


def _check(status: Json) -> None:
    if not validation.is_uuid(status["uuid"]):
        raise _invalid("Not a valid UUID")
    if status.get("source") != "SOURCE_EXECUTOR":
        raise _invalid("Received Call with invalid source, expecting 'SOURCE_EXECUTOR'")
    if status["state"] == "TASK_STAGING" or status["state"] not in LIVE_STATES + ENDED_STATES:
        raise _invalid(f"Received {status['state']} from executor, which is not allowed")


def _update(master: Master, executor: Executor, status: Json) -> None:
    task = executor.tasks.get(status["task_id"]["value"])
    if task and status["uuid"] not in task.update_ids:
        task.update_ids.add(status["uuid"])
        master.updates.report(task, status)
    if executor.stream:
        executor.stream.send("ACKNOWLEDGED", {"task_id": status["task_id"], "uuid": status["uuid"]})


def _invalid(fault: str) -> Refusal:
    return Refusal(400, f"Failed to validate Executor::Call: {fault}")

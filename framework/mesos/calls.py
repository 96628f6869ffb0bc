"""The scheduler's calls, made through the driver."""

from functools import partial

from addict import Dict

from framework.mesos.driver import SafeDriver
from framework.mesos.subscription import Message
from framework.mesos.tasks import TaskBuilder, as_data
from framework.model import intents


def make_call(driver: SafeDriver, tasks: TaskBuilder, call: intents.Call) -> None:
    if not driver.connected:
        return  # Lost, as any call may be.
    match call:
        case intents.Accept(offer_ids, launched, seconds):
            # Built as each call leaves, so that a big batch's messages do not pile up.
            infos = partial(tasks.encoded, launched)
            driver.launchTasks([*map(_id, offer_ids)], infos, {"refuse_seconds": seconds})
        case intents.Decline(offer_ids, seconds):
            driver.declineOffer([*map(_id, offer_ids)], {"refuse_seconds": seconds})
        case intents.AcceptInverse(offer_id, seconds):
            driver.acceptInverseOffers([_id(offer_id)], {"refuse_seconds": seconds})
        case intents.Acknowledge(update):
            ids = {"task_id": _id(update.task_id), "agent_id": _id(update.agent_id or "")}
            driver.acknowledgeStatusUpdate({**ids, "uuid": update.uuid})
        case intents.Tell(executor_id, agent_id, message):
            driver.sendFrameworkMessage(_id(executor_id), _id(agent_id), as_data(message))
        case intents.Suppress():
            driver.suppressOffers()
        case intents.Revive():
            driver.reviveOffers()
        case intents.Resubscribe():
            driver.resubscribe()
        case intents.Teardown():
            driver.teardown()
        case _:
            driver.call(type(call).__name__.upper(), _unknown_to_pymesos(call).to_dict())


def _unknown_to_pymesos(call: intents.Call) -> Dict:
    """With its agent's id, the master can tell a task that is gone from one that it cannot see."""
    body = Dict()
    match call:
        case intents.Kill(task_id, agent_id, grace_seconds):
            body.task_id.value = task_id
            if grace_seconds is not None:
                body.kill_policy.grace_period.nanoseconds = int(grace_seconds * 1e9)
            if agent_id:
                body.agent_id.value = agent_id
        case intents.Shutdown(executor_id, agent_id):
            body.executor_id.value = executor_id
            body.agent_id.value = agent_id
        case intents.Reconcile(tasks):
            body.tasks = [{"task_id": _id(task), "agent_id": _id(agent)} for task, agent in tasks]
    return body


def _id(value: str) -> Message:
    return {"value": value}

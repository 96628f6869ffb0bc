"""Where a framework's custom executors are, for those that have no task."""

from framework.mesos.master import Master
from framework.model.access import Access
from framework.model.events import Listed


def list_executors(access: Access, framework_id: str, asked_at: float) -> Listed:
    with Master(access, timeout=10) as master:
        executors = master.executors(framework_id)
        agents = {
            agent["agent_info"]["id"]["value"]: agent
            for agent in master.call("GET_AGENTS").get("agents", [])
        }
    return Listed(
        asked_at,
        {executor.id: executor.agent_id for executor in executors},
        frozenset(
            id for id, agent in agents.items() if agent["active"] or agent.get("deactivated")
        ),
        frozenset(id for id, agent in agents.items() if "drain_info" in agent),
    )

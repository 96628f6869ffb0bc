"""The agents' work: starting, killing and burying tasks and executors."""

import asyncio
import os
import signal
from functools import partial

from framework.local import commands
from framework.local.allocator import Allocator
from framework.local.container import Container, Outcome
from framework.local.pool import Json, Pool
from framework.local.records import Agent, Executor, Framework, State, Task, cancel
from framework.local.updates import Updates, status

KILL_GRACE_SECONDS = 3.0
REGISTRATION_SECONDS = 60
KILLED_EARLY = status(
    "TASK_KILLED",
    "SOURCE_AGENT",
    "REASON_TASK_KILLED_DURING_LAUNCH",
    "Killed before delivery to the executor",
)
EXECUTOR_ENDING = status(
    "TASK_DROPPED", "SOURCE_AGENT", "REASON_EXECUTOR_TERMINATED", "Executor terminating"
)
EXECUTOR_ENDED = status(
    "TASK_FAILED", "SOURCE_AGENT", "REASON_EXECUTOR_TERMINATED", "Executor terminated"
)
NEVER_REGISTERED = status(
    "TASK_FAILED",
    "SOURCE_AGENT",
    "REASON_EXECUTOR_REGISTRATION_TIMEOUT",
    "Executor did not register within 1mins",
)


class Runner:
    def __init__(
        self, state: State, allocator: Allocator, updates: Updates, run_commands: bool
    ) -> None:
        self._state, self._allocator, self._updates = state, allocator, updates
        self._run_commands = run_commands
        self._loop = asyncio.get_running_loop()
        self._containers: set[Container] = set()

    def launch(self, framework: Framework, agent: Agent, role: str, info: Json) -> Pool:
        """Starts a valid task, and gives what that takes from the offer."""
        task_id, custom = info["task_id"]["value"], info.get("executor")
        running = custom and framework.executors.get((agent.id, custom["executor_id"]["value"]))
        executor = running or self._new_executor(framework, agent, role, info)
        task = Task(task_id, framework, agent, role, Pool.parse(info["resources"]), info, executor)
        framework.tasks[task_id] = executor.tasks[task_id] = task
        executor.queued.append(task)
        self._allocator.take(task)
        if executor.terminating:
            self._updates.report(task, EXECUTOR_ENDING)
        elif not self._run_commands:
            executor.queued.clear()
            self._updates.report(task, status("TASK_RUNNING", "SOURCE_EXECUTOR"))
        elif running:
            self.deliver(executor)
        else:
            self._start(executor, task)
        return task.resources if running else task.resources + executor.resources

    def deliver(self, executor: Executor) -> None:
        """Gives a subscribed executor the tasks that wait for it."""
        if executor.stream:
            queued, executor.queued = executor.queued, []
            for task in (task for task in queued if not task.ended):
                launch = {"framework_info": task.framework.info, "task": task.info}
                executor.stream.send("LAUNCH", launch)

    def kill(self, task: Task, policy: Json | None) -> None:
        executor = task.executor
        if task in executor.queued:
            self._updates.report(task, KILLED_EARLY)
            if not executor.tasks:
                self.destroy(executor)
        elif not self._run_commands and executor.custom:
            self._updates.report(task, status("TASK_KILLED", "SOURCE_EXECUTOR"))
        elif not executor.custom:
            self._terminate_command(task, policy or task.info.get("kill_policy", {}))
        elif executor.stream:
            override = {"kill_policy": policy} if policy else {}
            executor.stream.send("KILL", {"task_id": task.info["task_id"], **override})

    def shut_down(self, executor: Executor) -> None:
        if not executor.custom:
            task = [*executor.completed_tasks, *executor.tasks.values()][-1]
            self._terminate_command(task, task.info.get("kill_policy", {}))
        elif not executor.terminating:
            executor.terminating = True
            if executor.stream:
                executor.stream.send("SHUTDOWN")
            self._loop.call_later(commands.shutdown_grace(executor), self.destroy, executor)

    def destroy(self, executor: Executor, fate: Json | None = None) -> None:
        executor.terminating, executor.fate = True, executor.fate or fate
        if executor.container:
            executor.container.destroy()
        else:
            self._ended(executor, Outcome())

    async def close(self) -> None:
        while self._containers:
            for container in self._containers:
                container.destroy()
            await asyncio.gather(*(container.life for container in self._containers))

    def _new_executor(self, framework: Framework, agent: Agent, role: str, task: Json) -> Executor:
        if info := task.get("executor"):
            info = {**info, "framework_id": {"value": framework.id}}
            resources = Pool.parse(info.get("resources", []))
            name = info["executor_id"]["value"]
            executor = Executor(name, framework, agent, role, resources, info, custom=True)
            framework.executors[agent.id, name] = executor
            self._allocator.take(executor)
        else:
            name = task["task_id"]["value"]
            executor = Executor(name, framework, agent, role, Pool(), task, custom=False)
        agent.executors[framework.id, name] = executor
        return executor

    def _start(self, executor: Executor, task: Task) -> None:
        if fate := commands.obstacle(executor, task.info):
            self.destroy(executor, fate)
        else:
            sandbox = executor.sandbox(self._state.work_dir)
            launch = commands.launch_of(executor, sandbox)
            on_start, on_end = partial(self._started, executor), partial(self._ended, executor)
            executor.container = Container(sandbox, launch, on_start, on_end)
            self._containers.add(executor.container)
            executor.timer = self._loop.call_later(
                REGISTRATION_SECONDS, self.destroy, executor, NEVER_REGISTERED
            )

    def _terminate_command(self, task: Task, policy: Json) -> None:
        executor = task.executor
        if executor.container is None:
            self.destroy(executor)
            return
        if not executor.terminating:
            executor.terminating = True
            executor.container.terminate()
            if task.framework.can("TASK_KILLING_STATE"):
                self._updates.report(task, status("TASK_KILLING", "SOURCE_EXECUTOR"))
        grace = commands.seconds(policy.get("grace_period"), KILL_GRACE_SECONDS)
        self._loop.call_later(grace, self.destroy, executor)

    def _started(self, executor: Executor) -> None:
        if not executor.custom:
            cancel(executor.timer)
            task = executor.queued.pop()
            for state in ("TASK_STARTING", "TASK_RUNNING"):
                self._updates.report(task, status(state, "SOURCE_EXECUTOR"))

    def _ended(self, executor: Executor, outcome: Outcome) -> None:
        framework, agent = executor.framework, executor.agent
        if executor.container:
            self._containers.discard(executor.container)
        if executor.buried:
            return
        executor.buried = True
        cancel(executor.timer)
        for task in list(executor.tasks.values()):
            self._updates.report(task, executor.fate or _last_status(executor, outcome))
        if executor.stream:
            executor.stream.close()
        # A task's id may be in use again by now.
        if agent.executors.get((framework.id, executor.id)) is executor:
            del agent.executors[framework.id, executor.id]
        agent.completed_executors.append(executor)
        if executor.custom:
            del framework.executors[agent.id, executor.id]
            if executor.holds:
                ids = {"agent_id": {"value": agent.id}, "executor_id": {"value": executor.id}}
                framework.send("FAILURE", {**ids, "status": int(outcome.status)})
            self._allocator.release(executor)


def _last_status(executor: Executor, outcome: Outcome) -> Json:
    if outcome.error:
        return commands.launch_failure(outcome.error)
    if executor.custom:
        return EXECUTOR_ENDED
    code = os.waitstatus_to_exitcode(outcome.status)
    state = "TASK_KILLED" if executor.terminating else "TASK_FAILED" if code else "TASK_FINISHED"
    how = f"exited with status {code}"
    if code < 0:
        how = f"terminated with signal {signal.strsignal(-code)}"
    return status(state, "SOURCE_EXECUTOR", message=f"Command {how}")

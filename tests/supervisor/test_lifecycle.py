import socket
import time

import pytest

from tests.supervisor.fake_agent import COUNTER, encode, start_data

STUBBORN = "trap '' TERM; touch ready; sleep 600"


def test_files_come_first_then_init_in_order_then_the_command(agent, web):
    web.pages["/a.txt"] = b"fetched\n"
    agent.start(
        "cat log",
        fetch=[{"url": f"{web.url}/a.txt", "name": "a.txt"}],
        init=["cat a.txt > log", "echo $WORD >> log"],
        env={"WORD": "naïve"},
    )
    assert agent.exit_status() == 0
    assert agent.read("stdout") == "fetched\nnaïve\n"
    assert agent.story() == [
        ("TASK_STARTING", "initializing"),
        ("TASK_RUNNING", "running"),
        ("TASK_FINISHED", "finished"),
    ]


def test_the_command_inherits_the_environment_but_not_the_agents_token(new_agent):
    agent = new_agent(
        {"SECRET": "s", "PYTHONHOME": "/nowhere", "MESOS_EXECUTOR_AUTHENTICATION_TOKEN": "jwt"}
    )
    agent.start(["env"])
    assert agent.exit_status() == 0
    env = dict(line.split("=", 1) for line in agent.read("stdout").splitlines())
    assert (env["SECRET"], env["PYTHONHOME"]) == ("s", "/nowhere")
    assert not {"MESOS_EXECUTOR_AUTHENTICATION_TOKEN", "LC_CTYPE", "ZIPAPP"} & set(env)
    assert agent.tokens == {"Bearer jwt"}


def test_a_failed_init_is_reported_with_the_end_of_its_output_less_secrets(new_agent):
    agent = new_agent({"KEY": "hunter2"})
    noisy = "sleep 600 & seq 50000; printf 'bad \\377 key %s' $KEY >&2; exit 3"
    agent.start("touch ran", init=["true", noisy, "touch ran"], secret_names=["KEY"])
    status = agent.status("init_failed")
    assert status["message"].startswith("init_failed: init command 2 of 3 exited with status 3: ")
    assert status["message"].endswith("50000\nbad \ufffd key ***")
    assert len(status["message"]) < 2100
    assert agent.exit_status() == 1
    assert not (agent.sandbox / "ran").exists()


def test_a_failed_fetch_names_the_url_and_nothing_runs(agent, web):
    agent.start("touch ran", fetch=[{"url": f"{web.url}/x?sig=1", "name": "x"}], init=["touch ran"])
    message = agent.status("fetch_failed")["message"]
    assert message == f"fetch_failed: {web.url}/x: HTTP 404 Not Found"
    assert agent.exit_status() == 1
    assert not (agent.sandbox / "ran").exists()


@pytest.mark.parametrize(
    ("command", "details", "words"),
    [
        ("exit 7", {"exit_status": 7}, "the command exited with status 7"),
        ("kill -9 0", {"signal": 9}, "the command died of signal 9"),
        (["./absent"], {"exit_status": 127}, "cannot start './absent': No such file"),
    ],
)
def test_a_crash_says_how_the_command_ended(agent, command, details, words):
    agent.start(command)
    status = agent.status("executor_crashed")
    assert status["data"] == {"failure": "executor_crashed", **details}
    assert status["message"].startswith(f"executor_crashed: {words}")


def test_a_holder_starts_once_and_only_on_its_own_go(agent):
    line = (
        "echo $OFFERWISE_RANK $OFFERWISE_GANG_SIZE $OFFERWISE_MEMBERS $EXTRA; touch up; sleep 600"
    )
    agent.start(line, hold_seconds=600)
    agent.status("holding")
    agent.tell("go", task_id="other", rank=0, members=["a"])
    agent.tell("go", task_id="t1")
    agent.tell("pause", task_id="t1")
    agent.send("MESSAGE", data=encode([]))
    assert agent.ping() == {"phase": "holding", "task_id": "t1"}
    for _ in range(2):
        agent.tell("go", task_id="t1", rank=1, members=["a", "b"], env={"EXTRA": "x"})
    agent.wait_for_file("up")
    agent.ping()
    assert agent.read("stdout") == "1 2 a,b x\n"
    assert [word for _, word in agent.story()] == ["initializing", "holding", "running"]


def test_a_holder_that_hears_nothing_lets_go(agent):
    agent.start("touch ran", hold_seconds=0.1)
    assert agent.status("hold_expired")["message"].startswith("hold_expired: ")
    assert agent.exit_status() == 1
    assert not (agent.sandbox / "ran").exists()


@pytest.mark.slow
def test_wait_restarts_the_hold_clock(agent):
    agent.start("true", hold_seconds=5)
    began = agent.status("holding")["timestamp"]
    while time.time() < began + 7:
        agent.tell("wait")
        assert agent.ping()["phase"] == "holding"
    agent.status("hold_expired")


@pytest.mark.parametrize("ending", ["KILL", "SHUTDOWN"])
@pytest.mark.parametrize("phase", ["fetch", "init", "hold", "run"])
def test_it_can_be_ended_in_every_phase(agent, phase, ending):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/x"
        fields, word = {
            "fetch": ({"fetch": [{"url": url, "name": "x"}]}, "initializing"),
            "init": ({"init": ["sleep 600"]}, "initializing"),
            "hold": ({"hold_seconds": 600}, "holding"),
            "run": ({}, "running"),
        }[phase]
        agent.start(["sleep", "600"], **fields)
        agent.status(word)
        agent.send(ending, task_id={"value": "t1"})
        assert agent.exit_status() == 0
    assert agent.story()[-2:] == [(agent.status(word)["state"], word), ("TASK_KILLED", "killed")]


def test_a_command_that_exits_0_on_sigterm_was_still_killed(agent):
    agent.start("trap 'echo bye; exit 0' TERM; touch ready; while :; do sleep 0.1; done")
    agent.wait_for_file("ready")
    agent.process.terminate()
    assert agent.exit_status() == 0
    assert (agent.read("stdout"), agent.story()[-1]) == ("bye\n", ("TASK_KILLED", "killed"))


def test_a_second_kill_can_shorten_the_grace_period(agent):
    agent.start(STUBBORN, grace_seconds=600)
    agent.wait_for_file("ready")
    agent.kill()
    assert agent.ping()["phase"] == "stopping"
    agent.kill(kill_policy={"grace_period": {"nanoseconds": 1000}})
    assert agent.exit_status() == 0


def test_shutdown_keeps_to_the_agents_grace_period_and_needs_no_acknowledgement(new_agent):
    agent = new_agent({"MESOS_EXECUTOR_SHUTDOWN_GRACE_PERIOD": "200ms"})
    agent.acknowledges = False
    agent.start(STUBBORN, grace_seconds=600)
    agent.wait_for_file("ready")
    agent.send("SHUTDOWN")
    assert agent.exit_status() == 0


def test_a_resume_on_a_new_supervisor_fails_and_ends_it(agent):
    agent.launch({"action": "resume"})
    assert agent.exit_status() == 1
    assert agent.story() == [("TASK_FAILED", "resume_failed")]


def test_a_task_that_makes_no_sense_now_fails_alone(agent):
    agent.start(COUNTER)
    agent.status("running")
    agent.launch(start_data("touch ran"), "t2")
    agent.launch({"action": "resume"}, "t3")
    agent.launch({"action": "dance"}, "t4")
    agent.kill("t2")
    assert agent.ping() == {"phase": "running", "task_id": "t1"}
    assert [(s["state"], s["data"]["refused"]) for s in agent.statuses[2:]] == [
        ("TASK_FAILED", True)
    ] * 3
    assert not (agent.sandbox / "ran").exists()

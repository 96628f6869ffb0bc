import json

from tests.support import free_port, offerwise


def probe(mesos, *flags):
    done = offerwise("probe", "--master", mesos.address, "--json", *flags)
    assert "offerwise-probe" not in [each["name"] for each in mesos.state()["frameworks"]]
    return done.returncode, json.loads(done.stdout)


def test_probe_times_each_step_on_one_agent_or_all_and_leaves_nothing(mesos):
    mesos.start(agents=1, resources="cpus:1;mem:256")
    mesos.add_agent("cpus:1;mem:256;gpus:1", hostname="gpu")
    status, one = probe(mesos, "--timeout", "60s")
    (agent,) = one["agents"]
    steps = [
        one["subscribed"],
        agent["offered"],
        agent["launched"],
        agent["finished"],
        one["removed"],
    ]
    assert (status, one["ok"], steps) == (0, True, sorted(steps))

    done = offerwise("probe", "--master", mesos.address, "--all", "--timeout", "60s")
    assert done.stdout.startswith("The cluster works: a task ran on 2 agents.")

    status, failed = probe(mesos, "--user", "no-such-user", "--timeout", "60s")
    assert (status, failed["agents"][0]["problem"].split(":")[0]) == (1, "unknown_user")

    hoarder = mesos.framework("hoarder", capabilities=["GPU_RESOURCES"])
    hoarder.offer("node1"), hoarder.offer("gpu")
    status, starved = probe(mesos, "--all", "--timeout", "2s")
    assert (status, [each["offered"] for each in starved["agents"]]) == (3, [None, None])


def test_an_absent_master_is_bad_input():
    done = offerwise("probe", "--master", f"127.0.0.1:{free_port()}")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "Cannot reach --master" in done.stderr

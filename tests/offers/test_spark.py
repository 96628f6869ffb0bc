import pytest

from framework.config import JobRequest, load
from framework.model.errors import BadInput
from framework.model.resources import Resource
from framework.offers.placement import place
from tests.builders import offer

KEYS = {
    "memory": "spark.executor.memory",
    "cores": "spark.executor.cores",
    "cap": "spark.cores.max",
    "coarse": "spark.mesos.coarse",
    "overhead": "spark.mesos.executor.memoryOverhead",
    "factor": "spark.executor.memoryOverheadFactor",
    "constraints": "spark.mesos.constraints",
    "port": "spark.blockManager.port",
    "task": "spark.task.cpus",
    "own": "spark.mesos.mesosExecutor.cores",
}


def placed(release, *offers, **settings):
    conf = {KEYS[name]: str(value) for name, value in settings.items()}
    job = load(JobRequest(conf=conf), "plan", default_policy=f"spark-{release}").job
    return place(job, offers or [offer()])


@pytest.mark.parametrize(
    ("release", "settings", "mem"),
    [
        ("1.1.0", {"memory": "16g", "overhead": 999}, 16384),
        ("1.1.1", {"memory": "16g"}, 17530.88),
        ("1.3.1", {"memory": "16g", "overhead": 0}, 17530.88),
        ("1.2.2", {"memory": "5485m"}, 5869),
        ("1.4.0", {"memory": "16g"}, 18022),
        ("1.4.1", {"memory": "16g", "overhead": 0}, 16384),
        ("1.4.1", {}, 896),
        ("1.5.0", {}, 1408),
        ("3.2.4", {"memory": "12800m", "factor": 0.29}, 14080),
        ("3.3.0", {"memory": "12800m", "factor": 0.29}, 16511),
    ],
)
def test_each_release_has_its_own_memory_rule(release, settings, mem):
    assert placed(release, **settings).launches[0].mem == mem


def test_two_letter_units_came_with_1_4():
    assert placed("1.4.0", memory="1gb").launches
    with pytest.raises(BadInput):
        placed("1.3.1", memory="1gb")


@pytest.mark.parametrize(
    ("release", "settings", "least"),
    [
        ("1.1.0", {"task": 2}, 2),
        ("1.3.1", {"task": 2, "own": 0.5}, 4),
        ("1.5.2", {"task": 2, "own": 0.5}, 2.5),
        ("3.5", {"coarse": False, "cores": 8}, 2),
        ("1.6", {"task": 2}, 1),
    ],
)
def test_the_fewest_cpus_follow_the_release_and_its_default_mode(release, settings, least):
    assert len(placed(release, offer(cpus=least), **settings).launches) == 1
    assert not placed(release, offer(cpus=least - 0.1), **settings).launches


@pytest.mark.parametrize(("release", "cpus"), [("1.6.3", [16]), ("2.0.0", [5, 5, 5])])
def test_several_executors_a_host_came_with_2_0(release, cpus):
    assert [each.cpus for each in placed(release, cores=5).launches] == cpus


@pytest.mark.parametrize(("release", "cpus"), [("1.4.1", 2), ("1.5.0", 6)])
def test_repeated_resources_are_summed_from_1_5(release, cpus):
    split = offer(cpus=2, extra=[Resource("cpus", 4, role="spark")])
    assert placed(release, split, coarse=True).launches[0].cpus == cpus


@pytest.mark.parametrize(("release", "launches"), [("2.0.2", 1), ("2.1.3", 0)])
def test_ports_count_from_2_1(release, launches):
    assert len(placed(release, port=31000).launches) == launches


@pytest.mark.parametrize(
    ("release", "settings", "seconds"),
    [
        ("1.3.1", {"coarse": True, "memory": "64g"}, -1),
        ("1.4.1", {"coarse": True, "memory": "64g"}, 5),
        ("1.1.1", {"memory": "64g"}, 1),
        ("1.2.0", {"memory": "64g"}, 5),
        ("1.5.2", {"constraints": "os:linux"}, 5),
        ("1.6.0", {"constraints": "os:linux"}, 120),
        ("1.6.0", {"cap": 1}, 5),
        ("2.0.0", {"cap": 1}, 120),
        ("2.1.3", {"cap": 3, "cores": 2}, 5),
        ("2.2.1", {"cap": 3, "cores": 2}, 120),
    ],
)
def test_each_release_refuses_for_its_own_time(release, settings, seconds):
    placement = placed(release, offer("a1"), offer("a2"), **settings)
    assert placement.declined[-1].refuse_seconds == seconds

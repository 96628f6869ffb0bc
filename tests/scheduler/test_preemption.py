"""A guaranteed group takes the place of opportunistic executors, as gently as it can."""

from framework.model.events import Scale, Unpause
from framework.model.job import Constraint, Group
from tests.builders import job
from tests.scheduler.story import Story


def full(hosts=("a1",), api=None, **backfill):
    """Four executors of backfill take each host's 8 cpus, and half of its 8 GiB."""
    groups = (
        Group(name="api", **{"cores": 3, "memory": 1024, "count": 0, **(api or {})}),
        Group(name="backfill", cores=2, count=4 * len(hosts), opportunistic=True, **backfill),
    )
    story = Story(job(*groups))
    for host in hosts:
        story.run(host, cpus=8, mem=8192)
    return story.wait(1)


def wanted(story, count=1, hosts=("a1",), cpus=0, mem=4096):
    """Asks for `api`, and is offered what is left."""
    story.tell(Scale("api", count))
    for host in hosts:
        story.offer(host, cpus, mem)
    return story.wait(4)


def preempted(story):
    return sorted(story.told("pause")), story.killed


def test_the_newest_are_paused_and_no_more_than_will_do():
    assert preempted(wanted(full())) == ([3, 4], [])


def test_cpus_that_are_free_count():
    assert preempted(wanted(full(), cpus=1.5)) == ([4], [])


def test_nothing_is_preempted_before_the_master_has_had_time_to_offer():
    story = full().tell(Scale("api", 1))
    assert preempted(story.wait(2)) == ([], [])
    assert preempted(story.run("a2").wait(10)) == ([], [])


def test_one_host_is_cleared_for_one_executor():
    hosts = ("a1", "a2")
    assert preempted(wanted(full(hosts), hosts=hosts)) == ([7, 8], [])
    assert preempted(wanted(full(hosts), 2, hosts)) == ([3, 4, 7, 8], [])


def test_a_pause_on_one_host_is_better_than_a_kill_on_another():
    assert preempted(wanted(full(("a1", "a2")), hosts=["a1"])) == ([3, 4], [])


def test_only_a_host_that_the_group_may_use_is_cleared():
    hosts, on_a1 = ("a1", "a2"), Constraint("hostname", "IS", ("host-a1",))
    story = full(hosts, api={"constraints": (on_a1,)})
    assert preempted(wanted(story, hosts=hosts)) == ([3, 4], [])


def test_nothing_is_preempted_where_it_would_not_help():
    assert preempted(wanted(full(api={"cores": 9})).wait(100)) == ([], [])
    assert preempted(wanted(full(api={"memory": 9000})).wait(100)) == ([], [])


def test_freed_cpus_are_kept_for_the_guaranteed_group():
    story = wanted(full()).pauses(4)
    assert not story.offer(cpus=1.9, mem=4096).launched
    assert story.pauses(3).offer(cpus=3.8, mem=4096).launched == [5]
    assert story[5].group == "api"


def test_the_oldest_resumes_first_when_cpus_are_free_again():
    story = wanted(full()).pauses([3, 4]).run(cpus=3.8, mem=4096)
    story.tell(Scale("api", 0)).update(5, "KILLED")
    assert story.offer(cpus=2).launched == [3]
    assert story.offer(cpus=2).launched == [4]


def test_where_memory_is_short_as_few_are_killed_as_will_do_and_the_rest_paused():
    story = wanted(full(api={"memory": 5000}))
    [pause], [kill] = preempted(story)
    assert (kill, pause, story[kill].ending) == (4, 3, "memory_needed")


def test_a_group_that_cannot_be_paused_is_killed():
    story = wanted(full(pausable=False))
    assert (story.killed, story[4].ending) == ([3, 4], "not_pausable")


def test_one_that_cannot_be_frozen_is_killed():
    story = wanted(full()).update(4, "RUNNING", pause_failed="no freezer")
    assert (story.killed, story[4].ending) == ([4], "freeze_failed")


def test_a_killed_victim_is_no_failure_and_its_replacement_leaves_the_room_alone():
    story = wanted(full(pausable=False)).update([3, 4], "KILLED")
    assert not story[4].at_fault
    assert not story.offer(cpus=2).launched


def test_when_another_framework_takes_the_cpus_no_more_are_paused_for_ever_longer():
    story = wanted(full()).pauses([3, 4]).wait(11)
    assert story.notices == ["preempted_in_vain"]
    assert preempted(story.offer(cpus=0, mem=4096).wait(55)) == ([], [])
    assert preempted(story.wait(10)) == ([1, 2], [])


def test_victims_resume_if_the_need_has_passed():
    story = wanted(full()).pauses([3, 4]).tell(Scale("api", 0))
    assert story.offer(cpus=3.8).launched == [3, 4]


def test_resuming_by_hand_does_not_undo_a_preemption():
    story = wanted(full()).tell(Unpause("backfill"))
    assert preempted(story.wait(4)) == ([3, 4], [])

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from framework.engines.spark.scaling import Resize, bounded, resize
from framework.model.job import Group


@pytest.mark.parametrize(
    ("demand", "limits", "wanted"),
    [
        (50, {}, 50),
        (0, {"min_executors": 2}, 2),
        (50, {"max_executors": 4}, 4),
        (50, {"max_executors": 4, "cores": 5, "max_cores": 12}, 2),
    ],
)
def test_demand_is_held_within_the_bounds_and_the_core_cap(demand, limits, wanted):
    assert bounded(demand, Group(**limits)) == wanted


def test_the_newest_idle_workers_go_first():
    assert resize(2, "abcd", idle="abc") == Resize(4, ("c", "b"))


@settings(max_examples=50)
@given(st.integers(0, 6), st.lists(st.booleans(), max_size=6))
def test_the_job_ends_at_what_is_wanted_or_busy_and_no_busy_worker_is_ended(wanted, is_idle):
    tasks = [str(number) for number in range(len(is_idle))]
    idle = {task for task in tasks if is_idle[int(task)]}
    change = resize(wanted, tasks, idle)
    assert change.scale_to >= len(tasks)
    assert set(change.retire) <= idle
    assert change.scale_to - len(change.retire) == max(wanted, len(tasks) - len(idle))

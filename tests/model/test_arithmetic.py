from hypothesis import given
from hypothesis import strategies as st

from framework.model.arithmetic import add, overlap, quantities, subtract, unreserved_scalars
from framework.model.resources import Resource

port_sets = st.frozensets(st.integers(1, 30))


def ports(numbers):
    return add(*([Resource("ports", ranges=((n, n),))] for n in numbers))


@given(port_sets, port_sets)
def test_ranges_behave_as_sets_of_numbers(first, second):
    assert add(ports(first), ports(second)) == ports(first | second)
    assert subtract(ports(first), ports(second)) == ports(first - second)
    if first & second:
        assert (
            overlap(ports(first)[0].ranges, ports(second)[0].ranges)
            == ports(first & second)[0].ranges
        )


def test_scalars_are_kept_to_three_decimals_and_never_go_below_nothing():
    assert add([Resource("cpus", 0.1)], [Resource("cpus", 0.2)]) == (Resource("cpus", 0.3),)
    assert subtract((Resource("cpus", 0.3),), [Resource("cpus", 0.1)] * 3) == ()
    assert subtract((Resource("cpus", 1),), [Resource("cpus", 5)]) == ()


def test_one_reservation_is_not_paid_from_another():
    total = (Resource("cpus", 4), Resource("cpus", 1, role="a"), Resource("cpus", 2, role="a"))
    left = subtract(total, [Resource("cpus", 2, role="a")])
    assert left == (Resource("cpus", 4), Resource("cpus", 1, role="a"))
    assert (quantities(left), unreserved_scalars(left)) == ({"cpus": 5}, {"cpus": 4})
    assert subtract(total, [Resource("cpus", 1, role="b")]) is total


def test_volumes_are_neither_merged_nor_split_and_shared_ones_stay_free():
    small, large = (Resource("disk", size, role="a", volume=True) for size in (10, 20))
    shared = Resource("disk", 5, role="a", volume=True, shared=True)
    assert add([small], [large]) == (small, large)
    assert subtract((small, large, shared), [large, shared]) == (small, shared)

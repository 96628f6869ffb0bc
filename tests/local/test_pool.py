from hypothesis import given
from hypothesis import strategies as st

from framework.local.pool import Pool

keys = st.tuples(st.sampled_from(["cpus", "mem"]), st.sampled_from(["*", "etl"]))
spans = st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40)).map(sorted), max_size=4)
pools = st.builds(
    Pool.of,
    st.dictionaries(keys, st.floats(0, 1000)),
    st.fixed_dictionaries({("ports", "*"): spans}),
)


@given(pools, st.sampled_from([(True, False), (False, True), (True, True)]))
def test_a_pool_survives_the_wire_in_each_format(pool, formats):
    old, new = formats
    assert Pool.parse(pool.wire("etl", old=old, new=new)) == pool


@given(pools, pools)
def test_what_is_taken_and_given_back_is_whole_again(whole, other):
    part = whole - other
    assert part <= whole
    assert (whole - part) + part == whole


def test_ten_tenths_are_exactly_one():
    tenth = Pool.of({("cpus", "*"): 0.1}, {})
    assert sum([tenth] * 10, Pool()) == Pool.of({("cpus", "*"): 1}, {})

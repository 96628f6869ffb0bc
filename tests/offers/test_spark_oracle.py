import json
import os
from collections import defaultdict

import pytest

from framework.config import JobRequest, load
from framework.mesos.resources import read_offer
from framework.model.errors import BadInput
from framework.offers.placement import place
from framework.offers.sizing import memory_needed
from tests.spark_oracle import HERE, JARS, ask_spark, nasty_cases, recorded_cases


def spark_job(conf):
    return load(JobRequest(conf=conf), "plan", default_policy="spark-3.5").job


def by_role(shares):
    roles = defaultdict(dict)
    for resource, amount in shares:
        held = roles[resource.role]
        if resource.name == "ports":
            held.setdefault("ports", []).append(amount)
        else:
            held[resource.name] = held.get(resource.name, 0) + amount
    return roles


def our_answer(case):
    placement = place(spark_job(case["conf"]), map(read_offer, case["offers"]))
    launches = [(e.offer.id, e.cpus, e.mem, e.gpus, by_role(e.shares)) for e in placement.launches]
    return launches, {answer.offers[0].id: answer.refuse_seconds for answer in placement.declined}


def refusals(pairs):
    return {offer: 5 if seconds is None else seconds for offer, seconds in pairs}


def disagrees(case, spark):
    try:
        ours = our_answer(case)
    except BadInput:
        return "error" not in spark
    if "error" in spark:
        return True
    fields = ("offer_id", "cpus", "mem", "gpus", "by_role")
    launches = [tuple(executor[field] for field in fields) for executor in spark["executors"]]
    return ours != (launches, refusals((d["id"], d["refuse_seconds"]) for d in spark["declined"]))


def test_every_recorded_case_gets_sparks_own_launches_roles_and_refusals():
    cases = recorded_cases()
    assert len(cases) == 309
    for case in cases:
        name, detail = case["name"], case["detail"]
        launches, declined = our_answer(case)
        sizes = [(e["cpus"], e["mem"], e["gpus"]) for e in case["expected"]["executors"]]
        order = [(each["offer_id"], each["by_role"]) for each in detail["launch_order"]]
        assert sorted(launch[1:4] for launch in launches) == sorted(sizes), name
        assert [(launch[0], launch[4]) for launch in launches] == order, name
        assert declined == refusals(detail["refuse_seconds"].items()), name


SIZES = json.loads((HERE / "sizes.json").read_text())


# An empty value unsets the key here, and Spark's 32-bit overflow is refused.
@pytest.mark.parametrize("size", [s for s in SIZES if s["input"]], ids=lambda size: size["input"])
def test_a_heap_size_is_read_as_spark_reads_it(size):
    conf = {"spark.executor.memory": size["input"]}
    if not size["accepted"] or size["mib"] < 0:
        with pytest.raises(BadInput, match=r"spark\.executor\.memory"):
            spark_job(conf)
        return
    job = spark_job(conf)
    assert job.groups[0].memory == size["mib"]
    assert memory_needed(job.groups[0], job.policy) == size["mesos_mem"]


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.skipif(not JARS, reason="set SPARK_JARS to pyspark 3.5.8's jars")
def test_fresh_cases_get_the_answers_of_sparks_real_scheduler():
    cases = nasty_cases(int(os.environ.get("ORACLE_SEED", "1")), 300)
    answers = ask_spark(cases)
    assert sum(bool(answer.get("executors")) for answer in answers) > 50
    assert [c["name"] for c, spark in zip(cases, answers, strict=True) if disagrees(c, spark)] == []

import pytest

from framework.config import load, spark_submit_request
from framework.model.errors import BadInput
from tests.config import group, planned, request, runnable

TWO_GROUPS = """
memory = "3g"
[groups.api]
command = ["./serve", "a b"]
memory = "2g"
count = 2
[groups.batch]
command = ["./crunch"]
count = 6
"""


def heaps(configured):
    return [each.memory for each in configured.job.groups]


def test_each_source_beats_those_below_it(write, monkeypatch):
    assert heaps(planned()) == [1024]
    monkeypatch.setenv("SPARK_MEM", "2g")
    assert heaps(planned()) == [2048]
    monkeypatch.setenv("SPARK_EXECUTOR_MEMORY", "3g")
    assert heaps(planned()) == [3072]
    write("p.conf", "spark.executor.memory 4g")
    write("j.toml", 'memory = "5g"')
    words = ["--properties-file p.conf", "--job j.toml", "--conf spark.executor.memory=6g"]
    words.append("--executor-memory 7g")
    for count in range(1, 5):
        assert heaps(planned(" ".join(reversed(words[:count])))) == [(3 + count) * 1024]


def test_a_named_properties_file_replaces_sparks_default_one(write, monkeypatch):
    monkeypatch.setenv(
        "SPARK_HOME", str(write("conf/spark-defaults.conf", "spark.cores.max 4").parents[1])
    )
    assert planned().job.groups[0].max_cores == 4
    write("p.conf", "spark.executor.cores 2")
    assert planned("--properties-file p.conf").job.groups[0].max_cores is None


def test_a_spark_installation_does_not_break_an_unrelated_job(write, monkeypatch):
    lines = "master yarn", "mesos.coarse false", "mesos.typo 1", "cores.max 2", "app.name theirs"
    more = "mesos.executor.docker.image spark", "executor.memory lots", "mesos.role etl"
    file = write("spark-defaults.conf", "".join(f"spark.{line}\n" for line in lines + more))
    monkeypatch.setenv("SPARK_CONF_DIR", str(file.parent))
    configured = runnable("--executor-cores 4")
    (main,) = configured.job.groups
    assert (main.memory, main.max_cores, main.container) == (1024, None, None)
    assert (configured.job.name, configured.job.role, configured.master) == ("work", "etl", None)
    assert "line 7" in configured.warnings[0]


def test_a_properties_file_is_read_as_java_reads_it_and_keeps_its_lines(write):
    text = "\ufeff# c\r\n\r\nspark.executor.memory=1g\r\nspark.cores.max:\\\r\n  8\r\nother 1\r\n"
    write("p.conf", text + "spark.executor.memory\t4G  \r\n")
    configured = planned("--properties-file p.conf")
    assert (heaps(configured), configured.job.groups[0].max_cores) == ([4096], 8)
    assert configured.setting("main", "memory").origin.line == 7
    assert "line 6" in configured.warnings[0]


def test_a_group_beats_its_files_default_and_a_flag_beats_both(write):
    write("etl.toml", TWO_GROUPS)
    configured = planned("--job etl.toml")
    assert (configured.job.name, heaps(configured)) == ("etl", [2048, 3072])
    assert configured.job.group("api").command == ("./serve", "a b")
    assert heaps(planned("--job etl.toml --executor-memory 5g")) == [5120, 5120]
    assert heaps(planned("--job etl.toml --conf offerwise.groups.api.memory=")) == [1024, 3072]


@pytest.mark.parametrize("name", ["api", "batch"])
@pytest.mark.parametrize(("field", "value"), [("memory", "900m"), ("cores", "3"), ("count", "1")])
def test_with_conf_gives_the_job_that_the_same_conf_would(write, name, field, value):
    write("etl.toml", TWO_GROUPS)
    configured = planned("--job etl.toml")
    key = configured.key(name, field)
    changed = configured.with_conf({key: value}).job
    assert changed == planned(f"--job etl.toml --conf {key}={value}").job
    assert changed.group(name) != configured.job.group(name)


def test_with_conf_beats_a_flag_and_an_empty_value_unsets():
    configured = planned("--executor-memory 2g --constraint os:linux")
    changed = configured.with_conf({"spark.executor.memory": "1g", "spark.mesos.constraints": ""})
    assert changed.job == planned().job


def test_a_lone_group_goes_by_sparks_keys(write):
    write("j.toml", '[groups.api]\nmemory = "2g"')
    configured = planned("--job j.toml")
    assert configured.key("api", "memory") == "spark.executor.memory"
    assert str(configured.setting("api", "memory").origin) == "memory in j.toml, line 2"


def test_all_cores_lifts_a_files_count(write):
    write("j.toml", 'count = 2\ncommand = ["x"]')
    assert load(request("--job j.toml --all-cores"), "run").job.groups[0].count is None


def test_a_job_files_paths_start_at_that_file(write):
    data = write("jobs/data.bin", "x")
    write("jobs/j.toml", f'fetch = ["data.bin#sha256={"AB" * 32}", "https://example.com/a,b"]')
    local, remote = group("--job jobs/j.toml").fetch
    assert (local.source, local.sha256) == (str(data), "ab" * 32)
    assert remote.source == "https://example.com/a,b"
    assert group("--fetch jobs/data.bin").fetch[0].source == str(data)


def test_only_what_sizes_a_job_describes_one():
    assert not request("--name etl --policy exact --principal me").describes_job
    assert request("--conf spark.executor.cores=2").describes_job


def test_a_spark_submit_line_is_split_into_the_job_and_the_application():
    line = "SPARK_MEM=3g bin/spark-submit --master=mesos://m:5050 --class Main -c spark.cores.max=8"
    submit = spark_submit_request(
        f"{line} --gang hard --dry-run a.jar --name x".split(), switches=["--dry-run"]
    )
    configured = load(submit.request, "plan")
    assert (configured.master, configured.job.gang) == ("mesos://m:5050", "hard")
    assert (heaps(configured), configured.job.groups[0].max_cores) == ([3072], 8)
    assert (submit.application, submit.arguments) == ("a.jar", ("--name", "x"))
    assert submit.other == (("--class", "Main"), ("--dry-run", None))
    with pytest.raises(BadInput, match="nearest is --executor-memory"):
        spark_submit_request(["--executor-memroy", "1g"])


def test_an_empty_properties_file_is_warned_of(write):
    write("p.conf", "")
    assert planned("--properties-file p.conf").warnings == (
        "p.conf (--properties-file) has no settings in it.",
    )

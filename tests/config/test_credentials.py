import pytest

from framework.config import Changes, Configured, changed_keys, load, load_access
from framework.model.access import Credentials
from framework.model.errors import BadInput
from tests.config import planned, request, runnable

PRIVATE = (
    "--env A=hunter2 --principal me --conf spark.mesos.secret=hunter2 "
    "--conf offerwise.token=hunter2 --conf spark.hadoop.fs.s3a.secret.key=hunter2 "
    "--conf spark.master=zk://u:hunter2/x@z:2181/mesos --uri https://u:hunter2@example.com/a "
    "--fetch 'https://example.com/a?sig=hunter2' --init 'curl https://example.com?k=hunter2' "
    "--conf spark.mesos.executor.secret.values=hunter2 --conf spark.mesos.executor.secret.envkeys=S"
)


def access(line=""):
    return load_access(request(line), "m:5050")


def test_a_secret_is_found_in_sparks_order(write, monkeypatch):
    monkeypatch.setenv("SPARK_MESOS_PRINCIPAL", "me")
    monkeypatch.setenv("SPARK_MESOS_SECRET_FILE", str(write("fourth", "\ufefffourth\r\n")))
    assert access().credentials == Credentials("me", "fourth")
    line = f"--conf spark.mesos.secret.file={write('third', 'third')}"
    assert access(line).credentials.secret == "third"
    monkeypatch.setenv("SPARK_MESOS_SECRET", "second")
    assert access(line).credentials.secret == "second"
    assert access(f"{line} --conf spark.mesos.secret=first").credentials.secret == "first"
    assert access("--secret-file third").credentials.secret == "third"


def test_the_operator_api_may_have_credentials_of_its_own(write):
    write("token", "abc\n")
    assert access("--token-file token").operator_credentials is None
    own = access("--operator-token-file token --credentials-to-agents")
    assert (own.credentials, own.operator_credentials) == (Credentials(), Credentials(token="abc"))
    assert own.credentials_to_agents


def test_a_filed_principal_reaches_the_job(write):
    write("who", "me\n")
    assert runnable("--principal-file who").job.principal == "me"


@pytest.mark.parametrize(
    "line",
    [
        "--conf spark.mesos.secret=hunter2",
        "--conf spark.mesos.secret:hunter2",
        "--conf spark.mesos.secrt=hunter2",
        "--conf 'offerwise.token=Bearer hunter2'",
        "--principal me --secret-file hunter2",
        "--principal me --secret-file two-lines",
        "--env =hunter2",
        "--fetch https://u:hunter2@example.com/a#sha256=1",
    ],
)
def test_no_error_quotes_a_secret(write, line):
    write("two-lines", "me\nhunter2\n")
    with pytest.raises(BadInput) as caught:
        runnable(line).access("m:5050")
    assert "hunter2" not in str(caught.value)


def test_nothing_private_is_journalled_or_shown():
    configured = runnable(PRIVATE)
    assert "hunter2" not in f"{configured.to_journal()} {configured.shown()} {configured!r}"
    assert configured.to_journal() != configured.to_journal()  # The salt differs.
    assert Configured.from_journal(configured.to_journal()).master == "zk://z:2181/mesos"


def test_a_command_with_a_signed_url_can_be_read_back():
    configured = load(request("--all-cores -- curl 'https://example.com?sig=hunter2' 'a b'"), "run")
    (main,) = Configured.from_journal(configured.to_journal()).job.groups
    assert main.command == ("curl", "https://example.com?<hidden>", "a b")


def test_a_journal_gives_the_job_back_and_a_request_amends_it(monkeypatch):
    configured = runnable("--executor-cores 2 --policy spark-2.4 --role etl")
    base = Configured.from_journal(configured.to_journal())
    assert base.job == configured.job
    monkeypatch.setenv("SPARK_EXECUTOR_MEMORY", "9g")
    (main,) = planned("--executor-cores 3", base=base).job.groups
    assert (main.cores, main.memory, main.count) == (3, 1024, 1)


def test_a_journal_cannot_launch_what_it_does_not_keep():
    base = Configured.from_journal(runnable("--env A=1").to_journal())
    with pytest.raises(BadInput, match="does not keep --env"):
        load(request(""), "run", base=base)


@pytest.mark.parametrize(("data", "said"), [(b'{"version": 2}', "upgrade"), (b"{", "damaged")])
def test_an_unreadable_journal_says_why(data, said):
    with pytest.raises(BadInput, match=said):
        Configured.from_journal(data)


@pytest.mark.parametrize(
    ("line", "changes"),
    [
        ("", Changes()),
        ("--executor-memory 1024m --spread --conf spark.mesos.secret=new", Changes()),
        ("--num-executors 5 --pack", Changes(("offerwise.pack", "spark.executor.instances"))),
        ("--env A=other", Changes(refused=("spark.executorEnv.A",))),
        ("--env B=new", Changes(refused=("spark.executorEnv.B",))),
        ("--executor-memory 2g", Changes(refused=("spark.executor.memory",))),
        ("--principal you --role r", Changes((), ("spark.mesos.principal", "spark.mesos.role"))),
    ],
)
def test_changes_are_split_into_those_that_a_running_job_can_take_and_the_rest(line, changes):
    assert changed_keys(runnable(PRIVATE).to_journal(), runnable(f"{PRIVATE} {line}")) == changes

import base64

import pytest

from framework.mesos.masters import (
    Unreachable,
    agent_client,
    cluster_key,
    http_client,
    master_urls,
    redirect_target,
)
from framework.model.access import Access, Credentials
from framework.model.errors import BadInput
from tests.mesos.canned import Canned
from tests.support import free_port


@pytest.mark.parametrize(
    ("typed", "urls"),
    [
        ("m1", ["http://m1:5050"]),
        (" m1:1, M2:2/ ", ["http://m1:1", "http://m2:2"]),
        ("mesos://m1:1", ["http://m1:1"]),
        ("master@127.0.0.1:1", ["http://127.0.0.1:1"]),
        ("[0:0::1]:1", ["http://[::1]:1"]),
        ("https://m1:1,m2:2", ["https://m1:1", "https://m2:2"]),
        ("HTTPS://gateway/mesos/", ["https://gateway:443/mesos"]),
        ("http://m1:5050/#/frameworks", ["http://m1:5050"]),
    ],
)
def test_every_form_of_address_gives_base_urls(typed, urls):
    assert master_urls(Access(typed)) == urls


def test_a_ca_file_makes_an_address_with_no_scheme_https():
    assert master_urls(Access("m1", ca_file="ca.pem")) == ["https://m1:5050"]


@pytest.mark.parametrize(
    "typed",
    [
        *("", "m1:port", "m1:70000", "m1,,m2", "m 1", "ftp://m1", "[1::2::3]", "::1", "zk://zk1"),
        *("http://me:hunter2@m1", "me:hunter2@m1", "zk://me:hunter2@zk1:x/mesos"),
        *("mesos://zk://me:hun@ter2/@zk1", "ftp://me:hunter2@m1"),
    ],
)
def test_a_malformed_address_is_bad_input_that_quotes_no_password(typed):
    with pytest.raises(BadInput, match="address") as caught:
        master_urls(Access(typed))
    assert "ter2" not in str(caught.value)


def test_spellings_of_one_cluster_share_a_key():
    assert (
        len({*map(cluster_key, ["m1,m2", "mesos://M2:5050,m1/", "https://m1:5050,m2:5050"])}) == 1
    )
    assert cluster_key("mesos://zk://me:pw@z2,z1:2181/mesos/") == "zk://z1:2181,z2:2181/mesos"
    assert cluster_key("m1:1") != cluster_key("m1:2")


def test_zookeeper_that_does_not_answer_is_named_without_its_password():
    server = f"127.0.0.1:{free_port()}"
    with pytest.raises(Unreachable) as caught:
        master_urls(Access(f"zk://me:hunter2@{server}/mesos"), timeout=0.1)
    assert str(caught.value) == f"Cannot reach ZooKeeper at zk://{server}/mesos."


@pytest.mark.parametrize(
    ("base", "location", "leader"),
    [
        ("http://a:1", "//b:2/api/v1/scheduler", "http://b:2"),
        ("https://a:1", "//b:2/state", "https://b:2"),
        ("https://a:1", "http://b:2/state", "https://b:2"),
        ("http://a:1", "https://b:2", "https://b:2"),
    ],
)
def test_a_redirect_keeps_or_raises_the_scheme(base, location, leader):
    assert redirect_target(base, location) == leader


@pytest.mark.parametrize("location", ["", "/login", "//me@b:2", "ftp://b:2", "//[b"])
def test_a_redirect_that_names_no_master_is_not_followed(location):
    with pytest.raises(Unreachable, match="not a Mesos master"):
        redirect_target("http://a:1", location)


def test_each_client_sends_its_own_credentials_and_ignores_proxies(monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("NO_PROXY", "")
    access = Access("m1", Credentials("é", "pä:ss"), Credentials(token="t0ken"))
    clients = [*(http_client(access, operator=it) for it in (False, True)), agent_client(access)]
    with Canned({}) as server:
        for client in clients:
            with client:
                client.get(f"http://{server.address}/")
    basic = base64.b64encode("é:pä:ss".encode()).decode()
    assert server.authorizations == [f"Basic {basic}", "Bearer t0ken", None]


def test_a_ca_file_with_no_certificate_is_named(tmp_path):
    (tmp_path / "ca.pem").write_text("hello")
    with pytest.raises(BadInput, match=r"ca\.pem holds no PEM certificate"):
        http_client(Access("m1", ca_file=str(tmp_path / "ca.pem")), operator=True)

import base64
import hashlib
import os
import threading

import pytest

from framework.supervisor.fetch import FetchError, fetch_all
from framework.supervisor.protocol import Download, shown
from tests.supervisor.test_archives import entry, tar


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@pytest.fixture
def get(tmp_path_factory, tmp_path, monkeypatch):
    """Fetches into a new sandbox on one host, and gives the sandbox."""
    monkeypatch.setattr("framework.supervisor.download.DELAYS", (0, 0, 0))

    def run(*downloads, **env):
        sandbox = tmp_path_factory.mktemp("sandbox")
        fetch_all(list(downloads), sandbox, {"OFFERWISE_CACHE_DIR": str(tmp_path), **env})
        return sandbox

    return run


@pytest.fixture
def cache(tmp_path):
    return tmp_path / f"offerwise-cache-{os.geteuid()}"


def page(web, name, content):
    web.pages[f"/{name}"] = content
    return Download(f"{web.url}/{name}", name, sha256(content))


def cut_short(handler):
    handler.send_response(200)
    handler.send_header("Content-Length", "100")
    handler.end_headers()
    handler.wfile.write(b"half")


def test_files_are_downloaded_at_the_same_time(web, get):
    together = threading.Barrier(5, timeout=60)
    web.pages.update({f"/{n}": lambda _: b"%d" % together.wait() for n in range(5)})
    sandbox = get(*(Download(f"{web.url}/{n}", str(n)) for n in range(5)))
    assert sorted(path.read_text() for path in sandbox.iterdir()) == list("01234")


def test_an_archive_is_kept_and_unpacked(web, get, tmp_path):
    content = tar(tmp_path / "a", entry("inner"), compression="gz").read_bytes()
    sandbox = get(page(web, "a.tar.gz", content), page(web, "b.jar", b"PK"))
    assert sorted(os.listdir(sandbox)) == ["a.tar.gz", "b.jar", "inner"]


@pytest.mark.parametrize("name", ["a.tgz", "a.zip"])
def test_a_damaged_archive_is_named(web, get, name):
    with pytest.raises(FetchError, match=f"^{web.url}/{name}: [^\n]*file"):
        get(page(web, name, b"<html>log in</html>"))


def test_passing_faults_are_retried(web, get):
    web.pages["/x"] = [503, cut_short, lambda _: None, b"whole"]
    assert (get(Download(f"{web.url}/x", "x")) / "x").read_text() == "whole"


@pytest.mark.parametrize(
    ("answer", "tries", "words"),
    [
        (404, 1, "HTTP 404 Not Found"),
        (500, 4, "HTTP 500"),
        (cut_short, 4, "closed 96 bytes early"),
        (b"other", 2, f"its SHA-256 is {sha256(b'other')}, not {sha256(b'x')}"),
    ],
)
def test_lasting_faults_fail(web, get, answer, tries, words):
    web.pages["/x"] = answer
    with pytest.raises(FetchError, match=words):
        get(Download(f"{web.url}/x", "x", sha256(b"x")))
    assert web.hits["/x"] == tries


def test_a_silent_server_times_out(web, get, monkeypatch):
    monkeypatch.setattr("framework.supervisor.download.TIMEOUT", 0.02)
    released = threading.Event()
    web.pages["/x"] = lambda _: released.wait() and None
    with pytest.raises(FetchError, match="timed out"):
        get(Download(f"{web.url}/x", "x"))
    released.set()


def test_a_login_goes_to_the_server_but_not_where_it_redirects(web, get):
    def redirect(handler):
        handler.send_response(302)
        handler.send_header("Location", "/there")
        handler.end_headers()

    web.pages.update({"/caf%C3%A9%20x": redirect, "/there": b"x"})
    get(Download(web.url.replace("//", "//me:p%40ss@") + "/café x", "café x"))
    login = f"Basic {base64.b64encode(b'me:p@ss').decode()}"
    assert web.logins == {"/caf%C3%A9%20x": login, "/there": None}


def test_the_jobs_proxy_is_used_except_for_staged_files(web, get):
    staged = "/offerwise-staged/t/s/y"
    web.pages.update({f"{web.url}/x": b"proxied", "/x": b"direct", staged: b"direct"})
    remote = Download(f"{web.url}/x", "x")
    sandbox = get(remote, Download(web.url + staged, "y"), http_proxy=web.url)
    assert [(sandbox / name).read_text() for name in "xy"] == ["proxied", "direct"]
    assert (get(remote, http_proxy=web.url, no_proxy="127.0.0.1") / "x").read_text() == "direct"


@pytest.mark.parametrize("web", ["https"], indirect=True)
def test_https_needs_a_trusted_certificate(web, get, tmp_path, monkeypatch):
    with pytest.raises(FetchError, match="CERTIFICATE_VERIFY_FAILED"):
        get(page(web, "x", b"x"))
    web.authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert (get(page(web, "x", b"x")) / "x").read_text() == "x"


def test_a_file_url_is_read_on_the_agent(get, tmp_path):
    (tmp_path / "x").write_text("here")
    sandbox = get(Download((tmp_path / "x").as_uri(), "x", executable=True))
    assert (sandbox / "x").read_text() == "here"
    assert os.access(sandbox / "x", os.X_OK)


@pytest.mark.parametrize(
    ("url", "public"),
    [
        ("https://me:secret@host:8/a@1/x?token=secret#secret", "https://host:8/a@1/x"),
        ("https://host:8/a@1/x", "https://host:8/a@1/x"),
        ("https://me:se/c?r#et@host/x", "https://host/x"),
        ("http://[::1]:5/offerwise-staged/secret/0f/x", "http://[::1]:5/offerwise-staged/.../x"),
    ],
)
def test_a_url_is_shown_without_its_secrets(url, public):
    assert shown(url) == public


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"name": "../x"}, "cannot be named"),
        ({"name": "stderr"}, "cannot be named"),
        ({"name": "a"}, "also named 'a'"),
        ({"sha256": "../x"}, "not a SHA-256"),
        ({"url": "hdfs:///x"}, "only http"),
    ],
)
def test_a_bad_entry_is_refused_before_any_download(web, get, change, words):
    with pytest.raises(FetchError, match=words):
        get(page(web, "a", b"a"), page(web, "b", b"b")._replace(**change))
    assert not web.hits


def test_executors_that_start_together_download_once(web, new_agent):
    download = page(web, "x", b"shared")
    agents = [new_agent() for _ in range(3)]
    release = threading.Event()
    web.pages["/x"] = lambda _: release.wait() and b"shared"
    for agent in agents:
        agent.start("cat x; echo edited > x", fetch=[download._asdict()])
        agent.status("initializing")
    release.set()
    assert [(agent.exit_status(), agent.read("stdout")) for agent in agents] == [(0, "shared")] * 3
    assert web.hits["/x"] == 1


def test_a_spoilt_cache_entry_is_replaced(web, get, cache):
    download = page(web, "x", b"good")
    get(download)
    (cache / download.sha256).write_text("bad, and longer")
    assert [(get(download) / "x").read_text() for _ in range(2)] == ["good", "good"]
    assert web.hits["/x"] == 2


def test_the_least_recently_used_entry_goes_first(web, get, cache):
    a, b, c = (page(web, name, name.encode() * 400_000) for name in "abc")
    for age, download in enumerate([a, b], 1):
        get(download, OFFERWISE_CACHE_MIB="1")
        os.utime(cache / download.sha256, (age, age))
    get(a, OFFERWISE_CACHE_MIB="1")
    get(c, OFFERWISE_CACHE_MIB="1")
    assert set(os.listdir(cache)) == {a.sha256, c.sha256}


def test_a_file_larger_than_the_cache_is_fetched_and_evicts_nothing(web, get, cache):
    small, large = page(web, "small", b"s"), page(web, "large", bytes(2_000_000))
    for _ in range(2):
        assert (get(small, large, OFFERWISE_CACHE_MIB="1") / "large").stat().st_size == 2_000_000
    assert web.hits == {"/small": 1, "/large": 2}
    assert sum(path.stat().st_size for path in cache.iterdir()) < 100


@pytest.mark.parametrize("flaw", ["open to others", "a link", "another user's"])
def test_a_cache_folder_that_is_not_private_is_not_used(web, get, cache, tmp_path, flaw):
    folder = tmp_path / "elsewhere" if flaw == "a link" else cache
    folder.mkdir(0o700)
    if flaw == "a link":
        cache.symlink_to(folder)
    elif flaw == "open to others":
        folder.chmod(0o777)
    elif os.geteuid() == 0:
        os.chown(folder, 12345, 12345)
    else:
        pytest.skip("only root can give a folder away")
    assert (get(page(web, "x", b"x")) / "x").read_text() == "x"
    assert not os.listdir(folder)

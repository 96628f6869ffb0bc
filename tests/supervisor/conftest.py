import itertools
import os
import shutil
import ssl
import subprocess
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from tests.supervisor.fake_agent import FakeAgent


@pytest.fixture(scope="session")
def agent_path(tmp_path_factory):
    """A PATH whose python3 is 3.8, the oldest that is supported, if this machine has one."""
    python = sys.executable
    if shutil.which("python3.8"):
        found = subprocess.run(
            ["python3.8", "-c", "import sys; print(sys.executable)"], capture_output=True, text=True
        )
        python = found.stdout.strip() or python
    folder = tmp_path_factory.mktemp("bin")
    (folder / "python3").symlink_to(os.path.realpath(python))
    return f"{folder}:{os.defpath}"


@pytest.fixture
def new_agent(tmp_path, agent_path):
    agents, numbers = [], itertools.count()

    def make(env=None, **options):
        env = {"PATH": agent_path, "OFFERWISE_CACHE_DIR": str(tmp_path), **(env or {})}
        agents.append(FakeAgent(tmp_path / f"sandbox{next(numbers)}", env, **options))
        return agents[-1]

    yield make
    for agent in agents:
        agent.close()


@pytest.fixture
def agent(new_agent):
    return new_agent()


class _Page(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.hits[path] += 1
        self.server.logins[path] = self.headers["Authorization"]
        page = self.server.pages.get(path, 404)
        page = page.pop(0) if isinstance(page, list) else page
        page = page(self) if callable(page) else page
        if isinstance(page, int):
            self.send_error(page)
        elif page is not None:
            self.send_response(200)
            self.send_header("Content-Length", str(len(page)))
            self.end_headers()
            self.wfile.write(page)

    def log_message(self, *_):
        pass


@pytest.fixture
def web(request):
    """`pages` maps a path to bytes, a status, a function that gives one, or a list of these."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Page) as server:
        server.pages, server.hits, server.logins = {}, Counter(), {}
        server.socket.listen(64)
        scheme = getattr(request, "param", "http")
        if scheme == "https":
            server.authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            server.authority.issue_cert("127.0.0.1").configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url = f"{scheme}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()

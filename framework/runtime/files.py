"""Serves the supervisor and the job's staged files to agents, under an unguessable path."""

import contextlib
import hmac
import io
import os
import socket
import socketserver
import threading
import zipfile
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib import resources
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote, unquote, urlsplit

from framework.model.errors import BadInput
from framework.model.job import Fetch
from framework.runtime.staging import Staging
from framework.supervisor.protocol import (
    BOOTSTRAP,
    SCHEMES,
    STAGED_PREFIX,
    SUPERVISOR_FILE,
    Download,
    is_file_name,
    shown,
)

__all__ = ["BOOTSTRAP", "SUPERVISOR_FILE", "FileServer", "build_supervisor"]

# More agents than this wait their turn, so that the scheduler never runs out of descriptors.
MAX_TRANSFERS = 256


def build_supervisor() -> bytes:
    """The supervisor as one zipapp. The same source always gives the same bytes."""
    modules = {
        f"supervisor/{module.name}": module.read_bytes()
        for module in resources.files("framework.supervisor").iterdir()
        if module.name.endswith(".py")
    }
    modules["__main__.py"] = b"from supervisor.main import main\n\nmain()\n"
    zipapp = io.BytesIO()
    # Not compressed: a minimal Python may lack zlib.
    with zipfile.ZipFile(zipapp, "w") as archive:
        for name, source in sorted(modules.items()):
            archive.writestr(zipfile.ZipInfo(name), source)
    return zipapp.getvalue()


class FileServer:
    """Takes its port at once, and answers from `start` until `close`."""

    def __init__(self, directory: Path, bind: str, port: int, token: str) -> None:
        self._token = token
        self._root = f"{STAGED_PREFIX}{quote(token, safe='')}/"
        self._supervisor = build_supervisor()
        self._staging = Staging(directory, token)
        try:
            self._server = _Server(bind, port, self._open)
        except (OSError, OverflowError) as error:
            raise BadInput(f"cannot serve files to agents on {bind}:{port}: {error}") from None
        self._thread = threading.Thread(
            target=self._server.serve_forever, args=(0.1,), name="files", daemon=True
        )
        self.port: int = self._server.server_address[1]
        self.supervisor_path = self._root + SUPERVISOR_FILE

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._server.hang_up()
        if self._thread.is_alive():
            self._server.shutdown()
        self._server.server_close()

    def stage(self, fetch: Fetch) -> dict[str, Any]:
        """The entry for a task's `fetch` list. A staged file's `url` is a path on this server."""
        if not fetch.source.startswith("/"):
            return _remote(fetch)._asdict()
        name = _checked(Path(fetch.source).name, fetch.source)
        staged = self._staging.add(fetch)
        url = f"{self._root}{staged.sha256}/{quote(name, safe='')}"
        return Download(url, name, staged.sha256, staged.executable, staged.folder)._asdict()

    def _open(self, path: str) -> BinaryIO | None:
        if not path.startswith(STAGED_PREFIX):
            return None
        token, *rest = map(unquote, path.removeprefix(STAGED_PREFIX).split("/"))
        if not hmac.compare_digest(token.encode(), self._token.encode()):
            return None
        if rest == [SUPERVISOR_FILE]:
            return io.BytesIO(self._supervisor)
        copy = self._staging.find(*rest) if len(rest) == 2 else None
        return copy.open("rb") if copy and copy.exists() else None


def _remote(fetch: Fetch) -> Download:
    try:
        url = urlsplit(fetch.source)
    except ValueError:
        raise BadInput("cannot fetch a URL whose host is malformed") from None
    if url.scheme not in SCHEMES:
        raise BadInput(
            f"cannot fetch {shown(fetch.source)}: give a local path or a URL with"
            f" {', '.join(SCHEMES)}; fetch anything else with --init"
        )
    name = _checked(unquote(url.path.rpartition("/")[2]), shown(fetch.source))
    return Download(fetch.source, name, fetch.sha256.lower() if fetch.sha256 else None)


def _checked(name: str, source: str) -> str:
    if not is_file_name(name):
        raise BadInput(f"cannot fetch {source}: a file in the sandbox cannot be named {name!r}")
    if name != name.encode(errors="replace").decode():
        raise BadInput(f"cannot fetch {source!r}: its name is not UTF-8")
    return name


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True  # A restarted scheduler must get its port back.
    daemon_threads = True
    request_queue_size = 4096

    def __init__(self, bind: str, port: int, open_file: Callable[[str], BinaryIO | None]) -> None:
        self.address_family = socket.AF_INET6 if ":" in bind else socket.AF_INET
        self.open_file = open_file
        self._connections: set[socket.socket] = set()
        self._changed = threading.Condition()
        self._closing = False
        super().__init__((bind.strip("[]"), port), _Handler)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: len(self._connections) < MAX_TRANSFERS)
            self._connections.add(request)
            return not self._closing

    def close_request(self, request: Any) -> None:
        with self._changed:
            self._connections.discard(request)
            request.close()
            self._changed.notify()

    def hang_up(self) -> None:
        with self._changed:
            self._closing = True
            for connection in self._connections:
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 30

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # An agent that hangs up will ask again.
            super().handle()

    def do_GET(self) -> None:
        file = self.server.open_file(self.path)
        if file is None:
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        with file:
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", "application/octet-stream")
            self.send_header("Content-Length", str(file.seek(0, os.SEEK_END)))
            self.end_headers()
            file.seek(0)
            if self.command == "GET":
                self.connection.sendfile(file)

    do_HEAD = do_GET  # Mesos's fetcher cache asks for the size first.

    def log_message(self, format: str, *args: Any) -> None:
        """Says nothing, because every path holds the token."""

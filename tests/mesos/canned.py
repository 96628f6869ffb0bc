"""Small states written out by hand, and a server that gives set answers."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANGS = object()


def scalar(name, value, **fields):
    return {"name": name, "type": "SCALAR", "scalar": {"value": value}, **fields}


def slave(number=1, **fields):
    return {
        "id": f"a{number}",
        "hostname": f"node{number}",
        "pid": f"slave(1)@127.0.0.1:{number}",
        "resources": {"cpus": 4, "mem": 4096, "gpus": 0, "ports": "[31000-31009]"},
        **fields,
    }


def v0_task(task_id="t1", state="TASK_RUNNING", agent="a1", **fields):
    resources = {"cpus": 1, "mem": 512}
    return {"id": task_id, "slave_id": agent, "state": state, "resources": resources, **fields}


def v0_state(slaves=None, frameworks=(), **fields):
    slaves = [slave()] if slaves is None else slaves
    return {"version": "1.11.0", "flags": {}, "slaves": slaves, "frameworks": frameworks, **fields}


def v1_offer(number=1, agent="a1", **fields):
    return {
        "id": {"value": f"o{number}"},
        "agent_id": {"value": agent},
        "hostname": f"host-{agent}",
        "resources": [scalar("cpus", 2), scalar("mem", 1024)],
        **fields,
    }


class Canned(ThreadingHTTPServer):
    """`answers` maps a path or a call's type to JSON, or to (status, body[, headers]).

    A list of such tuples is used up one by one, the last for ever. Anything else gets 404.
    `HANGS` is not answered until the server closes.
    """

    daemon_threads = True

    def __init__(self, answers):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answers, self.asked, self.authorizations = answers, [], []
        self.closing = threading.Event()
        self.address = f"127.0.0.1:{self.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer(self.path.partition("?")[0])

    def do_POST(self):
        self._answer(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["type"])

    def _answer(self, what):
        self.server.asked.append(what)
        self.server.authorizations.append(self.headers["Authorization"])
        answer = self.server.answers.get(what, (404, b""))
        if answer is HANGS:
            self.server.closing.wait()
            return
        if isinstance(answer, list):
            answer = answer.pop(0) if len(answer) > 1 else answer[0]
        status, body, *headers = answer if isinstance(answer, tuple) else (200, answer)
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **dict(*headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass

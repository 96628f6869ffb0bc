"""Which of the master's paths is served by what."""

from collections.abc import Callable
from urllib.parse import parse_qsl

from framework.local import metrics, views
from framework.local.master import Master
from framework.local.operator_api import serve_operator, tear_down
from framework.local.pool import Json
from framework.local.records import State
from framework.local.server import LOOPBACK, Handler, Refusal, Request, Response

PAGES: dict[str, Callable[[State], Json]] = {
    "/flags": lambda state: {"flags": views.flags(state)},
    "/frameworks": views.frameworks,
    "/health": lambda _: {},
    "/maintenance/schedule": lambda _: {},
    "/maintenance/status": lambda _: {},
    "/metrics/snapshot": metrics.snapshot,
    "/quota": views.quota,
    "/roles": views.roles,
    "/slaves": views.slaves,
    "/state": views.master_state,
    "/version": lambda _: views.BUILD,
}


def serve_master(master: Master, scheduler_api: Handler, request: Request) -> Response:
    path = request.path.removeprefix("/master")
    if path == "/api/v1/scheduler":
        return scheduler_api(request)
    if path == "/api/v1":
        return serve_operator(master, request)
    if path == "/teardown":
        request.require_post()
        form = dict(parse_qsl(request.body.decode(errors="replace")))
        if "frameworkId" not in form:
            raise Refusal(400, "Missing 'frameworkId' query parameter in the request body")
        tear_down(master, form["frameworkId"])
        return Response()
    if path == "/redirect":
        return Response(307, headers={"Location": f"//{LOOPBACK}:{master.state.port}"})
    if path not in PAGES:
        raise Refusal(404)
    if request.method != "GET":
        raise Refusal(405, f"Local mode only reads {path}")
    return Response(200, PAGES[path](master.state))

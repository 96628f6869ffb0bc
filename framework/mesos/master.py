"""A client of the leading master's endpoints and operator API."""

import ssl
from typing import Any, Self

import httpx
import msgspec
import tenacity

from framework.mesos.masters import (
    Unreachable,
    http_client,
    master_urls,
    redirect_target,
    without_password,
)
from framework.mesos.state.decoding import MAX_BYTES, MISSHAPEN, decode
from framework.mesos.state.scrub import scrub
from framework.mesos.state.v1 import Reader
from framework.mesos.state.v1_messages import Executors, Frameworks, State
from framework.model.access import Access
from framework.model.cluster import Executor, Framework
from framework.model.errors import BadInput, OfferwiseError

_MOST_REDIRECTS = 4
_PASSING = frozenset({502, 503, 504})  # A master says 503 during an election and while it recovers.


class Refused(OfferwiseError):
    """The master answered, but not with what was asked for."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Denied(Refused, BadInput):
    """401 or 403."""


class Silent(Unreachable):
    """The master took the request, and did not answer in time."""


class Master:
    """Follows the leader, and tries again for `patience` seconds. Threads may share it."""

    def __init__(self, access: Access, *, timeout: float = 30, patience: float = 2) -> None:
        self._access = access
        self._timeout, self._patience = timeout, patience
        self._client = http_client(access, operator=True)
        self.url: str | None = None  # Of the master that last answered.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._client.close()

    def get(self, path: str) -> Any:
        return self._decoded(self.fetch(path), path, Any)

    def call(self, call_type: str, **body: Any) -> Any:
        """The response's inner message: `call("GET_TASKS")["tasks"]`. `body` is the call's own."""
        return self._call(call_type, body, dict[str, Any])

    def frameworks(self) -> tuple[Framework, ...]:
        """Live ones, then completed ones, without their tasks and executors."""
        listed = self._call("GET_FRAMEWORKS", {}, Frameworks)
        return Reader().frameworks(State(get_frameworks=listed))

    def executors(self, framework_id: str) -> list[Executor]:
        """A framework's custom executors, with or without a task."""
        return Reader().executors(self._call("GET_EXECUTORS", {}, Executors)).get(framework_id, [])

    def teardown(self, framework_id: str) -> None:
        """Removes a framework and kills its tasks. Nothing else here changes the cluster."""
        self.call("TEARDOWN", framework_id={"value": framework_id})

    def fetch(
        self, what: str, body: Any = None, *, timeout: float | None = None, once: bool = False
    ) -> bytes:
        """`what` is a path or a call's type. With `once`, a busy master is not asked again."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Unreachable),
            stop=tenacity.stop_before_delay(0 if once else self._patience),
            wait=tenacity.wait_exponential(multiplier=0.1, max=1),
            reraise=True,
        )
        return retrying(self._ask_any, what, body, timeout or self._timeout, once)

    def _call(self, call_type: str, body: dict[str, Any], shape: Any) -> Any:
        content = self.fetch(call_type, body) or b"{}"
        response = self._decoded(content, call_type, dict[str, msgspec.Raw])
        return self._decoded(response.get(call_type.lower(), b"{}"), call_type, shape)

    def _decoded(self, content: bytes, what: str, shape: Any) -> Any:
        try:
            return decode(content, shape)
        except (msgspec.DecodeError, *MISSHAPEN):
            raise BadInput(
                f"{self.url} is not a Mesos master: {what} gave something else."
            ) from None

    def _ask_any(self, what: str, body: Any, timeout: float, once: bool) -> bytes:
        if self.url is not None:
            try:
                return self._ask_leader(self.url, what, body, timeout)
            except Unreachable:
                if not once:
                    self.url = None  # The next attempt looks for the leader afresh.
                raise
        failures = []
        for url in master_urls(self._access):
            try:
                return self._ask_leader(url, what, body, timeout)
            except Unreachable as error:
                failures.append(error)
        if len(failures) == 1:
            raise failures[0]
        address = without_password(self._access.master)
        raise Unreachable("\n  ".join([f"No master at {address} answers.", *map(str, failures)]))

    def _ask_leader(self, url: str, what: str, body: Any, timeout: float) -> bytes:
        for _ in range(_MOST_REDIRECTS):
            response, content = self._ask(url, what, body, timeout)
            if response.status_code == httpx.codes.TEMPORARY_REDIRECT:
                url = redirect_target(url, response.headers.get("Location", ""))
                continue
            words = f"{response.status_code} {response.reason_phrase}"
            if not response.is_success:
                words += self._quoted(content)
            if response.status_code in _PASSING:
                raise Unreachable(f"The master at {url} is not ready: {words}.")
            self.url = url
            if response.is_success:
                return content
            raise self._refusal(f"{url} answered {what} with {words}.", response.status_code)
        raise Unreachable(f"The masters around {url} do not agree on a leader.")

    def _ask(self, url: str, what: str, body: Any, timeout: float) -> tuple[httpx.Response, bytes]:
        if what.startswith("/"):
            method, path, message = "GET", what, None
        else:
            method, path = "POST", "/api/v1"
            message = {"type": what, **({what.lower(): body} if body else {})}
        try:
            with self._client.stream(
                method,
                url + path,
                json=message,
                headers={"Accept": "application/json"},
                timeout=httpx.Timeout(timeout, connect=min(timeout, 3)),
            ) as response:
                return response, read_body(response)
        except httpx.RequestError as error:
            raise _failure(url, error, timeout) from None

    def _quoted(self, content: bytes) -> str:
        text = " ".join(content[:2000].decode(errors="replace").split())
        if not text or text.startswith("<"):
            return ""
        for credentials in filter(
            None, (self._access.credentials, self._access.operator_credentials)
        ):
            for secret in filter(None, (credentials.secret, credentials.token)):
                text = text.replace(secret, "***")
        return f": {scrub(text)[:300].rstrip('.')}"

    def _refusal(self, message: str, status: int) -> Refused:
        if status == httpx.codes.UNAUTHORIZED:
            sent = "Authorization" in self._client.headers
            advice = (
                "It rejects the credentials."
                if sent
                else "It wants a principal and secret, or a token."
            )
            return Denied(f"{message} {advice}", status)
        if status == httpx.codes.FORBIDDEN:
            return Denied(f"{message} Its ACLs do not allow this principal that.", status)
        return Refused(message, status)


def read_body(response: httpx.Response) -> bytes:
    chunks, size = [], 0
    for chunk in response.iter_bytes():
        chunks.append(chunk)
        if (size := size + len(chunk)) > MAX_BYTES:
            raise BadInput(f"{response.url} is larger than the limit of {MAX_BYTES >> 30} GiB.")
    return b"".join(chunks)


def _failure(url: str, error: httpx.RequestError, timeout: float) -> BadInput:
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, OSError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        return BadInput(
            f"The certificate of {url} is not trusted: {cause.verify_message.rstrip('.')}. "
            "Name its authority with --ca-file, and use a host name that it covers."
        )
    if isinstance(error, httpx.ConnectTimeout):
        why = "no connection"
    elif isinstance(error, httpx.TimeoutException):
        return Silent(f"Cannot reach the master at {url}: no answer in {timeout:g} s.")
    elif isinstance(cause, ssl.SSLError):
        why = f"TLS failed ({cause.reason}). Does it speak plain http?"
    else:
        why = (cause.strerror if cause else None) or str(error)
    return Unreachable(
        f"Cannot reach the master at {url}: {why.rstrip('.')}{'' if why.endswith('?') else '.'}"
    )

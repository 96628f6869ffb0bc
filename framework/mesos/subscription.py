"""One subscription to the leading master: finding it, its stream of events, and calls on it."""

import socket
import ssl
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import httpx
import msgspec

from framework.mesos.masters import redirect_target
from framework.model.errors import OfferwiseError

Message = dict[str, Any]

TIMEOUT = httpx.Timeout(10, connect=3)
MISSED_HEARTBEATS = 3
_PATH = "/api/v1/scheduler"
_MOST_REDIRECTS = 3
_JSON = {
    "Content-Type": "application/json",
    "Accept": "application/json",
    "Accept-Encoding": "identity",
}


class Passing(Exception):
    """A fault that may pass, so the driver tries again."""


class Silent(Passing):
    """Nothing answered at all."""


class Unanswered(Silent):
    """The request went out, and the master may yet act on it."""


class Refused(OfferwiseError):
    """The master said no, and will again."""


def post_to_leader(client: httpx.Client, url: str, path: str, body: Message) -> httpx.Response:
    """Follows redirects. The reply's body is unread. Raises Passing if asking again may help."""
    for _ in range(_MOST_REDIRECTS + 1):
        request = client.build_request(
            "POST", url + path, content=msgspec.json.encode(body), headers=_JSON, timeout=TIMEOUT
        )
        try:
            reply = client.send(request, stream=True)
            if reply.status_code != 200:
                reply.read()
        except httpx.TransportError as error:
            raise _transport_fault(url, error) from None
        if reply.status_code == 504:  # A proxy has given up waiting.
            raise Unanswered(said(reply))
        if reply.status_code >= 500 or reply.status_code in (408, 429):
            raise Passing(said(reply))
        if reply.status_code != 307:
            return reply
        url = redirect_target(url, reply.headers.get("Location", ""))
    raise Passing(f"{url} redirects in a circle: the masters have not agreed on a leader")


def said(reply: httpx.Response) -> str:
    words = " ".join(reply.text.split())[:500].rstrip(".")
    status = f"{reply.status_code} {reply.reason_phrase}"
    more = "" if words in ("", status) else f": {words}"
    return f"{reply.url.netloc.decode()} answered {status}{more}"


def _advice(reply: httpx.Response) -> str:
    if reply.status_code != 401:
        return ""
    if "Authorization" in reply.request.headers:
        return ". It rejects the credentials."
    return ". It wants --principal and --secret-file, or --token-file."


def _transport_fault(url: str, error: httpx.TransportError) -> Exception:
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        return Refused(
            f"The certificate of {url} is not trusted: {cause.verify_message.rstrip('.')}. "
            "Name its authority with --ca-file, and use a host name that it covers."
        )
    kind = Unanswered if isinstance(error, httpx.ReadTimeout | httpx.WriteTimeout) else Silent
    return kind(f"{url} does not answer: {_words(error)}")


def _words(error: httpx.HTTPError) -> str:
    return str(error).rstrip(".") or type(error).__name__


class Subscription:
    def __init__(self, client: httpx.Client, url: str, call: Message) -> None:
        self._client = client
        self._reply = reply = post_to_leader(client, url, _PATH, call)
        if reply.status_code == 404:  # A master that is starting has no routes yet.
            raise Silent(said(reply))
        if reply.status_code == 400 and "agent::Call" in reply.text:
            raise Silent(f"{url} is a Mesos agent, not a master")
        if reply.status_code != 200:
            raise Refused(f"The master refuses the job: {said(reply)}{_advice(reply)}")
        if "Mesos-Stream-Id" not in reply.headers:
            reply.close()
            raise Silent(f"{url} answers, but not as a Mesos master")
        self.url = str(reply.url).removesuffix(_PATH)
        self.address = reply.url.netloc.decode()
        self.stream_id = reply.headers["Mesos-Stream-Id"]
        self.heartbeat_interval = 15.0
        self.cut_because: str | None = None
        self._heard_at = time.monotonic()

    def records(self) -> Iterator[bytes]:
        """Each event's JSON. Raises Passing when the stream ends, as it always does."""
        # From here on, `check_pulse` decides how long a silence may last.
        self._reply.request.extensions["timeout"]["read"] = None
        try:
            yield from split_records(self._chunks())
        except (httpx.HTTPError, ValueError) as error:
            raise Passing(self.cut_because or f"the connection to {self.address} broke") from error
        raise Passing(self.cut_because or f"{self.address} closed the connection")

    def close(self) -> None:
        self.cut_because = self.cut_because or "it has ended"
        self._reply.close()

    def _chunks(self) -> Iterator[bytes]:
        for chunk in self._reply.iter_raw():
            self._heard_at = time.monotonic()
            yield chunk

    def check_pulse(self) -> None:
        if time.monotonic() - self._heard_at > MISSED_HEARTBEATS * self.heartbeat_interval:
            self.cut(f"{self.address} missed {MISSED_HEARTBEATS} heartbeats")

    def cut(self, because: str) -> None:
        """Ends `records`, from any thread."""
        if self.cut_because:
            return  # By now its connection may be serving another.
        self.cut_because = because
        with suppress(OSError):
            connection = self._reply.extensions["network_stream"].get_extra_info("socket")
            # The plain method, since a TLS socket's own would unwrap it under its reader.
            socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def call(self, body: Message) -> bool:
        """Whether the master took it. If not, the stream is cut, so it takes its offers back.

        A function in the body stands for what it returns.
        """
        content = msgspec.json.encode(body, enc_hook=lambda build: build())
        headers = {**_JSON, "Mesos-Stream-Id": self.stream_id}
        try:
            reply = self._client.post(
                self._reply.url, content=content, headers=headers, timeout=TIMEOUT
            )
        except httpx.HTTPError as error:
            self.cut(f"{body['type']} failed: {_words(error)}")
            return False
        malformed = reply.status_code == 400 and reply.text.startswith("Failed to")
        if malformed or reply.status_code == 401:
            raise Refused(f"The master refuses {body['type']}: {said(reply)}{_advice(reply)}")
        if not reply.is_success:
            self.cut(f"{body['type']} failed: {said(reply)}")
        return reply.is_success


def split_records(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """RecordIO: a length, a newline, and that many bytes. Linear in the size of a record."""
    buffer = bytearray()
    for chunk in chunks:
        buffer += chunk
        while (newline := buffer.find(b"\n", 0, 21)) >= 0:
            if not buffer[:newline].isdigit():
                raise ValueError("not RecordIO")
            end = newline + 1 + int(buffer[:newline])
            if len(buffer) < end:
                break
            yield bytes(buffer[newline + 1 : end])
            del buffer[:end]
        if newline < 0 and len(buffer) > 20:
            raise ValueError("not RecordIO")

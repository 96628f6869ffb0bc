"""pymesos's scheduler driver, made safe: its call builders and event dispatch, our transport.

Nothing here tears a framework down but `teardown`. Calls never block: they queue for the
subscription that they were made under, and are dropped with it. A driver ends with its framework.
"""

import queue
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import httpx
import msgspec
import tenacity

from framework.collector import collector_paused
from framework.mesos.masters import Unreachable, http_client, master_urls, without_password
from framework.mesos.offer_event import offers_in
from framework.mesos.pymesos import MesosSchedulerDriver
from framework.mesos.subscription import (
    Message,
    Passing,
    Refused,
    Silent,
    Subscription,
    Unanswered,
    post_to_leader,
)
from framework.model.access import Access

# Short, since every second without a subscription is one in which no executor is replaced.
RETRY_WAIT = tenacity.wait_random_exponential(multiplier=0.1, min=0.05, max=1.5)
STEADY_AFTER = 5.0  # A subscription that lasted this long resets the back-off.
FIRST_ANSWER_WITHIN = 3.0
# A master that wakes may still act on a SUBSCRIBE that we gave up on, and oust us in its favour.
ABANDONED_CALLS_LIVE = 60.0
PULSE_CHECK = 0.5

# Given the master's frameworks (None if it will not list them), the id to subscribe with, if any.
Recall = Callable[[list[Message] | None], str | None]


class SafeDriver(MesosSchedulerDriver):  # type: ignore[misc]
    """Besides pymesos's callbacks, `sched` gets `trouble(why)`, `removed()` and `fatal(error)`."""

    framework_id: str | None  # A property of pymesos's, kept in the FrameworkInfo.

    def __init__(
        self, sched: Any, framework: Message, access: Access, recall: Recall | None = None
    ) -> None:
        super().__init__(
            sched, dict(framework), access.master, implicit_acknowledgements=False, failover=True
        )
        self._access, self._recall = access, recall
        self._client = http_client(access, operator=False)
        self._stream: Subscription | None = None
        self._subscription: Subscription | None = None  # The same, from SUBSCRIBED on.
        self._leader: str | None = None
        self._outbox: queue.SimpleQueue[tuple[Subscription, Message] | None] = queue.SimpleQueue()
        self._stopped = threading.Event()
        self._leaving = False
        self._give_up_at: float | None = None
        self._abandoned_until = 0.0
        self._threads = [
            threading.Thread(target=self._guarded, args=(work,), name=work.__name__, daemon=True)
            for work in (self._listen, self._speak)
        ]

    @property
    def framework(self) -> Message:
        return dict(self._framework)

    @property
    def connected(self) -> bool:
        return self._subscription is not None and not self._stopped.is_set()

    @property
    def call_is_open(self) -> bool:
        """Whether the master may yet act on a SUBSCRIBE that it did not answer."""
        return time.monotonic() < self._abandoned_until

    def start(self, *, patient: bool = False) -> None:
        """A new job with a mistyped address fails. A `patient` one waits for its master."""
        if self.framework_id is None and not patient:
            self._give_up_at = time.monotonic() + FIRST_ANSWER_WITHIN
        for thread in self._threads:
            thread.start()

    def stop(self, failover: bool = True) -> None:
        """Leaves every task running, whatever `failover` says."""
        self._stopped.set()
        self._outbox.put(None)
        self.resubscribe()

    def join(self) -> None:
        for thread in self._threads:
            if thread.is_alive():
                thread.join(timeout=1)  # One that waits on a dead master is a daemon.
        self._client.close()

    def resubscribe(self) -> None:
        if stream := self._stream:
            stream.cut("subscribing again, to clear anything that was lost")

    def call(self, kind: str, body: Message | None = None) -> None:
        """For the calls, and the fields, that pymesos has no builder for."""
        message = {"type": kind, "framework_id": {"value": self.framework_id}}
        self._send(message | ({kind.lower(): body} if body else {}))

    def teardown(self) -> None:
        self._leaving = True
        self.call("TEARDOWN")

    def _send(self, body: Message) -> None:
        if subscription := self._subscription:
            self._outbox.put((subscription, body))

    def _guarded(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            if not self._stopped.is_set():
                self.stop()
                self.sched.fatal(error)

    def _speak(self) -> None:
        while not self._stopped.is_set():
            if stream := self._stream:
                stream.check_pulse()
            try:
                queued = self._outbox.get(timeout=PULSE_CHECK)
            except queue.Empty:
                continue
            if queued and not queued[0].cut_because:
                subscription, body = queued
                if subscription.call(body) and body["type"] == "TEARDOWN":
                    self._gone()

    def _gone(self) -> None:
        self.stop()
        self.sched.removed()

    def _listen(self) -> None:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Passing),
            wait=RETRY_WAIT,
            sleep=self._rest,
        )
        while not self._stopped.is_set():
            retrying(self._attend)

    def _rest(self, seconds: float) -> None:
        self._stopped.wait(seconds)

    def _attend(self) -> None:
        """One subscription, to its end."""
        if self._stopped.is_set():
            return
        began = None
        try:
            stream = self._subscribe()
            began = time.monotonic()
            self._dispatch(stream)
        except Passing as fault:
            if not (self._stopped.is_set() or self._leaving or self._give_up_at):
                self.sched.trouble(str(fault))
            if began is None or time.monotonic() - began < STEADY_AFTER:
                raise

    def _dispatch(self, stream: Subscription) -> None:
        self._stream = stream
        try:
            for record in stream.records():
                if self._stopped.is_set():
                    return
                # Mesos passes on a task's message as it is, even if that is not UTF-8.
                self._on_record(record.decode(errors="replace"))
        finally:
            self._stream = self._subscription = None
            stream.close()
            self.on_close()

    @collector_paused()
    def _on_record(self, text: str) -> None:
        offers = offers_in(text)
        if offers is None:
            self.on_event(msgspec.json.decode(text))
        elif offers:
            self.sched.resourceOffers(self, offers)

    def _subscribe(self) -> Subscription:
        faults: list[Exception] = []
        for url in self._candidates(faults):
            try:
                stream = self._subscribe_at(url)
            except (Passing, Unreachable) as fault:
                faults.append(fault)
            else:
                self._give_up_at, self._leader = None, stream.url
                return stream
        why = "; ".join(dict.fromkeys(map(str, faults)))
        if not all(isinstance(fault, Silent | Unreachable) for fault in faults):
            self._give_up_at = None
        elif self._give_up_at is not None and time.monotonic() > self._give_up_at:
            raise Unreachable(
                f"Cannot reach --master {without_password(self._access.master)}: {why}"
            )
        raise Passing(why)

    def _candidates(self, faults: list[Exception]) -> Iterator[str]:
        """The last leader gets one try, since whoever told us of it may be down."""
        last, self._leader = self._leader, None
        if last:
            yield last
        try:
            yield from (url for url in master_urls(self._access) if url != last)
        except Unreachable as fault:
            faults.append(fault)

    def _subscribe_at(self, url: str) -> Subscription:
        recalling = self.framework_id is None and self._recall
        if recalling and (known := recalling(self._frameworks_at(url))):
            self.framework_id = known
        if self._stopped.is_set():
            raise Passing("stopped")  # A framework made now would belong to nobody.
        call = {"type": "SUBSCRIBE", "subscribe": {"framework_info": self.framework}}
        if self.framework_id is not None:
            call["framework_id"] = {"value": self.framework_id}
        try:
            return Subscription(self._client, url, call)
        except Unanswered:
            self._abandoned_until = time.monotonic() + ABANDONED_CALLS_LIVE
            raise

    def _frameworks_at(self, url: str) -> list[Message] | None:
        with http_client(self._access, operator=True) as client:
            reply = post_to_leader(client, url, "/api/v1", {"type": "GET_FRAMEWORKS"})
            try:
                text = reply.read().decode(errors="replace")
                listed = msgspec.json.decode(text)["get_frameworks"].get("frameworks", [])
                return [framework["framework_info"] for framework in listed]
            except httpx.HTTPError as error:
                raise Silent(f"{url} stopped answering: {error}") from None
            except (msgspec.DecodeError, KeyError, TypeError):
                return None

    def on_subscribed(self, info: Message) -> None:
        if stream := self._stream:
            stream.heartbeat_interval = info.get("heartbeat_interval_seconds", 15)
            self.framework_id = info["framework_id"]["value"]
            self._subscription = stream
            self.sched.registered(self, info["framework_id"], {"address": stream.address})

    def on_failure(self, failure: Message) -> None:
        super().on_failure({"status": None, "agent_id": {}, **failure})

    def on_error(self, event: Message) -> None:
        words = event["message"]
        if words == "Framework has been removed":
            self._gone()
        elif words.startswith("Authorization failure"):  # Its authorizer is down: not a refusal.
            raise Passing(words)
        elif words != "Framework failed over":
            raise Refused(f"The master refuses the job: {words}")
        elif self.call_is_open:
            raise Passing("the master has only now acted on an earlier try")
        else:
            raise Refused(f"Another scheduler has taken the job over. The master says: {words}.")

"""pymesos's scheduler driver, made safe: its call builders and event dispatch, our transport.

Nothing here tears a framework down but `teardown`. Calls never block: they queue for the
subscription that they were made under, and are dropped with it.
"""

import queue
import threading
import time
from collections.abc import Callable
from typing import Any

import httpx
import msgspec
import tenacity

from framework.mesos.masters import Unreachable, http_client, master_urls, without_password
from framework.mesos.pymesos import MesosSchedulerDriver
from framework.mesos.state.decoding import collector_paused
from framework.mesos.subscription import Message, Passing, Silent, Subscription, post_to_leader
from framework.model.access import Access
from framework.model.errors import OfferwiseError

# Short, since every second without a subscription is one in which no executor is replaced.
RETRY_WAIT = tenacity.wait_random_exponential(multiplier=0.1, min=0.05, max=1.5)
STEADY_AFTER = 5.0  # A subscription that lasted this long resets the back-off.
FIRST_ANSWER_WITHIN = 3.0

# Given the master's frameworks (None if it will not list them), the id to subscribe with, if any.
Recall = Callable[[list[Message] | None], str | None]


class SafeDriver(MesosSchedulerDriver):  # type: ignore[misc]
    """Besides pymesos's callbacks, `sched` gets `trouble(why)`, `removed()` and `fatal(error)`."""

    framework_id: str | None  # A property of pymesos's, kept in the FrameworkInfo.

    def __init__(
        self, sched: Any, framework: Message, access: Access, recall: Recall | None = None
    ) -> None:
        super().__init__(
            sched, framework, access.master, implicit_acknowledgements=False, failover=True
        )
        self._access, self._recall = access, recall
        self._client = http_client(access, operator=False)
        self._subscription: Subscription | None = None
        self._outbox: queue.SimpleQueue[tuple[Subscription, Message] | None] = queue.SimpleQueue()
        self._stopped = threading.Event()
        self._leaving = False
        # A new job with a mistyped address fails. One that has executors waits for its master.
        self._give_up_at: float | None = None
        self._threads = [
            threading.Thread(target=self._guarded, args=(work,), name=work.__name__, daemon=True)
            for work in (self._listen, self._speak)
        ]

    @property
    def framework(self) -> Message:
        return dict(self._framework)

    @property
    def connected(self) -> bool:
        return self._subscription is not None

    def start(self) -> None:
        if self.framework_id is None:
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
        if subscription := self._subscription:
            subscription.cut("subscribing again, to clear anything that was lost")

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
            try:
                queued = self._outbox.get(timeout=1)
            except queue.Empty:
                queued = None
            if queued and queued[0] is self._subscription and not queued[0].cut_because:
                subscription, body = queued
                if subscription.call(body) and body["type"] == "TEARDOWN":
                    self._gone()
            elif current := self._subscription:
                current.check_pulse()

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
            subscription = self._subscribe()
            began = time.monotonic()
            self._dispatch(subscription)
        except Passing as fault:
            if not (self._stopped.is_set() or self._leaving or self._give_up_at):
                self.sched.trouble(str(fault))
            if began is None or time.monotonic() - began < STEADY_AFTER:
                raise

    def _dispatch(self, subscription: Subscription) -> None:
        self._pending = subscription
        try:
            for record in subscription.records():
                if self._stopped.is_set():
                    return
                with collector_paused():
                    self.on_event(msgspec.json.decode(record))
        finally:
            self._subscription = None
            self.on_close()

    def _subscribe(self) -> Subscription:
        faults: list[Exception] = []
        try:
            urls = master_urls(self._access)
        except Unreachable as fault:
            urls, faults = [], [fault]
        for url in urls:
            try:
                subscription = self._subscribe_at(url)
            except (Passing, Unreachable) as fault:
                faults.append(fault)
            else:
                self._give_up_at = None
                return subscription
        why = "; ".join(map(str, faults))
        if not all(isinstance(fault, Silent | Unreachable) for fault in faults):
            self._give_up_at = None
        elif self._give_up_at is not None and time.monotonic() > self._give_up_at:
            raise Unreachable(
                f"Cannot reach --master {without_password(self._access.master)}: {why}"
            )
        raise Passing(why)

    def _subscribe_at(self, url: str) -> Subscription:
        recalling = self.framework_id is None and self._recall
        if recalling and (known := recalling(self._frameworks_at(url))):
            self.framework_id = known
        call = {"type": "SUBSCRIBE", "subscribe": {"framework_info": self.framework}}
        if self.framework_id is not None:
            call["framework_id"] = {"value": self.framework_id}
        return Subscription(self._client, url, call)

    def _frameworks_at(self, url: str) -> list[Message] | None:
        with http_client(self._access, operator=True) as client:
            reply = post_to_leader(client, url, "/api/v1", {"type": "GET_FRAMEWORKS"})
            try:
                listing = msgspec.json.decode(reply.read())["get_frameworks"]
            except httpx.HTTPError as error:
                raise Silent(f"{url} stopped answering: {error}") from None
            except (msgspec.DecodeError, KeyError, TypeError):
                return None
        return [framework["framework_info"] for framework in listing.get("frameworks", [])]

    def on_subscribed(self, info: Message) -> None:
        subscription = self._pending
        subscription.heartbeat_interval = info.get("heartbeat_interval_seconds", 15)
        self.framework_id = info["framework_id"]["value"]
        self._subscription = subscription
        self.sched.registered(self, info["framework_id"], {"address": subscription.address})

    def on_failure(self, failure: Message) -> None:
        super().on_failure({"status": None, "agent_id": {}, **failure})

    def on_error(self, event: Message) -> None:
        if "has been removed" not in event["message"]:
            raise OfferwiseError(f"The master ended the subscription: {event['message']}")
        if self._leaving:
            self._gone()
            return
        self._framework.pop("id", None)
        self.sched.removed()
        self._pending.cut("the master has removed the framework")

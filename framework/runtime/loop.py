"""The loop: events from any thread go to the scheduler; its intents to the journal and master."""

import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from msgspec import Struct

from framework.journal.writer import Writer
from framework.mesos.callbacks import Callbacks
from framework.mesos.calls import make_call
from framework.mesos.driver import SafeDriver
from framework.mesos.listing import list_executors
from framework.mesos.masters import without_password
from framework.mesos.registration import own_framework_id
from framework.mesos.state.decoding import collector_paused
from framework.mesos.subscription import Message
from framework.mesos.tasks import TaskBuilder
from framework.model import intents
from framework.model.access import Access
from framework.model.errors import OfferwiseError
from framework.model.events import Event
from framework.scheduler.core import Scheduler

# How long a stop waits for an absent master: with executors to end, and with none ever launched.
STOP_WITHOUT_MASTER = 20.0
STOP_BEFORE_SUBSCRIBING = 2.0


class Step(Struct, frozen=True):
    """What an observer is shown, on the loop's thread, once the step is journalled and sent."""

    now: float
    events: Sequence[Event]
    intents: Sequence[intents.Intent]
    seconds: float  # Spent deciding.
    scheduler: Scheduler  # To read during the call alone.


class _Detach:
    pass


class Loop:
    def __init__(
        self,
        scheduler: Scheduler,
        journal: Writer,
        access: Access,
        framework: Message,
        tasks: TaskBuilder,
        scrub: Callable[[str], str] = str,
    ) -> None:
        self.observers: list[Callable[[Step], None]] = []
        self.namesakes_unchecked = False
        self._scheduler, self._journal, self._tasks = scheduler, journal, tasks
        self._access = access
        self._inbox: queue.SimpleQueue[Event | Exception | Future[None] | _Detach]
        self._inbox = queue.SimpleQueue()
        callbacks = Callbacks(self._inbox.put, scrub)
        self._driver = SafeDriver(callbacks, framework, access, partial(self._recall, framework))
        self._listing = threading.Lock()
        self._stranded_since: float | None = None

    def submit(self, event: Event) -> Future[None]:
        """The future is done once the event's effects are journalled. Safe in a signal handler."""
        journalled = Future[None]()
        self._inbox.put(event)
        self._inbox.put(journalled)
        return journalled

    def detach(self) -> None:
        """Ends the loop and leaves the executors running."""
        self._inbox.put(_Detach())

    def run(self) -> None:
        """Until the job is over, or detached. An error leaves the executors as they are."""
        self._driver.start()
        try:
            while self._turn() and not self._scheduler.books.ledger.closed:
                self._mind_a_stranded_stop()
        finally:
            self._driver.stop()
            self._driver.join()

    def _turn(self) -> bool:
        received = self._receive()
        with collector_paused():
            self._step([item for item in received if isinstance(item, Event)])
        for item in received:
            if isinstance(item, Future):
                item.set_result(None)
            elif isinstance(item, Exception):
                raise item
        return not any(isinstance(item, _Detach) for item in received)

    def _receive(self) -> list[object]:
        received: list[object] = []
        with suppress(queue.Empty):
            # Bounded, in case the clock has been set back.
            wait = min(max(0, self._scheduler.wake_at - time.time()), 15)
            received.append(self._inbox.get(timeout=wait))
            while True:
                received.append(self._inbox.get_nowait())
        return received

    def _step(self, events: list[Event]) -> None:
        now, began = time.time(), time.perf_counter()
        decided = self._scheduler.step(now, events)
        seconds = time.perf_counter() - began
        for intent in decided:
            if isinstance(intent, intents.Save):
                self._journal.save(intent.ledger, intent.executors)
            elif isinstance(intent, intents.Call):
                make_call(self._driver, self._tasks, intent)
            elif isinstance(intent, intents.ListExecutors) and self._listing.acquire(
                blocking=False
            ):
                threading.Thread(target=self._list, args=(now,), daemon=True).start()
        # Last, so that no answer waits for the record of it.
        for intent in decided:
            if isinstance(intent, intents.RecordAnswers):
                self._journal.record(now, intent.answers, leftovers=intent.wanting)
        for observe in self.observers:
            observe(Step(now, events, decided, seconds, self._scheduler))

    def _list(self, asked_at: float) -> None:
        try:
            with suppress(OfferwiseError):  # The scheduler asks again.
                if framework_id := self._driver.framework_id:
                    self._inbox.put(list_executors(self._access, framework_id, asked_at))
        finally:
            self._listing.release()

    def _recall(self, framework: Message, listed: list[Message] | None) -> str | None:
        self.namesakes_unchecked = listed is None
        return own_framework_id(framework, listed or [], without_password(self._access.master))

    def _mind_a_stranded_stop(self) -> None:
        books = self._scheduler.books
        if books.subscribed or not books.stopping:
            self._stranded_since = None
            return
        self._stranded_since = self._stranded_since or time.monotonic()
        waited = time.monotonic() - self._stranded_since
        if books.ledger.framework_id is None and waited > STOP_BEFORE_SUBSCRIBING:
            books.note(closed=True)
            self._journal.save(books.ledger, [])
        elif waited > STOP_WITHOUT_MASTER:
            raise OfferwiseError(
                "The master does not answer, so executors may still be running. When it is back, "
                f"end them with `offerwise stop`, on the state folder {self._journal.path.parent}."
            )

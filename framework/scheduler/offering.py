"""Answering offers, and telling the master whether we want any."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from framework.model.executors import SUPERVISOR_CPUS, Executor
from framework.model.intents import (
    Accept,
    Decline,
    RecordAnswers,
    Resubscribe,
    Revive,
    Suppress,
    Task,
)
from framework.model.job import Job
from framework.model.placement import Answer, Launch, Reason, Share, Standing
from framework.model.resources import Offer, fixed
from framework.offers.placement import place
from framework.scheduler.books import Books

REVIVE_SPACING = 0.5
# A lost REVIVE or DECLINE cannot be seen, but for a long silence. Subscribing again undoes both.
FIRST_SILENCE = 600.0
LONGEST_SILENCE = 3600.0


class Offering:
    def __init__(self, books: Books) -> None:
        self._books = books
        self._suppressed: bool | None = None  # Unknown after a subscription.
        self._wants: set[str] | None = None
        self._moved_at = 0.0
        self._silence = FIRST_SILENCE
        self.revived_at = 0.0
        self.leftovers: dict[str, Answer] = {}  # By agent, since the last revive.

    def restart(self, *, is_new: bool) -> None:
        """A new framework gets offers unasked. An old one may have filters, or be suppressed."""
        self._suppressed = False if is_new else None
        if is_new:
            self._books.wants_revive, self.revived_at = False, self._books.now
            self._wants, self.leftovers = None, {}
        self._moved_at = self._books.now

    def answer(self, offers: Sequence[Offer], job: Job, standing: Standing) -> list[Executor]:
        """Replies to every offer. `job` is the part that takes any. Returns the new executors."""
        books, groups = self._books, job.groups
        placement = place(job, offers, standing)
        tasks = {id(launch): self._task(job, launch) for launch in placement.launches}
        declines: dict[float, list[str]] = defaultdict(list)
        for answer in placement.answers:
            offer_ids = [offer.id for offer in answer.offers]
            if answer.launches:
                own = [tasks[id(launch)] for launch in answer.launches]
                books.ask(Accept(offer_ids, own, answer.refuse_seconds))
            else:
                declines[answer.refuse_seconds] += offer_ids
        for seconds, offer_ids in declines.items():
            books.ask(Decline(offer_ids, seconds))
        answers = placement.answers if groups else self._not_looking(placement.answers)
        books.ask(RecordAnswers(answers, bool(placement.wanting)))

        if any(group.opportunistic for group in books.submitted.groups):
            self.leftovers |= {answer.offers[0].agent_id: answer for answer in placement.answers}
        launched = [task.executor for task in tasks.values() if not task.executor.resuming]
        if tasks:
            self._moved_at, self._silence = books.now, FIRST_SILENCE
            books.wants_revive |= any(
                each.operator == "GROUP_BY" for group in groups for each in group.constraints
            )
        return launched

    def settle(self, wants: set[str]) -> None:
        """`wants` names the groups and paused executors that would take an offer."""
        books = self._books
        books.wants_revive |= self._wants is not None and not wants <= self._wants
        self._wants = wants
        if not wants:
            self._moved_at, books.wants_revive = books.now, False
            if not self._suppressed:
                self._suppressed = True
                books.ask(Suppress())
        elif self._suppressed is not False or books.wants_revive:
            if books.now >= self.revived_at + REVIVE_SPACING:
                self._revive()
        elif books.now >= self._moved_at + self._silence:
            self._moved_at, self._silence = books.now, min(2 * self._silence, LONGEST_SILENCE)
            books.ask(Resubscribe())

    def _not_looking(self, answers: Sequence[Answer]) -> list[Answer]:
        code = "target_reached" if self._books.stopping else "backing_off"
        reasons = tuple(Reason(code, 1, 0, group.name) for group in self._books.job.groups)
        return [replace(answer, reasons=reasons) for answer in answers]

    def _revive(self) -> None:
        self._suppressed = self._books.wants_revive = False
        self.revived_at, self.leftovers = self._books.now, {}
        self._books.ask(Revive())

    def _task(self, job: Job, launch: Launch) -> Task:
        books = self._books
        if launch.resumes:
            paused = books.alive[launch.resumes]
            new_task = {"resumes": paused.resumes + 1, "confirmed": False, "changed_at": books.now}
            resuming = books.put(paused, resuming=True, **new_task)
            return Task(resuming, launch.shares)
        group, offer = job.group(launch.group), launch.offer
        kept, shares = _split(launch) if job.supervises(group) else ((), launch.shares)
        number, pausable = books.next_number(), bool(kept) and group.pausable is not False
        executor = Executor(
            id=f"{group.name}-{number}-{books.ledger.run_id}",
            number=number,
            group=group.name,
            agent_id=offer.agent_id,
            hostname=offer.hostname,
            address=offer.address,
            attributes=offer.attributes,
            cpus=launch.cpus,
            mem=launch.mem,
            gpus=launch.gpus,
            disk=launch.disk,
            ports=launch.ports,
            kept=kept,
            pausable=pausable,
            pause="asked" if pausable and group.name in books.ledger.paused else None,
            launched_at=books.now,
            changed_at=books.now,
        )
        return Task(books.put(executor), shares)


def _split(launch: Launch) -> tuple[tuple[Share, ...], tuple[Share, ...]]:
    """What the supervisor keeps through a pause, and the cpus that its task holds."""
    kept: list[Share] = []
    freed: list[Share] = []
    to_keep = fixed(min(SUPERVISOR_CPUS, launch.cpus / 2))
    for resource, amount in launch.shares:
        part = min(amount, to_keep) if resource.name == "cpus" else amount
        if resource.name == "cpus":
            to_keep = fixed(to_keep - part)
        if part:
            kept.append((resource, part))
        if part < amount:
            freed.append((resource, fixed(amount - part)))
    return tuple(kept), tuple(freed)

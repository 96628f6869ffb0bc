"""The smallest changes of settings that help, each proved by the real placement."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from framework.diagnosis.case import Editor
from framework.diagnosis.knobs import Dial, Switch, dials, other_roles, switches
from framework.diagnosis.recipes import Measure, reach, recipes, tighten
from framework.diagnosis.room import Room
from framework.diagnosis.tally import (
    Count,
    Tally,
    executors_wanted_by,
    finished,
    tally,
    targets,
    total,
)
from framework.diagnosis.trial import Trials
from framework.model.diagnosis import Cause, Change, Fix
from framework.model.job import Group, Job

_MOST_FIXES = 6
_MILD_CUT = 0.75  # Where the best fix leaves less of the heap than this, a milder one is added.
DEEP_CUT = 0.25  # Less of the heap than this is left only by a fix that meets the whole target.


class _Proved(Struct, frozen=True):
    fix: Fix
    score: float


def settings_fixes(
    trials: Trials, editor: Editor, causes: Sequence[Cause], present: Tally
) -> list[Fix]:
    return _Search(trials, editor, present).fixes(causes)


class _Search:
    def __init__(self, trials: Trials, editor: Editor, present: Tally) -> None:
        self.trials, self.editor, self.case = trials, editor, trials.case
        self.job = trials.case.job
        self.present = present
        self.targets = targets(self.case, self.job)
        self.baseline = self._score(self.job, present)
        self.tally = cache(trials.tally)
        self._rooms: dict[object, Room] = {}

    def fixes(self, causes: Sequence[Cause]) -> list[Fix]:
        short = [g for g in self.job.groups if not self.targets[g.name].met(self.present[g.name])]
        most_cpus = max(self._most_cpus(group) for group in short)
        turnable = self._settable(d for g in short for d in dials(self.case, g, most_cpus))
        flippable = switches(self.case, causes)

        found = self._try_all(flippable, turnable)
        # An agent that is too small is not called reserved, though it may be that too.
        if not found and (roles := [r for r in other_roles(self.case) if r not in flippable]):
            found = self._try_all([*flippable, *roles], turnable)
        best = [each.fix for each in _undominated(found)[:_MOST_FIXES]]
        return best + self._milder(best, turnable)

    def _try_all(self, flippable: Sequence[Switch], turnable: Sequence[Dial]) -> list[_Proved]:
        found: list[_Proved] = []
        for flips, turns in recipes(flippable, turnable):
            knobs: list[Switch | Dial] = [*flips, *turns]
            if proved := self._prove(flips, turns, max([self.baseline, *_to_beat(knobs, found)])):
                found.append(proved)
        return found

    def _most_cpus(self, group: Group) -> float:
        """On any agent that some fix might open up."""
        seen = self._room(self.job, group).most_cpus
        if seen >= (group.cores or 1) or (not self.trials.supply(self.job).withheld and seen):
            return seen
        totals = (agent.total for agent in self.trials.cluster.agents)
        return max((sum(r.amount for r in t if r.name == "cpus") for t in totals), default=0)

    def _settable(self, candidates: Iterable[Dial]) -> list[Dial]:
        """One dial for each setting that the policy reads."""
        by_key: dict[str, Dial] = {}
        for dial in filter(lambda dial: dial.values, candidates):
            change = self.editor.change(dial.group, dial.field, dial.text(dial.values[0]))
            if job := self.editor.apply([change]):
                pairs = zip(job.groups, self.job.groups, strict=True)
                if moved := tuple(new.name for new, old in pairs if new != old):
                    by_key.setdefault(change.key, replace(dial, shared_with=moved))
        return list(by_key.values())

    def _milder(self, found: Sequence[Fix], turnable: Sequence[Dial]) -> list[Fix]:
        """A small cut of the heap, where the cut that helps most is deep."""
        for dial in turnable:
            floor = _MILD_CUT * self.job.group(dial.group).memory
            cuts = (int(fix.changes[0].value[:-1]) for fix in found if _only_turns(fix, dial))
            if dial.field == "memory" and any(heap < floor for heap in cuts):
                proved = self._prove((), (dial.down_to(floor),), self.baseline)
                return [proved.fix] if proved else []
        return []

    def _within_reason(self, job: Job, dial: Dial) -> Dial:
        if dial.field != "memory":
            return dial
        group = job.group(dial.group)
        return dial.down_to(DEEP_CUT * min(group.memory, self._room(job, group).most_mem))

    def _prove(self, flips: Sequence[Switch], turns: Sequence[Dial], bar: float) -> _Proved | None:
        """Searches by the quick bound, and again by the placement if that then falls short."""
        for measure in (self._bound, self._placed):
            found = self._least(flips, turns, measure, bar)
            if found is None:
                return None
            changes, risks, promised = found
            job = self.editor.apply(changes)
            if job and self._placed(job) >= promised:
                return self._as_fix(self._with_most_heap(changes, job), risks, bar)
        return None

    def _as_fix(
        self, changes: tuple[Change, ...], risks: tuple[str, ...], bar: float
    ) -> _Proved | None:
        job = self.editor.apply(changes)
        if job is None or self._placed(job) <= bar or total(self.tally(job)) <= total(self.present):
            return None
        counts = self.tally(job)
        wanted = executors_wanted_by(self.case, job, counts)
        fix = Fix(
            changes=changes, risks=risks, executors_possible=total(counts), executors_wanted=wanted
        )
        return _Proved(fix, self._placed(job))

    def _with_most_heap(self, changes: tuple[Change, ...], job: Job) -> tuple[Change, ...]:
        """Under a cap and no set width the search counts cores, but a fix promises executors."""
        *others, last = changes
        if last.field != "memory" or last.group is None:
            return changes
        group = job.group(last.group)
        if group.cores or group.max_cores is None:
            return changes
        dial = Dial(
            "memory", group.name, range(group.memory + 1, self.job.group(group.name).memory)
        )

        def starts_fewer(heap: float) -> bool:
            return total(self.tally(dial.turn(job, heap))) < total(self.tally(job))

        if not dial.values or starts_fewer(dial.values[0]):
            return changes
        heap = group.memory + bisect_left(dial.values, True, lo=1, key=starts_fewer)
        return (*others, replace(last, value=dial.text(heap)))

    def _least(
        self, flips: Sequence[Switch], turns: Sequence[Dial], measure: Measure, bar: float
    ) -> tuple[tuple[Change, ...], tuple[str, ...], float] | None:
        """The least of these changes that does as well as all of them, if that is above `bar`."""
        if bar >= len(self.job.groups):
            return None

        def best(kept: Sequence[Switch]) -> float:
            job = self._flipped(kept)
            return reach(job, turns, measure) if job else -1

        goal = best(flips)
        if bar < goal < len(self.job.groups):
            turns = [self._within_reason(self._flipped(flips) or self.job, dial) for dial in turns]
            goal = best(flips)
        if goal <= bar:
            return None
        for flip in list(flips):
            if best(rest := [each for each in flips if each is not flip]) >= goal:
                flips = rest
        job = self._flipped(flips) or self.job
        settings = [(flip, flip.value) for flip in flips] + tighten(job, turns, measure, goal)
        changes = [self.editor.change(knob.group, knob.field, text) for knob, text in settings]
        risks = dict.fromkeys(knob.field for knob, _ in settings if knob.risky)
        return tuple(changes), tuple(risks), goal

    def _flipped(self, flips: Sequence[Switch]) -> Job | None:
        changes = [self.editor.change(flip.group, flip.field, flip.value) for flip in flips]
        return self.editor.apply(changes) if flips else self.job

    def _placed(self, job: Job) -> float:
        return self._score(job, self.tally(job))

    def _bound(self, job: Job) -> float:
        done = tally(job, finished(self.case))
        counts = {}
        for group in job.groups:
            most, past = self._room(job, group).at_most(job, group), done[group.name]
            counts[group.name] = Count(most.executors + past.executors, most.cores + past.cores)
        return self._score(job, counts)

    def _room(self, job: Job, group: Group) -> Room:
        supply = self.trials.supply(job)
        key = (id(supply), group.name, group.constraints, group.fixed_ports)
        if key not in self._rooms:
            self._rooms[key] = Room(job, group, supply)
        return self._rooms[key]

    def _score(self, job: Job, counts: Tally) -> float:
        """The sum of the shares of their targets that the groups get."""
        score = 0.0
        for group in job.groups:
            before, target, count = (
                self.job.group(group.name),
                self.targets[group.name],
                counts[group.name],
            )
            share = target.share(count)
            if before.cores and before.max_cores and before.count is None and target.stated:
                # The cap is what was asked for, however many executors it takes.
                asked = min(before.max_cores, before.cores * (target.executors or 0))
                share = min(1, count.cores / asked) if asked else 1
            score += share
        return round(score, 9)


def _to_beat(knobs: Sequence[Switch | Dial], found: Sequence[_Proved]) -> list[float]:
    """A safe combination must beat every safe fix, and a risky one every single change."""
    if len({knob.field for knob in knobs}) == 1:
        return []
    if any(knob.risky for knob in knobs):
        return [each.score for each in found if len(each.fix.changes) == 1]
    return [each.score for each in found if not each.fix.risky]


def _only_turns(fix: Fix, dial: Dial) -> bool:
    return [(change.field, change.group) for change in fix.changes] == [(dial.field, dial.group)]


def _undominated(found: Sequence[_Proved]) -> list[_Proved]:
    """Drops a fix that does less than another which is no riskier and no longer."""

    def beaten(one: _Proved) -> bool:
        return any(
            other.score > one.score
            and other.fix.risky <= one.fix.risky
            and len(other.fix.changes) <= len(one.fix.changes)
            for other in found
        )

    unique = {frozenset(each.fix.conf.items()): each for each in found if not beaten(each)}
    return sorted(unique.values(), key=lambda p: (p.fix.risky, -p.score, len(p.fix.changes)))

"""The smallest changes of settings that help, each proved by the real placement."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from framework.diagnosis.case import Editor
from framework.diagnosis.knobs import Dial, Switch, dials, switches
from framework.diagnosis.room import Room
from framework.diagnosis.tally import Count, Tally, finished, tally, targets, total
from framework.diagnosis.trial import Trials
from framework.model.diagnosis import Cause, Change, Fix
from framework.model.job import Group, Job

Measure = Callable[[Job], float]

_MOST_FIXES = 6
_MILD_CUT = 0.75  # Where the best fix leaves less of the heap than this, a milder one is added.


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

        found: list[_Proved] = []
        for flips, turns in _recipes(flippable, turnable):
            knobs: list[Switch | Dial] = [*flips, *turns]
            risky = any(knob.risky for knob in knobs)
            # A combination must beat every fix that is no riskier.
            rivals = [each.score for each in found if risky or not each.fix.risky]
            simple = len({knob.field for knob in knobs}) == 1
            bar = self.baseline if simple else max([self.baseline, *rivals])
            if not simple and risky:
                bar = max([self.baseline, *(p.score for p in found if len(p.fix.changes) == 1)])
            if proved := self._prove(flips, turns, bar):
                found.append(proved)
        best = _undominated(found)
        return [each.fix for each in best[:_MOST_FIXES]] + self._milder(best, turnable)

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

    def _milder(self, found: Sequence[_Proved], turnable: Sequence[Dial]) -> list[Fix]:
        """A small cut of the heap, where the cut that helps most is deep."""
        for dial in turnable:
            if dial.field != "memory":
                continue
            floor = _MILD_CUT * self.job.group(dial.group).memory
            cuts = [p for p in found if [(c.field, c.group) for c in p.fix.changes] == [_of(dial)]]
            if cuts and int(cuts[0].fix.changes[0].value[:-1]) < floor:
                mild = replace(dial, values=dial.values[: int(dial.values[0] - floor) + 1])
                if proved := self._prove((), (mild,), self.baseline):
                    return [proved.fix]
        return []

    def _prove(self, flips: Sequence[Switch], turns: Sequence[Dial], bar: float) -> _Proved | None:
        """Searches by the quick bound, and again by the placement if that then falls short."""
        for measure in (self._bound, self._placed):
            found = self._least(flips, turns, measure, bar)
            if found is None:
                return None
            changes, risks, promised = found
            job = self.editor.apply(changes)
            if job and (score := self._placed(job)) >= promised:
                counts = self.tally(job)
                agents = self.trials.cluster.agents
                wanted = sum(
                    target.wanted(counts[name], agents)
                    for name, target in targets(self.case, job).items()
                )
                fix = Fix(
                    changes=changes,
                    risks=risks,
                    executors_possible=total(counts),
                    executors_wanted=wanted,
                )
                return _Proved(fix, score)
        return None

    def _least(
        self, flips: Sequence[Switch], turns: Sequence[Dial], measure: Measure, bar: float
    ) -> tuple[tuple[Change, ...], tuple[str, ...], float] | None:
        """The least of these changes that does as well as all of them, if that is above `bar`."""
        if bar >= len(self.job.groups):
            return None

        def reach(kept: Sequence[Switch]) -> float:
            job = self._flipped(kept)
            return _reach(job, turns, measure) if job else -1

        goal = reach(flips)
        if goal <= bar:
            return None
        for flip in list(flips):
            if reach(rest := [each for each in flips if each is not flip]) >= goal:
                flips = rest
        job = self._flipped(flips) or self.job
        settings = [(flip, flip.value) for flip in flips] + _tighten(job, turns, measure, goal)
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


def _of(knob: Switch | Dial) -> tuple[str, str | None]:
    return knob.field, knob.group


def _recipes(
    flips: Sequence[Switch], turns: Sequence[Dial]
) -> Iterator[tuple[Sequence[Switch], Sequence[Dial]]]:
    """Each knob alone; the safe ones together; those with each risky one; and everything."""
    for flip in flips:
        yield (flip,), ()
    fields = dict.fromkeys(dial.field for dial in turns)
    for field in fields:
        yield (), [dial for dial in turns if dial.field == field]

    safe_flips = _one_each([flip for flip in flips if not flip.risky])
    safe_turns = [dial for dial in turns if not dial.risky]
    yield safe_flips, safe_turns
    if "overhead" in fields:
        yield safe_flips, [dial for dial in turns if dial.field != "memory"]
    risky = [flip for flip in flips if flip.risky]
    for flip in risky:
        yield _one_each([flip, *safe_flips]), safe_turns
    if len(set(map(_of, risky))) > 1:
        yield _one_each([*reversed(risky), *safe_flips]), safe_turns


def _one_each(flips: Sequence[Switch]) -> list[Switch]:
    """The first for each setting."""
    return list({_of(flip): flip for flip in reversed(flips)}.values())


def _reach(job: Job, turns: Sequence[Dial], measure: Measure) -> float:
    """The best that the dials can do."""
    for dial in turns:
        if dial.monotone:
            job = dial.turn(job, dial.values[-1])
    for dial in turns:
        if not dial.monotone:
            job = max([job, *(dial.turn(job, value) for value in dial.values)], key=measure)
    return measure(job)


def _tighten(
    job: Job, turns: Sequence[Dial], measure: Measure, goal: float
) -> list[tuple[Switch | Dial, str]]:
    """Turns each dial as little as reaches the goal, with the later ones at their best."""
    settings: list[tuple[Switch | Dial, str]] = []
    for index, dial in enumerate(turns):
        later = turns[index + 1 :]
        if _reach(job, later, measure) >= goal:
            continue

        def enough(
            value: float, job: Job = job, dial: Dial = dial, later: Sequence[Dial] = later
        ) -> bool:
            return _reach(dial.turn(job, value), later, measure) >= goal

        if dial.monotone:
            value = dial.values[
                min(bisect_left(dial.values, True, key=enough), len(dial.values) - 1)
            ]
        else:
            value = next(filter(enough, dial.values), dial.values[-1])
        job = dial.turn(job, value)
        settings.append((dial, dial.text(value)))
    return settings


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

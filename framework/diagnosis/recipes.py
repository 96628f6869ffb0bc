"""Which knobs to try together, and how little to turn them."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence

from framework.diagnosis.knobs import Dial, Switch
from framework.model.job import Job

Measure = Callable[[Job], float]


def recipes(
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
    if len(_one_each(risky)) > 1:
        yield _one_each([*reversed(risky), *safe_flips]), safe_turns


def _one_each(flips: Sequence[Switch]) -> list[Switch]:
    """The first for each setting."""
    return list({(flip.field, flip.group): flip for flip in reversed(flips)}.values())


def reach(job: Job, turns: Sequence[Dial], measure: Measure) -> float:
    """The best that the dials can do."""
    for dial in turns:
        if dial.monotone:
            job = dial.turn(job, dial.values[-1])
    for dial in turns:
        if not dial.monotone:
            job = max([job, *(dial.turn(job, value) for value in dial.values)], key=measure)
    return measure(job)


def tighten(
    job: Job, turns: Sequence[Dial], measure: Measure, goal: float
) -> list[tuple[Switch | Dial, str]]:
    """Turns each dial as little as reaches the goal, with the later ones at their best."""
    settings: list[tuple[Switch | Dial, str]] = []
    for index, dial in enumerate(turns):
        later = turns[index + 1 :]
        if reach(job, later, measure) >= goal:
            continue

        def enough(
            value: float, job: Job = job, dial: Dial = dial, later: Sequence[Dial] = later
        ) -> bool:
            return reach(dial.turn(job, value), later, measure) >= goal

        if dial.monotone:
            value = dial.values[
                min(bisect_left(dial.values, True, key=enough), len(dial.values) - 1)
            ]
        else:
            value = next(filter(enough, dial.values), dial.values[-1])
        job = dial.turn(job, value)
        settings.append((dial, dial.text(value)))
    return settings

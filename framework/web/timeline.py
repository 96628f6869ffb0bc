"""The journal's declines, from buckets of unequal length to equal columns for each reason."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import ceil

from msgspec import Struct

from framework.model.declines import DeclineSums

Buckets = Mapping[tuple[int, int], DeclineSums]  # By start and span, oldest first.

_LEAST_COLUMNS, _MOST_COLUMNS = 30, 72
_STEPS = [60 * minutes for minutes in (1, 2, 5, 10, 15, 30, 60, 120, 360, 720, 1440, 10080, 43200)]


class Series(Struct, frozen=True):
    code: str
    total: int
    columns: Sequence[float]


class Timeline(Struct, frozen=True):
    start: int
    end: int
    step: int  # Seconds to a column.
    total: int
    peak: float  # The tallest column of any series.
    series: Sequence[Series]  # The commonest reason first.


def timeline(buckets: Buckets, submitted_at: float, now: float | None = None) -> Timeline | None:
    """None if nothing was declined. Without `now` it ends with the last decline."""
    periods = _periods(buckets, submitted_at)
    if not periods:
        return None
    first, last = periods[0][0], max(now or 0, *(end for _, end, _ in periods))
    step = next((s for s in _STEPS if last - first <= s * _MOST_COLUMNS), _STEPS[-1])
    end = ceil(last / step) * step
    start = min(first // step * step, end - _LEAST_COLUMNS * step)

    totals = Counter[str]()
    for _, _, sums in periods:
        totals.update(sums.by_reason)
    columns = {code: [0.0] * ((end - start) // step) for code, _ in totals.most_common()}
    for begins, ends, sums in periods:
        for index in range((begins - start) // step, ceil((ends - start) / step)):
            left = start + index * step
            part = (min(ends, left + step) - max(begins, left)) / (ends - begins)
            for code, count in sums.by_reason.items():
                columns[code][index] += part * count
    series = [Series(code, totals[code], heights) for code, heights in columns.items()]
    total = sum(sums.total for _, _, sums in periods)
    return Timeline(start, end, step, total, max(map(max, columns.values())), series)


def _periods(buckets: Buckets, submitted_at: float) -> list[tuple[int, int, DeclineSums]]:
    """A long bucket reaches back no further than the job, and on no further than shorter ones."""
    submitted = int(submitted_at // 60 * 60)
    earliest = {span: start for start, span in reversed(list(buckets))}
    periods = []
    for (start, span), sums in buckets.items():
        begins = submitted if start < submitted < start + span else start
        finer = (at for shorter, at in earliest.items() if shorter < span and at > begins)
        periods.append((begins, min([start + span, *finer]), sums))
    return sorted(periods, key=lambda period: period[0])

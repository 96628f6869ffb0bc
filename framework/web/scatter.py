"""Hosts as marks, by free memory (across) and free cpus (up). Positions are percentages."""

from collections.abc import Callable, Iterable, Sequence
from math import ceil, floor, log2, log10

from msgspec import Struct

from framework.model.diagnosis import Need
from framework.web.funnel import Point
from framework.wording.text import number

MOST_MARKS = 1200
_LAYERS = ("fits", "short", "barred", "overhead")  # The last is drawn on top.
_THIN_BAND = 8  # Percent of the width, under which a near miss needs a close-up.


class Axis(Struct, frozen=True):
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]  # Amounts and their labels.
    unit: str = ""

    def at(self, amount: float) -> float:
        return round(100 * (amount - self.low) / (self.high - self.low), 2)


class Mark(Struct, frozen=True):
    """Hosts of one fate that would be drawn over each other, at the place of the first."""

    point: Point
    count: int


class Scatter(Struct, frozen=True):
    mem: Axis
    cpus: Axis
    marks: Sequence[Mark]
    hosts: int
    nearest: Point | None = None  # To be labelled.


def scatters(points: Sequence[Point], need: Need | None) -> list[Scatter]:
    """All hosts; then, where the scale hides a near miss, those around the executor's memory."""
    most_mem = max([need.mem if need else 1, *(point.mem for point in points)])
    most_cpus = max([need.cpus if need else 1, *(point.cpus for point in points)])
    mem, cpus = _memory_axis(0, 1.12 * most_mem), _cpus_axis(most_cpus)
    if need is None:
        return [_plot(points, mem, cpus, None)]

    nearest = nearest_miss(points, need)
    reach = max(need.mem - need.heap, need.mem / 20)
    low, high = max(0, need.heap - 1.25 * reach), need.mem + 1.25 * reach
    thin = mem.at(need.mem) - mem.at(need.heap) < _THIN_BAND
    if not (thin and nearest and nearest.mem >= low):
        return [_plot(points, mem, cpus, nearest)]
    near = [point for point in points if low <= point.mem <= high]
    near_cpus = _cpus_axis(max(need.cpus, *(point.cpus for point in near)))
    return [
        _plot(points, mem, cpus, None),
        _plot(near, _memory_axis(low, high), near_cpus, nearest),
    ]


def nearest_miss(points: Iterable[Point], need: Need) -> Point | None:
    """Of the hosts that lack memory and nothing else, the one that lacks least."""
    lacking = (p for p in points if p.fate != "barred" and p.cpus >= need.cpus and p.mem < need.mem)
    return max(lacking, key=lambda point: point.mem, default=None)


def _plot(points: Sequence[Point], mem: Axis, cpus: Axis, nearest: Point | None) -> Scatter:
    ranked = [nearest, *(each for each in points if each is not nearest)] if nearest else points
    placed = [(point, mem.at(point.mem), cpus.at(point.cpus)) for point in ranked]
    cell = 0.8
    while len(marks := _fold(placed, cell)) > MOST_MARKS:
        cell *= 1.3
    marks.sort(key=lambda mark: (_LAYERS.index(mark.point.fate), -mark.count))
    return Scatter(mem, cpus, marks, len(points), nearest)


def _fold(placed: Iterable[tuple[Point, float, float]], cell: float) -> list[Mark]:
    cells: dict[tuple[str, float, float], list[Point]] = {}
    for point, x, y in placed:
        cells.setdefault((point.fate, x // cell, y // (1.5 * cell)), []).append(point)
    return [Mark(points[0], len(points)) for points in cells.values()]


def _memory_axis(low: float, high: float) -> Axis:
    step = 2.0 ** ceil(log2((high - low) / 6))
    if step >= 1024 and high > 16 * 1024:
        return Axis(low, high, _ticks(low, high, step, lambda mem: number(mem / 1024)), "GiB")
    return Axis(low, high, _ticks(low, high, _round_step((high - low) / 5), number), "MiB")


def _cpus_axis(most: float) -> Axis:
    high = max(1.25 * most, min(2 * most, most + 1))
    step = 2.0 ** ceil(log2(high / 6))
    return Axis(0, high, _ticks(0, high, step, number))


def _round_step(least: float) -> float:
    power = 10.0 ** floor(log10(least))
    return next(power * digit for digit in (1, 2, 5, 10) if power * digit >= least)


def _ticks(
    low: float, high: float, step: float, label: Callable[[float], str]
) -> list[tuple[float, str]]:
    return [(n * step, label(n * step)) for n in range(ceil(low / step), floor(high / step) + 1)]

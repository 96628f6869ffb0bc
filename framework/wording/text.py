"""Figures and other people's text, fit to print."""

import re
from collections.abc import Sequence

# Control characters, and the marks that reorder or break a line.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    """One line in which nothing acts as a terminal code."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def plain_lines(text: str) -> str:
    return "\n".join(plain(line.rstrip("\r").expandtabs()) for line in text.split("\n"))


def abridged(text: str, most: int) -> str:
    """Without its middle: a chain of errors begins with what failed, and ends with why."""
    half = (most - 3) // 2
    return text if len(text) <= most else f"{text[:half]}...{text[-half:]}"


def number(amount: float) -> str:
    return f"{amount:,.3f}".rstrip("0").rstrip(".")


def mib(amount: float) -> str:
    return f"{number(amount)} MiB"


def counted(amount: float, noun: str) -> str:
    return f"{number(amount)} {noun}{'' if amount == 1 else 's'}"


def duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"


def json_number(amount: float) -> float:
    """5 for 5.0, so that JSON reads as people write it."""
    return int(amount) if amount % 1 == 0 else amount


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Rows of equal length, lined up."""
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]

"""Recorded declines as text and JSON."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from difflib import get_close_matches

from msgspec.structs import asdict

from framework.model.declines import Decline, DeclineSums
from framework.wording.reasons import figures, reason_json, reason_text
from framework.wording.text import columns, counted, json_number, mib, number


def by_reason_lines(sums: DeclineSums, examples: Mapping[str, Decline]) -> list[str]:
    """`examples` has the latest decline for each code."""
    rows = [("REASON", "DECLINES", "THE LATEST")]
    for code, count in sums.by_reason.items():
        latest = examples[code]
        reason = next(each for each in latest.reasons if each.code == code)
        where = f"left on {latest.hostname}" if latest.leftover else f"on {latest.hostname}"
        rows.append((code, f"{count:,}", f"{where}: {figures(reason)}"))
    return [f"{counted(sums.total, 'decline')}.", *(columns(rows) if sums.total else ())]


def by_host_lines(sums: DeclineSums, hosts: Mapping[str, DeclineSums]) -> list[str]:
    rows = [
        (host, f"{own.total:,}", ", ".join(f"{code} {n:,}" for code, n in own.by_reason.items()))
        for host, own in sorted(hosts.items(), key=lambda item: (-item[1].total, item[0]))
    ]
    table = columns([("HOST", "DECLINES", "REASONS"), *rows]) if rows else []
    return [f"{counted(sums.total, 'decline')}.", *table]


def list_lines(sums: DeclineSums, declines: Sequence[Decline]) -> list[str]:
    rows = [
        (
            f"{datetime.fromtimestamp(each.at):%Y-%m-%d %H:%M:%S}",
            each.hostname,
            f"{each.count:,}",
            f"{counted(each.offered.cpus, 'cpu')}, {mib(each.offered.mem)}"
            + (" left" if each.leftover else ""),
            f"{number(each.refuse_seconds)} s",
            "; ".join(map(reason_text, each.reasons)),
        )
        for each in declines
    ]
    table = (
        columns([("LATEST", "HOST", "COUNT", "OFFERED", "REFUSED", "WHY"), *rows]) if rows else []
    )
    listed = sum(each.count for each in declines)
    cut = (
        f", of which the latest {listed:,} are listed (see --limit)" if listed < sums.total else ""
    )
    return [f"{counted(sums.total, 'decline')}{cut}.", *table]


def no_match(hosts: Mapping[str, DeclineSums], host: str | None, reason: str | None) -> str:
    """Says what the journal has, since a misspelt filter would otherwise read as "none"."""
    codes = sorted({code for sums in hosts.values() for code in sums.by_reason})
    parts = ["No decline matches."]
    if host and hosts and host not in hosts:
        parts.append(
            f"The nearest hosts are {', '.join(get_close_matches(host, hosts, cutoff=0))}."
        )
    if reason and codes and reason not in codes:
        parts.append(f"The recorded reasons are {', '.join(codes)}.")
    return " ".join(parts)


def decline_json(decline: Decline) -> dict[str, object]:
    return {
        "time": decline.at,
        "agent_id": decline.agent_id,
        "hostname": decline.hostname,
        "count": decline.count,
        "bucket_start": decline.start,
        "bucket_seconds": decline.span,
        "offered": {name: json_number(amount) for name, amount in asdict(decline.offered).items()},
        "leftover": decline.leftover,
        "reasons": [*map(reason_json, decline.reasons)],
        "refuse_seconds": json_number(decline.refuse_seconds),
    }

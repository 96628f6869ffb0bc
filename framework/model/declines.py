"""Recorded declines, as they are read back."""

from msgspec import Struct

from framework.model.placement import Reason
from framework.model.resources import Amounts


class Decline(Struct, frozen=True, gc=False):
    """The declines of one agent, for one set of reasons, in one time bucket."""

    start: float
    span: int  # The bucket's length in seconds.
    count: int
    agent_id: str
    hostname: str
    # The rest describe the latest of them.
    at: float
    offered: Amounts
    reasons: tuple[Reason, ...]
    refuse_seconds: float
    leftover: bool  # It is what remained of an offer that was used.


class DeclineFilter(Struct, frozen=True):
    """A bucket that reaches into the period counts whole."""

    since: float | None = None
    until: float | None = None
    host: str | None = None  # A host name or an agent id.
    reason: str | None = None


class DeclineSums(Struct, frozen=True):
    """A decline with two reasons counts under both, and once in the total."""

    total: int
    by_reason: dict[str, int]

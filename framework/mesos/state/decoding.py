"""Decoding that suits large states: only the fields that we need, and equal parts only once."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Annotated, Any, Generic, NotRequired, TypedDict, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct
from msgspec.structs import replace

from framework.mesos.resources import read_resource
from framework.model.cluster import Resources
from framework.model.errors import BadInput
from framework.model.resources import Resource

MAX_BYTES = 2 << 30
MAX_AGENTS = 200_000

T = TypeVar("T")

ABSENT = Raw(b"null")
# A JSON object whose values are not decoded yet.
Document = dict[str, Raw]
# What readers raise when well-formed JSON has the wrong shape.
MISSHAPEN = (msgspec.ValidationError, KeyError, ValueError)


class Value(TypedDict, Generic[T]):
    value: T


class _Range(TypedDict):
    begin: int
    end: int


class _Ranges(TypedDict, total=False):
    range: list[_Range]


class _Set(TypedDict, total=False):
    item: list[str]


class _Reservation(TypedDict, total=False):
    type: str
    role: str
    principal: str
    labels: dict[str, Any]


class _Disk(TypedDict, total=False):
    persistence: dict[str, Any]
    source: dict[str, Any]


class ResourceMessage(TypedDict):
    name: str
    scalar: NotRequired[Value[Annotated[float, Meta(ge=0, le=1e15)]]]
    ranges: NotRequired[_Ranges]
    role: NotRequired[str]
    reservation: NotRequired[_Reservation]
    reservations: NotRequired[list[_Reservation]]
    disk: NotRequired[_Disk]
    revocable: NotRequired[dict[str, Any]]
    shared: NotRequired[dict[str, Any]]


class AttributeMessage(TypedDict):
    name: str
    text: NotRequired[Value[str]]
    scalar: NotRequired[Value[float]]
    set: NotRequired[_Set]
    ranges: NotRequired[_Ranges]


class Time(TypedDict):
    nanoseconds: float


class Unavailability(TypedDict):
    start: Time
    duration: NotRequired[Time]


class _Named(Struct):
    name: str


class _FaultDomain(Struct):
    region: _Named
    zone: _Named


class _Domain(Struct):
    fault_domain: _FaultDomain | None = None


class Drain(Struct, gc=False):
    state: str


def decode(data: bytes | Raw, shape: Any) -> Any:
    """Numbers may be quoted, as protobuf's own JSON has its 64-bit integers."""
    return _decoder(shape).decode(data)


def part(document: Document, key: str, shape: Any) -> Any:
    """One value of the document, or None if it has none."""
    try:
        return decode(document.get(key, ABSENT), shape | None)
    except msgspec.ValidationError as error:
        message, _, path = str(error).partition(" - at `$")
        raise msgspec.ValidationError(f"{message} - at `{key}{path or '`'}") from None


def folded(shape: Any, convert: Callable[[Any], T], absent: Any = ()) -> Callable[[Raw], T]:
    """A reader of undecoded parts that gives one object for all that are spelt alike."""
    known: dict[bytes, T] = {bytes(ABSENT): absent}
    decoder = _decoder(shape)

    def read(raw: Raw) -> T:
        text = bytes(raw)
        if text not in known:
            known[text] = convert(decoder.decode(text))
        return known[text]

    return read


def read_resources(messages: list[Any]) -> Resources:
    return unwired(map(read_resource, messages))


def unwired(resources: Iterator[Resource] | Resources) -> Resources:
    """Without their messages, which hold labels, resources are hashable and safe to save."""
    return tuple([replace(each, wire=None) for each in resources if each.amount or each.ranges])


def domain_reader() -> Callable[[Raw], tuple[str | None, str | None]]:
    """Reads a region and a zone."""

    def read(domain: _Domain) -> tuple[str | None, str | None]:
        fault = domain.fault_domain
        return (fault.region.name, fault.zone.name) if fault else (None, None)

    return folded(_Domain, read, (None, None))


def address_in(pid: str | None) -> str | None:
    return pid.rpartition("@")[2] if pid else None


def check_agent_count(count: int) -> None:
    if count > MAX_AGENTS:
        raise BadInput(f"has {count:,} agents; the limit is {MAX_AGENTS:,}.")


@cache
def _decoder(shape: Any) -> "msgspec.json.Decoder[Any]":
    return msgspec.json.Decoder(shape, strict=False)

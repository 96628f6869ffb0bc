"""An OFFERS event, read straight from its JSON, since a large one is slow to make into dicts."""

from functools import lru_cache

import msgspec
from msgspec import Raw, Struct

from framework.mesos.resources import (
    Message,
    read_address,
    read_attribute,
    read_resource,
    read_window,
)
from framework.model.resources import Attribute, Offer, Resource


class _Id(Struct, gc=False):
    value: str


class _Url(Struct, gc=False):
    address: Message


class _Offer(Struct, gc=False):
    id: _Id
    agent_id: _Id
    hostname: str
    resources: tuple[Raw, ...] = ()
    attributes: Raw = Raw(b"[]")
    unavailability: Message | None = None
    url: _Url | None = None


class _Offers(Struct, gc=False):
    offers: tuple[_Offer, ...] = ()


class _Event(Struct, gc=False):
    offers: _Offers | None = None


_decode_event = msgspec.json.Decoder(_Event).decode
_decode = msgspec.json.Decoder().decode


def offers_in(event: str) -> list[Offer] | None:
    """None for any other kind of event."""
    found = _decode_event(event).offers
    if found is None:
        return None
    return [
        Offer(
            each.id.value,
            each.agent_id.value,
            each.hostname,
            tuple(map(_resource, map(bytes, each.resources))),
            _attributes(bytes(each.attributes)),
            read_window(each.unavailability) if each.unavailability else None,
            read_address(each.url.address) if each.url else None,
        )
        for each in found.offers
    ]


# Hosts have most of these in common, and the values are never changed.
@lru_cache(maxsize=4096)
def _resource(text: bytes) -> Resource:
    return read_resource(_decode(text))


@lru_cache(maxsize=4096)
def _attributes(text: bytes) -> tuple[Attribute, ...]:
    return tuple(map(read_attribute, _decode(text)))

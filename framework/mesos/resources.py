"""Resources, attributes and offers, from the JSON of Mesos's protobuf messages.

A scheduler reads every offer through this, so it works on plain dicts and trusts their shape.
"""

from typing import Any

from framework.model.resources import UNRESERVED, Attribute, Offer, Ranges, Resource, Window, fixed

Message = dict[str, Any]

_INDIVISIBLE = frozenset({"MOUNT", "BLOCK", "RAW"})
_UNUSUAL = frozenset({"reservation", "reservations", "disk", "revocable", "shared"})


def read_offer(message: Message) -> Offer:
    """From a v1 offer, or a v0 one, which has `slave_id`."""
    get = message.get
    attributes, unavailability, url = get("attributes"), get("unavailability"), get("url")
    return Offer(
        message["id"]["value"],
        (get("agent_id") or message["slave_id"])["value"],
        message["hostname"],
        tuple(map(read_resource, get("resources", ()))),
        tuple(map(read_attribute, attributes)) if attributes else (),
        read_window(unavailability) if unavailability else None,
        read_address(url["address"]) if url else None,
    )


def read_resource(message: Message) -> Resource:
    """From any of the three formats: `role` and `reservation`, `reservations`, or all of them."""
    scalar = message.get("scalar")
    amount, ranges = (fixed(scalar["value"]), ()) if scalar else (0, _ranges(message))
    role = message.get("role", UNRESERVED)
    if _UNUSUAL.isdisjoint(message):
        return Resource(message["name"], amount, ranges, role, wire=message)

    stack = message.get("reservations")
    if stack:
        reservation = stack[-1]
        role, dynamic = reservation["role"], reservation.get("type") != "STATIC"
    else:
        reservation, dynamic = message.get("reservation", {}), "reservation" in message
    disk = message.get("disk", {})
    return Resource(
        message["name"],
        amount,
        ranges,
        role,
        dynamic=dynamic,
        principal=reservation.get("principal"),
        labelled=bool(reservation.get("labels")),
        refined=len(stack or ()) > 1,
        volume="persistence" in disk,
        indivisible=disk.get("source", {}).get("type") in _INDIVISIBLE,
        revocable="revocable" in message,
        shared="shared" in message,
        wire=message,
    )


def read_attribute(message: Message) -> Attribute:
    name = message["name"]
    if "text" in message:
        return Attribute(name, message["text"]["value"])
    if "scalar" in message:
        return scalar_attribute(name, message["scalar"]["value"])
    if "set" in message:
        return Attribute(name, f"{{{','.join(message['set'].get('item', ()))}}}", "set")
    spans = ",".join(f"{begin}-{end}" for begin, end in _ranges(message))
    return Attribute(name, f"[{spans}]", "ranges")


def scalar_attribute(name: str, value: float) -> Attribute:
    return Attribute(name, f"{value:.3f}".rstrip("0").rstrip("."), "scalar")


def read_window(unavailability: Message) -> Window:
    start = read_time(unavailability["start"])
    duration = unavailability.get("duration")
    return Window(start, start + read_time(duration) if duration else None)


def read_time(message: Message) -> float:
    """Seconds, from a `TimeInfo` or `DurationInfo`."""
    return int(message["nanoseconds"]) / 1e9


def _ranges(message: Message) -> Ranges:
    spans = message.get("ranges", {}).get("range", ())
    if len(spans) == 1:
        return ((spans[0]["begin"], spans[0]["end"]),)
    return tuple(sorted([(span["begin"], span["end"]) for span in spans]))


def read_address(address: Message) -> str:
    host = address.get("ip") or address["hostname"]
    return f"[{host}]:{address['port']}" if ":" in host else f"{host}:{address['port']}"

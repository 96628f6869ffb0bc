"""Values with defaults, so that a test states only what it is about."""

from framework.model.job import Group, Job
from framework.model.resources import Attribute, Offer, Resource
from framework.offers.policies import EXACT


def offer(agent="a1", cpus=16, mem=32768, *, extra=(), attributes=None, id=None, **fields):
    scalars = [Resource(name, amount) for name, amount in (("cpus", cpus), ("mem", mem)) if amount]
    if isinstance(attributes, dict):
        attributes = [Attribute(name, value) for name, value in attributes.items()]
    resources = (*scalars, *extra)
    return Offer(
        id or f"o-{agent}", agent, f"host-{agent}", resources, (*(attributes or ()),), **fields
    )


def job(*groups, policy=EXACT, **fields):
    """A job of the given groups, or of one made from those `fields` that are a group's."""
    own = {name: fields.pop(name) for name in list(fields) if name in Group.__struct_fields__}
    groups = groups or (Group(**{"command": ("work",), **own}),)
    return Job(name="etl", policy=policy, groups=groups, **fields)

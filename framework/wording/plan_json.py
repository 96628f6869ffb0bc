"""A plan as JSON. Scripts rely on these names: add to them, and rename none."""

from collections.abc import Sequence

from framework.model.job import Job
from framework.model.placement import Launch, Placement
from framework.model.resources import Amounts, Offer
from framework.offers import survey
from framework.wording.reasons import reason_json
from framework.wording.text import json_number

Json = dict[str, object]


def plan_json(job: Job, placement: Placement) -> Json:
    return {
        "executors": [_executor(launch) for launch in placement.launches],
        "declined": [
            {
                **_where(offer),
                "refuse_seconds": json_number(answer.refuse_seconds),
                "reasons": [reason_json(reason) for reason in answer.reasons],
            }
            for answer in placement.declined
            for offer in answer.offers
        ],
        "policy": job.policy.name,
        "mode": "fine" if job.policy.fine_grained else "coarse",
        "stranded": _amounts(survey.stranded(placement)),
    }


def shapes_json(group: str, shapes: Sequence[survey.Shape]) -> list[Json]:
    return [
        {
            "group": group,
            "cores": shape.cores,
            "heap": shape.heap,
            "executors": shape.executors,
            "stranded": _amounts(shape.stranded),
        }
        for shape in shapes
    ]


def _executor(launch: Launch) -> Json:
    return {
        **_where(launch.offer),
        "group": launch.group,
        "cpus": json_number(launch.cpus),
        "mem": json_number(launch.mem),
        "gpus": json_number(launch.gpus),
        "disk": json_number(launch.disk),
        "ports": launch.ports,
    }


def _where(offer: Offer) -> Json:
    return {"offer_id": offer.id, "agent_id": offer.agent_id, "hostname": offer.hostname}


def _amounts(amounts: Amounts) -> Json:
    return {"cpus": json_number(amounts.cpus), "mem": json_number(amounts.mem)}

"""Running the real placement on a cluster as it is, or as it might be."""

from collections.abc import Mapping

from msgspec.structs import replace

from framework.diagnosis.case import Case
from framework.diagnosis.tally import Tally, finished, tally
from framework.model.cluster import Cluster
from framework.model.job import Job
from framework.model.placement import Standing
from framework.offers.available import Asker, Supply, available
from framework.offers.placement import place


class Trials:
    """Keeps each supply, since most changes of settings leave it the same."""

    def __init__(self, case: Case, cluster: Cluster | None = None) -> None:
        self.case = case
        self.cluster = cluster or case.cluster
        self._supplies: dict[tuple[str, frozenset[str]], Supply] = {}

    def asker(self, job: Job) -> Asker:
        asker = Asker.of(job, self.case.live)
        # New settings mean a new subscription, with whatever they add to the capabilities.
        gained = Asker.of(job).capabilities - Asker.of(self.case.job).capabilities
        return replace(asker, capabilities=asker.capabilities | gained)

    def supply(self, job: Job) -> Supply:
        asker = self.asker(job)
        key = (asker.role, asker.capabilities)
        if key not in self._supplies:
            self._supplies[key] = available(self.cluster, asker)
        return self._supplies[key]

    def standing(self, job: Job, excluded: Mapping[str, float] | None = None) -> Standing:
        return replace(self.supply(job).standing, held=finished(self.case), excluded=excluded or {})

    def tally(self, job: Job) -> Tally:
        placement = place(job, self.supply(job).offers, self.standing(job), explain=False)
        return tally(job, [*finished(self.case), *placement.launches])

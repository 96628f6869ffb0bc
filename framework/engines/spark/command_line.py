"""An `offerwise spark-submit` line, split into what is ours and what goes on to Spark."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath

from msgspec import Struct
from msgspec.structs import replace

from framework.config import JobRequest, spark_submit_request
from framework.config.properties import default_properties_file, read_properties
from framework.config.values import port
from framework.engines.spark import legacy
from framework.engines.spark.cluster import Options
from framework.engines.spark.workload import Workload
from framework.model.errors import BadInput
from framework.model.settings import Origin, Setting
from framework.wording.text import plain

_SWITCHES = ("--dry-run", "--json", "--fail-fast", "--help", "-h")
_OPTIONS = ("--hosts", "--state", "--state-dir", "--spark-master-port")
_MORE_PROPERTIES = ("--load-spark-defaults", "--extra-properties-file")


class CommandLine(Struct, frozen=True):
    request: JobRequest
    flags: tuple[tuple[str, str | None], ...]  # Those that describe no executor.
    application: str | None
    arguments: tuple[str, ...]

    @classmethod
    def parse(cls, words: Sequence[str]) -> "CommandLine":
        parsed = spark_submit_request(words, switches=_SWITCHES, options=_OPTIONS)
        line = cls(parsed.request, parsed.other, parsed.application, parsed.arguments)
        for flag, why in legacy.REFUSED_FLAGS.items():
            if line.has(flag):
                raise BadInput(f"{flag} is refused: {why}")
        for flag in ("--json", "--state"):
            if line.has(flag) and not line.has("--dry-run"):
                raise BadInput(f"{flag} goes with --dry-run.")
        return line

    def has(self, *flags: str) -> bool:
        return any(flag in flags for flag, _ in self.flags)

    def values(self, name: str) -> tuple[str, ...]:
        return tuple(value for flag, value in self.flags if flag == name and value is not None)

    def value(self, name: str) -> str | None:
        return dict(self.flags).get(name)

    @property
    def for_spark(self) -> list[str]:
        """The settings are not among these: they reach the driver in a file."""
        ours = (*_SWITCHES, *_OPTIONS, *_MORE_PROPERTIES)
        flags = [word for pair in self.flags if pair[0] not in ours for word in pair]
        return [word for word in (*flags, self.application, *self.arguments) if word is not None]

    def workload(self, environment: Mapping[str, str]) -> Workload:
        request = replace(self.request, variables={**environment, **self.request.variables})
        name = plain(PurePath(self.application or "").name)[:200] or "spark"
        flags = dict(request.flags)
        if mode := self.value("--deploy-mode"):
            flags["spark.submit.deployMode"] = Setting(mode, Origin("flag", "--deploy-mode"))
        more = {k: v for k, v in self._more_properties(request).items() if k not in request.conf}
        return Workload.of(replace(request, flags=more | flags), name)

    def options(self, workload: Workload) -> Options:
        setting = workload.asked.settings.get("spark.master")
        if setting is None and (named := workload.request.variables.get("MASTER")):
            setting = Setting(named, Origin("environment", "MASTER"))
        try:
            number = port(self.value("--spark-master-port") or "0")
        except ValueError as error:
            raise BadInput(f"--spark-master-port: {error}.") from None
        return Options(
            master=legacy.mesos_master(setting),
            hosts=self.values("--hosts"),
            state_dir=self.value("--state-dir"),
            port=number,
            fail_fast=self.has("--fail-fast"),
        )

    def _more_properties(self, request: JobRequest) -> dict[str, Setting]:
        """Spark 4 can read the defaults under --properties-file, and other files over it."""
        settings: dict[str, Setting] = {}
        defaults = default_properties_file(request.variables)
        if self.has("--load-spark-defaults") and request.properties_file and defaults:
            named = read_properties(request.properties_file, "--properties-file", [])
            below = read_properties(defaults, "Spark's defaults", [])
            settings = {key: setting for key, setting in below.items() if key not in named}
        for path in self.values("--extra-properties-file"):
            settings |= read_properties(path, "--extra-properties-file", [])
        return settings

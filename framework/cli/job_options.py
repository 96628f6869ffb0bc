"""The flags that describe a job, made from the table of settings."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import click

from framework.config import JobRequest
from framework.config.key import Key
from framework.config.request import flag_settings, parse_conf
from framework.config.table import SECTIONS
from framework.model.settings import Setting

Command = Callable[..., Any]

_SOURCES = {
    "--job": {"metavar": "FILE", "help": "A TOML job file."},
    "--properties-file": {"metavar": "FILE", "help": "Spark's properties file."},
    "--conf": {"metavar": "KEY=VALUE", "multiple": True, "help": "Any setting; may be repeated."},
}


class JobCommand(click.Command):
    """A command whose `--help` lists its own options first, then the job's flags by topic."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        topics = {key.flag: topic for topic, keys in SECTIONS.items() for key in keys}
        rows: dict[str, list[tuple[str, str]]] = {topic: [] for topic in ("Options", *SECTIONS)}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                rows[topics.get(parameter.opts[0], "Options")].append(row)
        for topic in filter(rows.get, rows):
            with formatter.section(topic):
                formatter.write_dl(rows[topic])


def job_options(command: Command) -> Command:
    """Adds every job flag, and hands the command one `request: JobRequest`."""
    return _with_request(command, [key for keys in SECTIONS.values() for key in keys])


def access_options(command: Command) -> Command:
    """The same with only the flags for credentials and TLS. See `config.load_access`."""
    return _with_request(command, SECTIONS["Access"], sources=("--properties-file", "--conf"))


def _with_request(
    command: Command, keys: Sequence[Key], sources: Sequence[str] = tuple(_SOURCES)
) -> Command:
    by_parameter = {f"setting_{index}": key for index, key in enumerate(keys) if key.usage}

    @functools.wraps(command)
    def with_request(*arguments: Any, **options: Any) -> Any:
        flags: dict[str, Setting] = {}
        for parameter, key in by_parameter.items():
            if (given := options.pop(parameter)) not in (None, ()):
                flags |= flag_settings(key, [str(given).lower()] if key.is_switch else given)
        request = JobRequest(
            job_file=options.pop("job", None),
            properties_file=options.pop("properties_file"),
            conf=parse_conf(options.pop("conf")),
            flags=flags,
        )
        return command(*arguments, request=request, **options)

    decorators = [
        *(click.option(flag, **_SOURCES[flag]) for flag in sources),  # type: ignore[arg-type]
        *(_option(parameter, key) for parameter, key in by_parameter.items()),
    ]
    decorated: Command = with_request
    for decorator in reversed(decorators):
        decorated = decorator(decorated)
    return decorated


def _option(parameter: str, key: Key) -> Callable[[Command], Command]:
    flag, _, metavar = str(key.usage).partition(" ")
    if key.is_switch:
        return click.option(flag, parameter, is_flag=True, default=None, help=key.help)
    repeats = " May be repeated." if key.separator or key.is_prefix else ""
    return click.option(flag, parameter, metavar=metavar, multiple=True, help=key.help + repeats)

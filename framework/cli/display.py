"""Showing a running job: plain lines on a pipe, and a live view under them on a terminal."""

import os
import queue
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress

import click

from framework.model.errors import OfferwiseError
from framework.runtime.session import Session
from framework.runtime.status import job_status
from framework.wording.status import last_line, summary_lines

REFRESH = 1.0


def follow(
    session: Session, lines: queue.SimpleQueue[str], ended: Future[None], *, live: bool
) -> None:
    """Prints until the session has ended, and raises what it raised."""
    ended.add_done_callback(lambda _: lines.put(""))
    with _live_view(session) if live else _plain() as show:
        while not (ended.done() and lines.empty()):
            with suppress(queue.Empty):
                if text := lines.get(timeout=REFRESH):
                    show(f"{time.strftime('%H:%M:%S')} " + text.replace("\n", "\n" + " " * 9))
    ended.result()
    _print(last_line(job_status(session.reader)))


def _print(text: str) -> None:
    try:
        click.echo(text)
    except OSError:
        # Whoever was reading has gone. The job goes on.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _plain() -> Iterator[Callable[[str], None]]:
    yield _print


@contextmanager
def _live_view(session: Session) -> Iterator[Callable[[str], None]]:
    from rich.live import Live
    from rich.panel import Panel
    from rich.text import Text

    shown: tuple[float, list[str]] = (0, [])

    def view() -> Panel:
        nonlocal shown
        # It is drawn again for each line printed, which need not read the journal each time.
        if time.time() - shown[0] >= REFRESH / 2:
            with suppress(OfferwiseError):
                shown = (time.time(), summary_lines(job_status(session.reader)))
        title, *rows = shown[1] or [""]
        body = Text("\n".join(rows))
        if waiting := session.progress.waiting_now(time.time()):
            body.append("\n" + "\n".join(waiting), style="yellow")
        return Panel(body, title=Text(title, style="bold"), title_align="left")

    with Live(get_renderable=view, refresh_per_second=1 / REFRESH, transient=True) as live:
        yield lambda text: live.console.print(Text(text), soft_wrap=True)

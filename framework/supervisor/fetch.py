"""Puts a task's files in its sandbox: downloads them in parallel, then unpacks them in order."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from pathlib import Path
from typing import Iterator, Mapping
from urllib.parse import urlsplit

from .archives import Unpacker, is_archive
from .cache import Cache, open_cache
from .download import Downloader, explain
from .protocol import SCHEMES, Download, is_file_name, shown

PARALLEL = 16


class FetchError(Exception):
    """The message names the URL, without its secrets."""


def fetch_all(downloads: list[Download], sandbox: Path, env: Mapping[str, str]) -> None:
    """Raises FetchError at the first failure, while other downloads may still be running."""
    downloads = list(dict.fromkeys(downloads))
    _check(downloads)
    cache = open_cache(env) if any(download.sha256 for download in downloads) else None
    incoming = Path(tempfile.mkdtemp(prefix=".fetching-", dir=sandbox))
    files = {download: incoming / str(index) for index, download in enumerate(downloads)}
    downloader = Downloader(downloads, env)
    pool = ThreadPoolExecutor(PARALLEL)
    jobs = [pool.submit(_obtain, *item, cache, downloader) for item in files.items()]
    try:
        for job in as_completed(jobs):
            job.result()
        unpacker = Unpacker(sandbox)
        for download, file in files.items():
            with _blaming(download):
                _install(download, file, sandbox, unpacker)
    finally:
        for job in jobs:
            job.cancel()
        pool.shutdown(wait=False)
        shutil.rmtree(incoming, ignore_errors=True)


def _check(downloads: list[Download]) -> None:
    names = set()
    for download in downloads:
        with _blaming(download):
            if urlsplit(download.url).scheme not in SCHEMES:
                raise ValueError(f"only {', '.join(SCHEMES)} can be fetched")
            if not is_file_name(download.name):
                raise ValueError(f"a file in the sandbox cannot be named {download.name!r}")
            if download.name in names:
                raise ValueError(f"another file is also named {download.name!r}")
            if download.sha256 and not re.fullmatch("[0-9a-fA-F]{64}", download.sha256):
                raise ValueError("its checksum is not a SHA-256")
            names.add(download.name)


@contextlib.contextmanager
def _blaming(download: Download) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # A damaged archive raises any of a dozen unrelated types.
        raise FetchError(f"{shown(download.url)}: {explain(error)}") from None


def _obtain(download: Download, file: Path, cache: Cache | None, downloader: Downloader) -> None:
    with _blaming(download):
        if cache and download.sha256:
            cache.provide(download.sha256.lower(), file, partial(downloader.get, download, file))
        else:
            downloader.get(download, file)


def _install(download: Download, file: Path, sandbox: Path, unpacker: Unpacker) -> None:
    if download.folder:
        unpacker.unpack(file, download.name)
        return
    file.chmod(0o755 if download.executable else 0o644)
    os.replace(file, sandbox / download.name)
    if is_archive(download.name):
        unpacker.unpack(sandbox / download.name)

"""Puts a task's files in its sandbox: downloads them in parallel, then unpacks them in order."""

from __future__ import annotations

import base64
import contextlib
import http.client
import os
import random
import re
import shutil
import string
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from pathlib import Path
from typing import Iterator, Mapping
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit

from .archives import Unpacker, is_archive
from .cache import Cache, copy_and_hash, open_cache
from .log import log
from .protocol import SCHEMES, STAGED_PREFIX, Download, is_file_name, shown

PARALLEL = 32
TIMEOUT = 60  # Of silence. A download may take as long as it keeps moving.
DELAYS = (0.25, 1, 2)
STAGED_DELAYS = (*DELAYS, 4, 8, 16, 32)  # Long enough for the scheduler to restart.


class FetchError(Exception):
    """The message names the URL, without its secrets."""


class _WrongChecksum(ValueError):
    pass


def fetch_all(downloads: list[Download], sandbox: Path, env: Mapping[str, str]) -> None:
    """Raises FetchError at the first failure, while other downloads may still be running."""
    downloads = list(dict.fromkeys(downloads))
    _check(downloads)
    cache = open_cache(env) if any(download.sha256 for download in downloads) else None
    incoming = Path(tempfile.mkdtemp(prefix=".fetching-", dir=sandbox))
    files = {download: incoming / str(index) for index, download in enumerate(downloads)}
    pool = ThreadPoolExecutor(PARALLEL)
    jobs = [pool.submit(_obtain, *item, cache, env) for item in files.items()]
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
        raise FetchError(f"{shown(download.url)}: {_explain(error)}") from None


def _explain(error: Exception) -> str:
    if isinstance(error, HTTPError):  # Its reason may quote a redirect's signed URL.
        return f"HTTP {error.code} {http.client.responses.get(error.code, '')}".strip()
    if isinstance(error, http.client.InvalidURL):  # It quotes the query, or the password.
        return "the URL is malformed"
    if isinstance(error, URLError):
        return str(error.reason)
    return str(error).partition("\n")[0].rstrip(":") or type(error).__name__


def _obtain(download: Download, file: Path, cache: Cache | None, env: Mapping[str, str]) -> None:
    with _blaming(download):
        if cache and download.sha256:
            cache.provide(download.sha256.lower(), file, partial(_retry, download, file, env))
        else:
            _retry(download, file, env)


def _retry(download: Download, file: Path, env: Mapping[str, str]) -> None:
    for attempt, delay in enumerate(STAGED_DELAYS if _is_staged(download) else DELAYS):
        try:
            return _download(download, file, env)
        except (OSError, http.client.HTTPException, _WrongChecksum) as error:
            if not _may_pass(error, attempt):
                raise
            log(f"fetching {shown(download.url)} again: {_explain(error)}")
            time.sleep(delay * random.uniform(0.5, 1))
    return _download(download, file, env)


def _may_pass(error: Exception, attempt: int) -> bool:
    if isinstance(error, HTTPError):
        return error.code >= 500 or error.code in (408, 429)
    if isinstance(error, _WrongChecksum):
        return attempt == 0
    cause = error.reason if isinstance(error, URLError) else error
    return not isinstance(cause, (FileNotFoundError, PermissionError, http.client.InvalidURL))


def _is_staged(download: Download) -> bool:
    return urlsplit(download.url).path.startswith(STAGED_PREFIX)


def _download(download: Download, file: Path, env: Mapping[str, str]) -> None:
    proxies = {} if _is_staged(download) else _proxies(download.url, env)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler(proxies))
    with opener.open(_request(download.url), timeout=TIMEOUT) as response:
        found = copy_and_hash(response, file)
        if getattr(response, "length", None):
            raise ConnectionError(f"the connection closed {response.length} bytes early")
    if download.sha256 and found != download.sha256.lower():
        raise _WrongChecksum(f"its SHA-256 is {found}, not {download.sha256}")


def _proxies(url: str, env: Mapping[str, str]) -> dict[str, str]:
    """From the job's environment, which urllib does not see."""
    proxies = {
        kind: proxy
        for kind in ("http", "https", "ftp", "no")
        if (proxy := env.get(f"{kind}_proxy") or env.get(f"{kind.upper()}_PROXY"))
    }
    host = urlsplit(url).netloc.rpartition("@")[2]
    bypass = urllib.request.proxy_bypass_environment(host, proxies)  # type: ignore[attr-defined]
    return {} if bypass else proxies


def _request(url: str) -> urllib.request.Request:
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    basic = bool(login) and parts.scheme != "ftp"  # urllib reads a login only for FTP.
    escaped = parts._replace(
        netloc=host if basic else parts.netloc,
        path=quote(parts.path, string.punctuation),
        query=quote(parts.query, string.punctuation),
    )
    request = urllib.request.Request(escaped.geturl(), headers={"User-Agent": "offerwise"})
    if basic:
        pair = unquote(login if ":" in login else f"{login}:").encode()
        # Not passed on to wherever the server redirects us.
        request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(pair).decode()}")
    return request


def _install(download: Download, file: Path, sandbox: Path, unpacker: Unpacker) -> None:
    if download.folder:
        unpacker.unpack(file, download.name)
        return
    file.chmod(0o755 if download.executable else 0o644)
    os.replace(file, sandbox / download.name)
    if is_archive(download.name):
        unpacker.unpack(sandbox / download.name)

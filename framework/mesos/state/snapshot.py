"""A Cluster as a file to send to whoever helps. Every released format must stay readable."""

import os
import tempfile
from pathlib import Path

import msgspec
from msgspec.structs import replace

from framework import __version__
from framework.mesos.state.decoding import Document, check_agent_count, decode, part
from framework.model.cluster import Cluster, Framework
from framework.model.errors import BadInput

FORMAT = 1
FORMAT_KEY = "offerwise_snapshot"


def encode_snapshot(cluster: Cluster) -> bytes:
    if cluster.frameworks is not None:
        cluster = replace(cluster, frameworks=tuple(map(_without_output, cluster.frameworks)))
    content = {FORMAT_KEY: FORMAT, "written_by": __version__, "cluster": cluster}
    return msgspec.json.encode(content) + b"\n"


def read_snapshot(document: Document) -> Cluster:
    if (found := part(document, FORMAT_KEY, int)) != FORMAT:
        raise BadInput(
            f"is a snapshot of format {found}, and offerwise {__version__} reads format {FORMAT}. "
            "Upgrade offerwise."
        )
    cluster: Cluster = decode(document["cluster"], Cluster)
    check_agent_count(len(cluster.agents))
    return cluster


def write_whole(path: Path, content: bytes) -> None:
    """A file gets all of `content` or keeps what it had. Only its owner can read it."""
    try:
        if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
            path.write_bytes(content)
            return
        target = path.resolve()
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".offerwise-") as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from None


def _without_output(framework: Framework) -> Framework:
    past = tuple(replace(task, stderr=None) for task in framework.past_tasks)
    return replace(framework, past_tasks=past)

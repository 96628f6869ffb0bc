"""Reads the small text files that settings live in."""

import os

from framework.model.errors import BadInput

MAX_BYTES = 1 << 20


def read_text(path: str, named_by: object) -> str:
    if not path:
        raise BadInput(f"{named_by} is empty: name a file.")
    try:
        with open(os.path.expanduser(path), "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"Cannot read {path} ({named_by}): {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise BadInput(f"{path} ({named_by}) is larger than the limit of 1 MiB.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise BadInput(f"{path} ({named_by}) is not UTF-8 text. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def absolute(path: str, folder: str) -> str:
    """URLs are left as they are."""
    if "://" in path:
        return path
    return os.path.abspath(os.path.join(folder, os.path.expanduser(path)))

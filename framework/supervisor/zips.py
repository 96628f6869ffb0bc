"""Reads a zip's index one entry at a time. ZipFile holds all of it, at 600 bytes for each."""

from __future__ import annotations

import os
import struct
from typing import IO, Any, Iterator, cast
from zipfile import BadZipFile, ZipExtFile, ZipInfo

# The records of the format, with only the fields that are used.
END = struct.Struct("<12xLL2x")
END_64 = struct.Struct("<4s36xQQ20x")  # With the locator that follows it.
ENTRY = struct.Struct("<4s4xHH4xLLLHHH4xLL")
HEADER = struct.Struct("<4s22xHH")
EXTRA = struct.Struct("<HH")

LONGEST_COMMENT = 0xFFFF
SEE_ZIP64 = 0xFFFFFFFF
ZIP64_EXTRA = 1
ENCRYPTED, UTF8_NAME = 0x1, 0x800


def entries(file: IO[bytes]) -> Iterator[ZipInfo]:
    end, size, claimed_start = _index(file)
    position = end - size
    prefix = position - claimed_start  # Such as a script in front of the archive.
    while position < end:
        info = ZipInfo()
        fields = _record(file, position, ENTRY, b"PK\1\2")
        info.flag_bits, info.compress_type, info.CRC, packed, unpacked = fields[:5]
        name_size, extra_size, comment_size, info.external_attr, offset = fields[5:]
        encoding = "utf-8" if info.flag_bits & UTF8_NAME else "cp437"
        info.filename = file.read(name_size).decode(encoding)
        wide = _wide_fields(file.read(extra_size))
        info.file_size, info.compress_size, offset = (
            next(wide, each) if each == SEE_ZIP64 else each for each in (unpacked, packed, offset)
        )
        info.header_offset = prefix + offset
        position = file.tell() + comment_size
        yield info


def content(file: IO[bytes], info: ZipInfo) -> IO[bytes]:
    """Checks the CRC at its end. Read it before taking the next entry."""
    if info.flag_bits & ENCRYPTED:
        raise BadZipFile(f"the entry {info.filename!r} is encrypted")
    file.seek(sum(_record(file, info.header_offset, HEADER, b"PK\3\4")), os.SEEK_CUR)
    return cast("IO[bytes]", ZipExtFile(file, "r", info))


def _index(file: IO[bytes]) -> tuple[int, int, int]:
    """Where it ends, its size, and where the archive says that it starts."""
    start = file.seek(max(0, file.seek(0, os.SEEK_END) - LONGEST_COMMENT - END.size))
    tail = file.read()
    found = tail.rfind(b"PK\5\6", 0, max(0, len(tail) - END.size + 4))
    if found < 0:
        raise BadZipFile("it is not a zip file")
    end = start + found
    file.seek(max(0, end - 20))
    if file.read(4) == b"PK\6\7":
        end -= END_64.size
        size, claimed_start = _record(file, end, END_64, b"PK\6\6")
    else:
        size, claimed_start = END.unpack_from(tail, found)
    return end, size, claimed_start


def _wide_fields(extra: bytes) -> Iterator[int]:
    """The values that did not fit in 32 bits."""
    while len(extra) >= EXTRA.size:
        kind, size = EXTRA.unpack_from(extra)
        if kind == ZIP64_EXTRA:
            yield from struct.unpack_from(f"<{size // 8}Q", extra, EXTRA.size)
        extra = extra[EXTRA.size + size :]


def _record(file: IO[bytes], position: int, form: struct.Struct, mark: bytes) -> tuple[Any, ...]:
    file.seek(max(0, position))
    data = file.read(form.size)
    if position < 0 or len(data) < form.size or not data.startswith(mark):
        raise BadZipFile("the zip file is damaged")
    return form.unpack(data)[1:]

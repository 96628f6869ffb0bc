import io
import tracemalloc
import zipfile

import pytest

from framework.supervisor import zips

FILES = {"a": b"", "folder/": b"", "folder/größe": b"text " * 5000, "b": b"PK\5\6" + bytes(40)}


def zipped(files=FILES, compression=zipfile.ZIP_DEFLATED, comment=b""):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.comment = comment
        for name, data in files.items():
            info = zipfile.ZipInfo(name)
            info.comment, info.extra = b"a note", b"\xfe\xca\1\0x"
            archive.writestr(info, data, compression)
    return file.getvalue()


def read(data):
    file = io.BytesIO(data)
    return {each.filename: zips.content(file, each).read() for each in zips.entries(file)}


@pytest.mark.parametrize("compression", ["STORED", "DEFLATED", "BZIP2", "LZMA"])
@pytest.mark.parametrize(
    ("prefix", "comment"), [(b"", b""), (b"#!/bin/sh\n", b"c" * 0xFFFF)], ids=["bare", "wrapped"]
)
@pytest.mark.parametrize("zip64_from", [2**31, 100, 0])
def test_it_reads_what_zipfile_wrote(monkeypatch, compression, prefix, comment, zip64_from):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", zip64_from)
    files = FILES if zip64_from else {name: data for name, data in FILES.items() if data}
    assert read(prefix + zipped(files, getattr(zipfile, f"ZIP_{compression}"), comment)) == files


def test_an_empty_zip_has_no_entries():
    assert read(zipped({})) == {}


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda data: b"", "not a zip file"),
        (lambda data: data[:-5], "not a zip file"),
        (lambda data: data[10:], "damaged"),
        (lambda data: data.replace(b"PK\1\2", b"????"), "damaged"),
        (lambda data: data.replace(b"text", b"test"), "Bad CRC"),
        (lambda data: data.replace(b"\1\2\x14\3\x14\0\0", b"\1\2\x14\3\x14\0\1"), "is encrypted"),
    ],
)
def test_a_damaged_or_encrypted_zip_is_refused(damage, complaint):
    with pytest.raises(zipfile.BadZipFile, match=complaint):
        read(damage(zipped({"a": b"text"}, zipfile.ZIP_STORED)))


def test_memory_does_not_grow_with_the_number_of_entries():
    file = io.BytesIO(zipped({f"file-{number}": b"" for number in range(5000)}))
    tracemalloc.start()
    try:
        assert sum(1 for _ in zips.entries(file)) == 5000
        assert tracemalloc.get_traced_memory()[1] < 500_000
    finally:
        tracemalloc.stop()

"""mesos.proto, as compiled into the real library, to check messages field by field."""

from functools import cache

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

_NAME = b"mesos/v1/mesos.proto"


@cache
def _pool(library):
    """protoc embeds each file's descriptor: it starts with the file's name, and ends at a zero."""
    data = library.read_bytes()
    start = end = data.index(b"\n" + bytes([len(_NAME)]) + _NAME + b"\x12")
    while data[end]:
        length, shift, end = 0, 0, end + 1
        while True:
            length, shift, end = length | (data[end] & 127) << shift, shift + 7, end + 1
            if data[end - 1] < 128:
                break
        end += length
    pool = descriptor_pool.DescriptorPool()
    pool.Add(descriptor_pb2.FileDescriptorProto.FromString(data[start:end]))
    return pool


def parse(library, name, message):
    """Raises on a field that the proto lacks, a wrong type, or a required field left out."""
    kind = message_factory.GetMessageClass(_pool(library).FindMessageTypeByName(f"mesos.v1.{name}"))
    parsed = json_format.ParseDict(message, kind())
    assert parsed.FindInitializationErrors() == []
    return parsed

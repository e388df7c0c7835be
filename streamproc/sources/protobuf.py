"""Protobuf as JSON."""

from base64 import b64decode
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from importlib import import_module
from typing import Any

import msgspec
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from streamproc.errors import UnreadableSchemaError

import_module("confluent_kafka.schema_registry.protobuf")  # loads the files that a schema may import without naming

_encode = msgspec.json.Encoder().encode


def protobuf_reader(text: str, referred: Mapping[str, str]) -> Callable[[Sequence[bytes]], list[bytes | str]]:
    """What gives the JSON of each body, or else why it cannot. Schemas are file descriptors in base64."""
    pool = descriptor_pool.DescriptorPool()
    try:
        for name, schema in (*referred.items(), ("registered.proto", text)):
            file = descriptor_pb2.FileDescriptorProto.FromString(b64decode(schema, validate=True))
            file.name = name
            _add(pool, file)
    except (ValueError, TypeError, LookupError, DecodeError) as error:
        raise UnreadableSchemaError(f"it is no serialized Protobuf descriptor: {str(error)[:200]}") from None

    @lru_cache(maxsize=64)
    def message_class(path: tuple[int, ...]) -> Any:
        names, choices = [file.package], file.message_type
        for index in path:
            names.append(choices[index].name)
            choices = choices[index].nested_type
        return message_factory.GetMessageClass(pool.FindMessageTypeByName(".".join(filter(None, names))))

    def read(body: bytes) -> bytes | str:
        try:
            path, start = _message_path(body)
            return _encode(_plain(message_class(path).FromString(body[start:])))
        except (DecodeError, LookupError, ValueError) as error:
            return f"the Protobuf does not fit its schema ({type(error).__name__})"

    return lambda bodies: list(map(read, bodies))


def _add(pool: Any, file: Any) -> None:
    for name in file.dependency:
        try:
            pool.FindFileByName(name)
        except KeyError:
            built_in = descriptor_pool.Default().FindFileByName(name).serialized_pb
            _add(pool, descriptor_pb2.FileDescriptorProto.FromString(built_in))
    pool.Add(file)


def _message_path(body: bytes) -> tuple[tuple[int, ...], int]:
    """Which of the file's messages this is, and where it starts: a count and then indices, all zigzag varints."""
    numbers, number, shift = list[int](), 0, 0
    for at, byte in enumerate(body[:64], 1):
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            numbers.append(number >> 1)
            number = shift = 0
            if len(numbers) > numbers[0]:
                return tuple(numbers[1:]) or (0,), at
    raise ValueError


def _plain(message: Any) -> Any:
    """Unlike Protobuf's own JSON, this keeps zeros, the fields' own names, and numbers as numbers."""
    descriptor = message.DESCRIPTOR
    if descriptor.full_name == "google.protobuf.Timestamp":
        return message.ToMicroseconds()
    if descriptor.file.name == "google/protobuf/wrappers.proto":
        return message.value
    return {field.name: _cell(message, field) for field in descriptor.fields}


def _cell(message: Any, field: Any) -> Any:
    if field.has_presence and not message.HasField(field.name):
        return None
    value = getattr(message, field.name)
    if not field.is_repeated:
        return _value(value, field)
    if isinstance(value, Mapping):
        return {str(key): _value(value[key], field.message_type.fields_by_name["value"]) for key in value}
    return [_value(element, field) for element in value]


def _value(value: Any, field: Any) -> Any:
    if field.message_type:
        return _plain(value)
    if field.enum_type and value in field.enum_type.values_by_number:
        return field.enum_type.values_by_number[value].name
    return None if value == "" else value  # Protobuf writes an absent string as an empty one

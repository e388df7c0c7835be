"""Messages that Confluent's own serializers have framed. The registry that they are read with is a stand-in."""

import json
import random
from base64 import b64encode
from datetime import UTC, datetime
from decimal import Decimal
from io import BytesIO
from urllib.parse import quote

import fastavro
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, timestamp_pb2

from benchmarks.formats import record
from deploy.local import free_port
from deploy.local.stand_ins import schema_registry
from streamproc.errors import StreamprocError, UnreachableError
from streamproc.events.times import SECOND, wall_clock
from streamproc.events.types import Vote
from streamproc.sources.flat_avro import Program
from streamproc.sources.messages import decode_events
from streamproc.sources.registry import Registry

T = 1_706_709_900
VOTE = Vote(ts=T * SECOND, user="3", item="7", value=0)
JSON = json.dumps({"type": "vote", "user": 3, "item": 7, "value": 0, "ts": T}).encode()
ROW = {
    "type": "record",
    "name": "site.Value",
    "fields": [
        {"name": "user_id", "type": {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 2}},
        {"name": "post_id", "type": ["null", "long"]},
        {"name": "vote", "type": {"type": "enum", "name": "Way", "symbols": ["UP", "RETRACT"]}},
        {"name": "weights", "type": {"type": "map", "values": {"type": "array", "items": "double"}}},
        {"name": "note", "type": "string"},
        {"name": "created_at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    ],
}
RECORD = {"user_id": Decimal("3.00"), "post_id": 7, "vote": "RETRACT", "weights": {"a": [0.5]}, "note": 'é "\\\n'}
RECORD["created_at"] = datetime.fromtimestamp(T, UTC)
PROTO = """
name: "votes.proto" package: "site" syntax: "proto3" dependency: "google/protobuf/timestamp.proto"
message_type { name: "Other" }
message_type { name: "Outer" nested_type {
  name: "Vote"
  field { name: "user_id" number: 1 type: TYPE_INT64 }
  field { name: "post_id" number: 2 type: TYPE_STRING }
  field { name: "vote" number: 3 type: TYPE_SINT32 }
  field { name: "venue" number: 4 type: TYPE_STRING }
  field { name: "created_at" number: 5 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
  field { name: "tags" number: 6 type: TYPE_STRING label: LABEL_REPEATED }
} }"""
TOPIC = SerializationContext("t", MessageField.VALUE)
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


@pytest.fixture
def writer():
    return SchemaRegistryClient.new_client({"url": "mock://"})


def path_of(message):
    return f"/schemas/ids/{int.from_bytes(message[1:5])}"


def read(answers, messages):
    with schema_registry(answers) as url:
        events, _, refusals = Registry(url).before(decode_events)(messages, wall_clock(), None)
    return list(events.objects()), refusals


def test_avro_beside_json_schema_and_plain_json(writer):
    avro = AvroSerializer(writer, json.dumps(ROW), conf=BY_TOPIC)(RECORD, TOPIC)
    answers = {path_of(avro): {"schema": json.dumps(ROW)}, "/schemas/ids/99": {"schema": "{}", "schemaType": "JSON"}}
    assert read(answers, [avro, b"\0\0\0\0c" + JSON, JSON]) == ([VOTE] * 3, [])


def test_a_change_in_avro_whose_row_is_another_schema(writer):
    origin = {"type": "record", "name": "Source", "fields": [{"name": "lsn", "type": ["null", "long"]}]}
    types = {"before": ["null", "site.Value"], "after": ["null", "site.Value"], "source": origin, "op": "string"}
    text = json.dumps(
        {"type": "record", "name": "Envelope", "fields": [{"name": n, "type": t} for n, t in types.items()]}
    )
    writer.register_schema("row", Schema(json.dumps(ROW), "AVRO"))
    serialize = AvroSerializer(writer, Schema(text, "AVRO", [SchemaReference("site.Value", "row", 1)]), conf=BY_TOPIC)
    message = serialize({"before": None, "after": RECORD, "source": {"lsn": 80}, "op": "c"}, TOPIC)
    answers = {
        path_of(message): {"schema": text, "references": [{"name": "site.Value", "subject": "row", "version": 1}]},
        "/subjects/row/versions/1?deleted=true": {"schema": json.dumps(ROW), "id": 1, "subject": "row", "version": 1},
    }
    assert read(answers, [message]) == ([Vote(ts=T * SECOND, user="3", item="7", value=0, log_position=80)], [])


def test_protobuf_keeps_a_zero_and_finds_a_nested_message(writer):
    file, pool = text_format.Parse(PROTO, descriptor_pb2.FileDescriptorProto()), descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
    pool.Add(file)
    vote = message_factory.GetMessageClass(pool.FindMessageTypeByName("site.Outer.Vote"))
    serialize = ProtobufSerializer(vote, writer, BY_TOPIC)
    message = serialize(vote(user_id=3, post_id="7", created_at={"seconds": T}, tags=["a"]), TOPIC)
    serialized = {"schemaType": "PROTOBUF", "schema": b64encode(file.SerializeToString()).decode()}
    answers = {path_of(message): serialized | {"schema": 'syntax = "proto3";'}}
    with pytest.raises(StreamprocError, match="no serialized Protobuf descriptor"):
        read(answers | {f"{path_of(message)}?format=serialized": answers[path_of(message)]}, [message])
    events, refusals = read(answers | {f"{path_of(message)}?format=serialized": serialized}, [message, message[:-1]])
    assert (events, [bad.message for bad in refusals]) == ([VOTE], [1])


def test_a_damaged_message_or_an_unknown_schema_harms_no_other(writer):
    good, chance = AvroSerializer(writer, json.dumps(ROW), conf=BY_TOPIC)(RECORD, TOPIC), random.Random(1)
    bad = [good[:size] for size in range(1, len(good))] + [good + b"\0", b"\0\0\0\0\x63{}", good + bytes(1 << 20)]
    bad += [good[:5] + chance.randbytes(40) for _ in range(300)]
    events, refusals = read({path_of(good): {"schema": json.dumps(ROW)}}, [each for one in bad for each in (one, good)])
    assert (events, [each.message for each in refusals]) == ([VOTE] * len(bad), list(range(0, 2 * len(bad), 2)))


def test_compiled_avro_reads_as_fastavro_does():
    inner = record(
        "Inner", flag="boolean", way={"type": "enum", "name": "Way", "symbols": ["A", "B"]}, none=record("No")
    )
    named, chance = {}, random.Random(2)
    schema = fastavro.parse_schema(record("Outer", a=["null", inner], b=["Inner", "long", "string"], c="string"), named)
    numbers, program = [0, -1, 63, -64, 64, 10**18, 2**63 - 1, -(2**63)], Program(schema, named)
    for _ in range(500):
        text = "".join(chance.choices('a"\\\n\0\x1f é😀', k=chance.randrange(90)))
        part = {"flag": chance.random() < 0.5, "way": chance.choice("AB"), "none": {}}
        value = {"a": chance.choice([None, part]), "b": chance.choice([part, text, *numbers]), "c": text}
        fastavro.schemaless_writer(file := BytesIO(), schema, value)
        body = file.getvalue()
        cut, whole, long, _ = program.run(
            [body[: chance.randrange(len(body))], body, body + b"\0", chance.randbytes(9)]
        )
        assert (cut, json.loads(whole), long) == (b"", value, b"")


def test_without_a_registry_a_framed_message_names_the_setting():
    assert "--schema-registry" in decode_events([b"\0\0\0\0\1abc"], wall_clock()).refusals[0].reason


def test_a_registry_that_fails_rejects_nothing_and_shows_no_password():
    message, password = b"\0\0\0\0\1" + JSON, "s3cret@/"
    answers = {"/schemas/ids/1": {"error_code": 50001, "message": "Store down"}}
    with schema_registry(answers, "Basic " + b64encode(f"key:{password}".encode()).decode()) as url:
        registry = Registry(url.replace("//", f"//key:{quote(password, safe='')}@"))
        for failing, kind, words in [
            (registry, UnreachableError, "Store down"),
            (Registry(f"http://key:s3cret@127.0.0.1:{free_port()}"), UnreachableError, "Connect"),
            (Registry(url.replace("//", "//key:s3cret@")), StreamprocError, "Unauthorized"),
        ]:
            with pytest.raises(kind, match=words) as failure:
                failing.to_json([message])
            assert (failure.type, "s3cret" in str(failure.value)) == (kind, False)
        answers["/schemas/ids/1"] = {"schema": "{}", "schemaType": "JSON"}
        assert registry.to_json([message]) == ([JSON], [])

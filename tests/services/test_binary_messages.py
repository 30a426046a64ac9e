"""Avro and Protobuf messages, as Confluent's serializers and protoc make them, and the registry's failures."""

import base64
import importlib.resources
import json
import ssl

import pytest
import trustme
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from grpc_tools import protoc

from formats import (
    NUMBERED,
    TIME,
    datum,
    files,
    post,
    receiver,
    record,
    rejects,
    rows,
    rows_of_file,
    rows_of_messages,
    run,
    spec,
    wait_until_counted,
)
from hosts import Host
from processes import free_port
from schema_registry import schema_registry

pytestmark = pytest.mark.formats
PLACE = 'syntax = "proto3"; package geo; message Place { string city = 1; }'
SHOP = """
syntax = "proto3";
package shop;
import "geo/place.proto";
import "google/protobuf/duration.proto";
import "google/protobuf/struct.proto";
import "google/protobuf/wrappers.proto";
message Unused {}
message Order {
  map<int32, string> notes = 1;
  message Part { string name = 1; repeated Part parts = 2; }
  geo.Place ship_to = 2;
  google.protobuf.UInt64Value code = 3;
  google.protobuf.Duration wait = 4;
  google.protobuf.Struct extra = 5;
  oneof pay { int32 cash = 6; string card = 7; }
  float weight = 8;
}
"""
ORDER = {
    "notes": {"10": "b", "9": "a"},
    "shipTo": {"city": "Oslo"},
    "code": str(2**64 - 1),
    "wait": "1.500s",
    "extra": {"z": 1, "a": [True]},
    "cash": 0,
    "weight": 0.1,
}
ORDER_FIELDS = [*ORDER, "card"]
ORDER_ROW = {
    "notes": '{"9":"a","10":"b"}',
    "shipTo": '{"city":"Oslo"}',
    "code": str(2**64 - 1),
    "wait": "1.500s",
    "extra": '{"a":[true],"z":1.0}',
    "cash": "0",
    "weight": "0.1",
}


@pytest.fixture
def registry():
    with schema_registry() as server:
        yield server


@pytest.fixture
def shop(tmp_path):
    """Compiles SHOP to `shop.desc`, and makes its messages."""
    (tmp_path / "geo").mkdir()
    (tmp_path / "geo/place.proto").write_text(PLACE)
    (tmp_path / "shop.proto").write_text(SHOP)
    paths = [f"-I{tmp_path}", f"-I{importlib.resources.files('grpc_tools') / '_proto'}"]
    assert protoc.main(["protoc", *paths, "--include_imports", f"-o{tmp_path}/shop.desc", "shop.proto"]) == 0
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "shop.desc").read_bytes()).file:
        pool.Add(file)
    return lambda name, fields: json_format.ParseDict(
        fields, message_factory.GetMessageClass(pool.FindMessageTypeByName(name))()
    )


def avro(decoder):
    return {"type": "avro_stream", "avroBytesDecoder": decoder}


def protobuf(decoder):
    return {"type": "protobuf", "protoBytesDecoder": decoder}


def framed(schema_id, payload, magic=b"\0"):
    return magic + schema_id.to_bytes(4, "big") + payload


def numbered(number):
    return datum(NUMBERED, {"time": TIME, "id": number, "note": "é"})


def read_one(folder, decoder, status=0):
    """A file is one message."""
    folder.mkdir()
    (folder / "one.in").write_bytes(framed(1, numbered(7)))
    output = run(folder, spec(files(folder), avro(decoder), "id:long"), "--verbose", status=status)
    return output if status else rows(folder)


@pytest.mark.parametrize("way", ["set", "source", "inline"])
def test_a_protobuf_type_from_the_spec(tmp_path, shop, way):
    decoder = {
        "set": {"type": "file", "descriptor": str(tmp_path / "shop.desc")},
        "source": {"type": "file", "descriptor": (tmp_path / "shop.proto").as_uri()},
        "inline": {
            "type": "inline",
            "descriptorString": base64.encodebytes((tmp_path / "shop.desc").read_bytes()).decode(),
        },
    }[way]
    assert "shop.Order, shop.Order.Part" in run(
        tmp_path, spec(files(tmp_path), protobuf(decoder)), command="check", status=2
    )
    input_format = protobuf(decoder | {"protoMessageType": "Order"})
    message = shop("shop.Order", ORDER).SerializeToString()
    assert rows_of_messages(tmp_path, [message], input_format, *ORDER_FIELDS) == [ORDER_ROW]


def test_protobuf_from_confluents_serializer_with_references_and_a_recursive_type(tmp_path, shop, registry):
    registry.add("a place/1", PLACE, "PROTOBUF")
    registry.add("t-value", SHOP, "PROTOBUF", **{"a place/1": "geo/place.proto"})
    order = shop("shop.Order", ORDER)
    serializer = ProtobufSerializer(
        type(order), SchemaRegistryClient({"url": registry.url}), {"auto.register.schemas": False}
    )
    part = shop("shop.Order.Part", {"name": "saw", "parts": [{"name": "blade"}]}).SerializeToString()
    registry.add("geo/place.proto", PLACE, "PROTOBUF")
    messages = [serializer(order, SerializationContext("t", MessageField.VALUE)), framed(2, b"\x04\x02\x00" + part)]
    assert rows_of_messages(tmp_path, messages, protobuf(registry.decoder()), *ORDER_FIELDS, "name", "parts:json") == [
        {"name": "saw", "parts": '[{"name":"blade"}]'},
        ORDER_ROW,
    ]


def test_a_registered_text_with_confluents_own_imports_and_a_maps_entry_spelt_out(tmp_path, registry):
    text = """syntax = "proto3"; import "confluent/meta.proto"; import "confluent/type/decimal.proto";
    message Sale {
      repeated TagsEntry tags = 1;
      message TagsEntry { option map_entry = true; string key = 1; string value = 2; }
      message Line { confluent.type.Decimal price = 1 [(confluent.field_meta) = {doc: "net"}]; }
    }"""
    registry.add("sale", text, "PROTOBUF")
    minus_1234_at_scale_2 = b"\x0a\x06\x0a\x02\xfb\x2e\x18\x02"
    messages = [framed(1, b"\x04\x00\x02" + minus_1234_at_scale_2), framed(1, b"\x00\x0a\x06\x0a\x01k\x12\x01v")]
    found = rows_of_messages(tmp_path, messages, protobuf(registry.decoder()), "price:double", "tags")
    assert found == [{"price": -12.34}, {"tags": '{"k":"v"}'}]


def test_avro_references_and_schemas_that_cannot_be_used(tmp_path, registry):
    place = record("geo.Place", city="string")
    registry.add("place", place)
    ids = [
        registry.add("trip", record("Trip", to="geo.Place"), place="geo.Place"),
        registry.add("lost", record("Lost", to="geo.Gone")),
        registry.add("other", PLACE, "PROTOBUF"),
    ]
    messages = [framed(number, datum(place, {"city": "Oslo"})) for number in ids]
    assert rows_of_messages(tmp_path, messages, avro(registry.decoder()), "to") == [{"to": '{"city":"Oslo"}'}]
    lost, other = (reject["reason"] for reject in rejects(tmp_path))
    assert "geo.Gone" in lost and "is for Protobuf" in other


def test_each_bad_avro_message_among_good_ones_is_one_reject(tmp_path):
    messages = [framed(-5 % 2**32, numbered(number), b"\1") for number in range(3000)]
    bad = {0: messages[0] + b"more", 1023: messages[1023][:-2] + b"\xff\xff", 1024: b"", 2999: framed(6, b"", b"\1")}
    decoder = {"type": "multiple_schemas_inline", "schemas": {"-5": NUMBERED}}
    sent = [bad.get(index, message) for index, message in enumerate(messages)]
    found = rows_of_messages(tmp_path, sent, avro(decoder), "id:long", "note")
    assert {row["id"] for row in found} == set(range(3000)) - set(bad)
    assert [reject["position"] for reject in rejects(tmp_path)] == [index + 1 for index in bad]


def test_a_file_of_one_message_that_has_grown_is_an_error(tmp_path):
    input_format = avro({"type": "schema_inline", "schema": json.dumps(NUMBERED)})
    assert rows_of_file(tmp_path, numbered(7), input_format, "id:long") == [{"id": 7}]
    (tmp_path / "file.in").write_bytes(numbered(7) + numbered(8))
    assert "a file is one message" in run(tmp_path, spec(files(tmp_path), input_format, "id:long"), status=1)


def test_known_schemas_serve_through_an_outage_and_a_new_one_waits(tmp_path, registry):
    old, new = registry.add("old", NUMBERED), registry.add("new", NUMBERED)
    decoder = registry.decoder(url=f"http://127.0.0.1:{free_port()}", urls=[registry.url])
    with receiver(tmp_path, avro(decoder), "id:long") as host:
        post(host, [framed(old, numbered(0))])
        host.wait_for_records(1)
        registry.is_down = True
        post(host, [framed(old, numbered(1))])
        host.wait_for_records(2)
        post(host, [framed(old, numbered(2)), framed(new, numbered(3))])
        host.wait_for_log("connecting again", 2)
        registry.is_down = False
        host.wait_for_records(4)
        assert host.lost_and_repeated(4) == (0, 0) and not rejects(tmp_path)
    assert registry.asked.count(f"/schemas/ids/{old}") == 1


def test_credentials_are_sent_and_wrong_ones_stop_the_job_without_showing(tmp_path, registry, monkeypatch):
    registry.add("numbered", NUMBERED)
    registry.required_headers = {
        "Authorization": "Basic " + base64.b64encode(b"ann:se:same").decode(),
        "X-Team": "blue",
    }
    monkeypatch.setenv("LOGIN", "ann:se:same")
    provided = {
        "druid.dynamic.config.provider": {"type": "environment", "variables": {"basic.auth.user.info": "LOGIN"}}
    }
    for name, keys in {
        "given": {"config": {"basic.auth.credentials.source": "USER_INFO", "basic.auth.user.info": "ann:se:same"}},
        "provided": {"config": provided},
        "in the url": {"url": registry.url.replace("//", "//ann:se%3Asame@")},
    }.items():
        assert read_one(tmp_path / name, registry.decoder(headers={"X-Team": "blue"}, **keys)) == [{"id": 7}]
    for name, keys in {
        "wrong": {"config": {"schema.registry.basic.auth.user.info": "ann:hunter2"}},
        "wrong url": {"url": registry.url.replace("//", "//ann:hunter2@")},
    }.items():
        error = read_one(tmp_path / name, registry.decoder(**keys), status=2)
        assert "401" in error and "hunter2" not in error and not rejects(tmp_path / name)


def test_a_wrong_path_is_no_unknown_schema(tmp_path, registry):
    assert "check its url" in read_one(tmp_path / "job", registry.decoder(url=registry.url + "/api"), status=2)


def test_tls_with_a_private_authority_and_a_client_certificate(tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("hydrant.example").private_key_and_cert_chain_pem.write_to_path(tmp_path / "own.pem")
    trust = {"schema.registry.ssl.truststore.location": str(tmp_path / "ca.pem")}
    own = {"schema.registry.ssl.keystore.location": str(tmp_path / "own.pem")}
    with schema_registry(tls) as registry:
        registry.add("numbered", NUMBERED)
        assert read_one(tmp_path / "both", registry.decoder(config=trust | own)) == [{"id": 7}]
        assert "certificate" in read_one(tmp_path / "stranger", registry.decoder(config=own), status=2)


@pytest.mark.kafka
def test_keys_and_values_from_kafka_through_confluents_serializer(tmp_path, kafka, registry):
    kafka.create("binary", 1)
    client, producer = SchemaRegistryClient({"url": registry.url}), kafka.producer()
    parts = {MessageField.KEY: '"string"', MessageField.VALUE: json.dumps(NUMBERED)}
    for part, schema in parts.items():
        registry.add(f"binary-{part.value}", schema)

    def serialized(part, value):
        return AvroSerializer(client, parts[part])(value, SerializationContext("binary", part))

    for number, key in enumerate([serialized(MessageField.KEY, "é" * 70), None, b"no frame"]):
        producer.produce("binary", serialized(MessageField.VALUE, {"time": TIME, "id": number, "note": ""}), key)
    assert producer.flush(60) == 0
    properties = {"bootstrap.servers": kafka.address}
    firehose = {"type": "kafka", "topic": "binary", "consumerProperties": properties, "useEarliestOffset": True}
    both = avro(registry.decoder())
    input_format = {"type": "kafka", "valueFormat": both, "keyFormat": both, "keyColumnName": "user"}
    with Host(tmp_path, spec(firehose, input_format, "id:long", "user")) as host:
        wait_until_counted(host, 3)
        assert host.sources()["kafka"]["plugins"].keys() == {"hydrant-avro", "hydrant-kafka"}
    assert rows(tmp_path) == [{"id": 0, "user": "é" * 70}, {"id": 1}, {"id": 2}]
    [reject] = rejects(tmp_path)
    assert (reject["position"], reject["stored"]) == (2, "partial") and "the key cannot be read" in reject["reason"]

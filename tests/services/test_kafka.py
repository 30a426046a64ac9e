"""The kafka plugin against a real broker."""

import contextlib
import json
import os
import random
import re
import signal
import socket
import ssl
import threading
import time
from pathlib import Path

import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.cimpl import NewPartitions

from connectors import passed_checks
from hosts import HYDRANT, Host, duck, hydrant, numbered, numbered_spec
from processes import free_port, wait_until

pytestmark = pytest.mark.kafka
API_VERSIONS = (18).to_bytes(2, "big")


@pytest.fixture
def topic(request):
    return request.node.name.removeprefix("test_").replace("[", "-").rstrip("]")


def spec(kafka, topic, source=None, properties=None, **config):
    properties = {"bootstrap.servers": kafka.address} | (properties or {})
    firehose = {"type": "kafka", "topic": topic, "consumerProperties": properties, "useEarliestOffset": True}
    return numbered_spec(firehose | config, source)


def offsets(host, source="kafka"):
    checkpoint = host.sources().get(source, {}).get("checkpoint", {})
    return [position["offset"] for position in checkpoint.values()]


def refusal(folder, job, status):
    host = Host(folder, job)
    return hydrant("run", host.spec, "--data-dir", folder, status=status)


def shut_down(broker):
    """A broker that stops in good order gives its partitions up at once."""
    broker.process.terminate()
    broker.process.wait(60)


def read_all(folder, job, count):
    with Host(folder, job) as host:
        host.wait_for_records(count)
        host.stop()
    return host


def test_the_kit(kafka, monkeypatch):
    monkeypatch.setenv("KAFKA_BOOTSTRAP_SERVERS", kafka.address)
    report = hydrant("plugins", "test", HYDRANT.with_name("libhydrant_kafka.so"), "--type", "kafka", "--seed", 1)
    assert "trimmed-position" in passed_checks(report)


def test_a_million_records_through_kills_a_broker_restart_aborts_and_a_second_host(tmp_path, kafka, topic):
    total, step, chance = 1_000_000, 10_000, random.Random(9)
    kafka.create(topic, 4)
    producer = kafka.producer(**{"transactional.id": topic, "linger.ms": "20"})
    producer.init_transactions(60)

    def transact(ids, is_aborted=False):
        producer.begin_transaction()
        for number in ids:
            producer.produce(topic, numbered(number), partition=number % 4)
        producer.flush()
        producer.abort_transaction(60) if is_aborted else producer.commit_transaction(60)

    def produce(starts):
        for start in starts:
            transact(range(start, start + 500), is_aborted=True)
            transact(range(start, start + step))

    hosts = [Host(tmp_path, spec(kafka, topic, "a"))]
    try:
        hosts[0].start()
        for turn, start in enumerate(range(0, total, 5 * step)):
            producing = threading.Thread(target=produce, args=[range(start, start + 5 * step, step)])
            producing.start()
            time.sleep(chance.uniform(0.2, 0.9))
            chance.choice(hosts).restart()
            producing.join()
            if turn == 6:
                hosts[0].wait_for_records(start)
                kafka.kill()
                hosts[0].wait_for_log("cannot reach Kafka")
                kafka.start()
            if turn == 12:
                hosts[0].wait_for_records(start)
                first = hosts[0]
                hosts.append(Host(tmp_path, spec(kafka, topic, "b", share={"index": 1, "of": 2})))
                hosts[1].start()
                hosts[1].wait_for_log('the source "a" holds')
                first.kill()
                hosts[0] = Host(tmp_path, spec(kafka, topic, "a", share={"index": 0, "of": 2}))
                hosts[0].start()
        hosts[0].wait_for_records(total)
        assert hosts[0].lost_and_repeated(total) == (0, 0)
        assert hosts[0].sources()["b"]["counters"]["processed"] > 100_000
    finally:
        for host in hosts:
            host.kill()


def test_a_start_at_the_end_is_committed_before_any_row_and_binds_hosts_that_join_later(tmp_path, kafka, topic):
    kafka.create(topic, 2)
    kafka.send(topic, map(numbered, range(100, 110)), 2)
    half = [
        spec(kafka, topic, f"s{index}", useEarliestOffset=False, share={"index": index, "of": 2}) for index in (0, 1)
    ]
    with Host(tmp_path, half[0]) as host:
        host.wait_until("the start is stored", lambda: offsets(host, "s0") == [5, 5])
    kafka.send(topic, map(numbered, range(10)), 2)
    read_all(tmp_path, half[0], 5)
    assert read_all(tmp_path, half[1], 10).lost_and_repeated(10) == (0, 0)


def test_a_topic_that_one_host_has_waited_for_is_read_from_its_start_by_all(tmp_path, kafka, topic):
    half = [
        spec(kafka, topic, f"s{index}", useEarliestOffset=False, share={"index": index, "of": 2}) for index in (0, 1)
    ]
    with Host(tmp_path, half[0]) as host:
        host.wait_until("its wait is stored", lambda: host.sources().get("s0", {}).get("checkpoint"))
    kafka.create(topic, 2)
    kafka.send(topic, map(numbered, range(10)), 2)
    read_all(tmp_path, half[1], 5)
    assert read_all(tmp_path, half[0], 10).lost_and_repeated(10) == (0, 0)


def test_an_outage_of_the_host_makes_no_record_late(tmp_path, kafka, topic):
    kafka.create(topic, 1)
    producer, sent = kafka.producer(), int(time.time() - 3 * 3600) * 1000
    producer.produce(topic, json.dumps({"time": sent, "id": 0}), timestamp=sent)
    assert producer.flush(60) == 0
    job = spec(kafka, topic)
    job["ioConfig"]["lateMessageRejectionPeriod"] = "PT1H"
    assert read_all(tmp_path, job, 1).lost_and_repeated(1) == (0, 0)


def test_a_retired_source_hands_its_partitions_over_through_reset(tmp_path, kafka, topic):
    kafka.create(topic, 2)
    kafka.send(topic, map(numbered, range(10)), 2)
    read_all(tmp_path, spec(kafka, topic, "old"), 10)
    kafka.send(topic, map(numbered, range(10, 20)), 2)
    with Host(tmp_path, spec(kafka, None, "new", topicPattern="a_retired.*")) as host:
        host.wait_for_log("--source old --to current")
        hydrant("reset", host.table, "--source", "old", "--to", "current", "--yes")
        host.wait_for_records(20)
        assert host.lost_and_repeated(20) == (0, 0)


def test_the_position_moves_when_every_row_is_dropped(tmp_path, kafka, topic):
    kafka.create(topic, 1)
    kafka.send(topic, map(numbered, range(10)))
    job = spec(kafka, topic, properties={"group.id": "monitored"})
    job["dataSchema"]["transformSpec"] = {"filter": {"type": "false"}}
    metrics = free_port()
    with Host(tmp_path, job, "--metrics", f"127.0.0.1:{metrics}", metrics_port=metrics) as host:
        host.wait_until("all is read", lambda: host.metric("kafka_lag") == 0)
        host.stop()
    assert offsets(host) == [10] and host.sources()["kafka"]["counters"]["thrownAway"] == 10
    monitor = Consumer({"bootstrap.servers": kafka.address, "group.id": "monitored"})
    wait_until("the group has it too", lambda: monitor.committed([TopicPartition(topic, 0)], 30)[0].offset == 10)
    monitor.close()


def test_a_topic_that_was_made_again_is_an_error_even_when_it_is_longer(tmp_path, kafka, topic):
    kafka.create(topic, 1)
    kafka.send(topic, map(numbered, range(5)))
    host = read_all(tmp_path, spec(kafka, topic), 5)
    kafka.admin.delete_topics([topic])[topic].result()
    wait_until("it is gone", lambda: topic not in kafka.admin.list_topics(timeout=60).topics)
    with Host(tmp_path, spec(kafka, topic)) as waiting:
        waiting.wait_for_log("create it, or fix the name; connecting again")
    kafka.create(topic, 1)
    kafka.send(topic, map(numbered, range(5, 20)))
    message = refusal(tmp_path, spec(kafka, topic), 1)
    assert "made again" in message and "hydrant reset" in message
    hydrant("reset", host.table, "--to", "earliest", "--yes")
    assert read_all(tmp_path, spec(kafka, topic), 20).lost_and_repeated(20) == (0, 0)


@pytest.mark.parametrize("remedy", ["automatic", "reset"])
def test_a_position_that_retention_has_passed_is_an_error(tmp_path, kafka, topic, remedy):
    kafka.create(topic, 1)
    kafka.send(topic, map(numbered, range(5)))
    host = read_all(tmp_path, spec(kafka, topic, "old"), 5)
    hydrant("reset", host.table, "--to", "current", "--yes")
    kafka.send(topic, map(numbered, [98, 99, 5, 6]))
    next(iter(kafka.admin.delete_records([TopicPartition(topic, 0, 7)]).values())).result()
    job = spec(kafka, topic)
    message = refusal(tmp_path, job, 1)
    assert "offsets 5 to 6" in message and "hydrant reset" in message
    if remedy == "reset":
        hydrant("reset", host.table, "--source", "kafka", "--to", json.dumps({f"{topic}/0": "earliest"}), "--yes")
    else:
        job["tuningConfig"]["resetOffsetAutomatically"] = True
    host = read_all(tmp_path, job, 7)
    assert host.lost_and_repeated(7) == (0, 0) and ("offsets 5 to 6" in host.output()) == (remedy == "automatic")


def without_epochs(table):
    """As the first release stored its positions."""
    for commit in Path(table).glob("_delta_log/*.json"):
        commit.write_text(re.sub(r',\\"leaderEpoch\\":\d+', "", commit.read_text()))


@pytest.mark.long
def test_a_partition_that_was_cut_back_while_the_host_was_down_is_noticed_and_not_read_again(tmp_path, kafka):
    """Of 10 records that were read, an election loses 4. `regrown` then gets 8 more, and `whole` loses none."""
    cases = [
        "regrown-stop",
        "regrown-auto",
        "short-stop",
        "short-auto",
        "short-old-auto",
        "whole-stop",
        "whole-old-stop",
    ]
    jobs = {name: spec(kafka, name, resetOffsetAutomatically=name.endswith("auto")) for name in cases}
    kept = {}
    for name in cases:
        (tmp_path / name).mkdir()
        kafka.create(name, 1)
        kafka.send(name, map(numbered, range(6)))
        kept[name] = kafka.segment(name).stat().st_size
        kafka.send(name, map(numbered, range(6, 10)))
        table = read_all(tmp_path / name, jobs[name], 10).table
        if "old" in name:
            without_epochs(table)
        if "whole" in name:
            kafka.send(name, map(numbered, range(10, 12)))
    kafka.kill()
    for name in cases:
        if "whole" not in name:
            os.truncate(kafka.segment(name), kept[name])
    kafka.start()
    for name in cases:
        folder, later = tmp_path / name, range(12 if "whole" in name else 10, 18)
        kafka.send(name, map(numbered, [] if "short" in name else later))
        if name in ["regrown-stop", "short-stop"]:
            target = json.dumps({f"{name}/0": 6}, separators=(",", ":"))
            message = refusal(folder, jobs[name], 1)
            assert "lost the offsets 6 to 9" in message and f"--to '{target}'" in message
            hydrant("reset", folder / "t", "--to", target, "--yes")
        with Host(folder, jobs[name]) as host:
            host.wait_for_log("reading 1 partitions")
            kafka.send(name, map(numbered, later if "short" in name else []))
            host.wait_for_records(18)
            assert host.lost_and_repeated(18) == (0, 0), name
            assert ("lost the offsets 6 to 9" in host.output()) == name.endswith("auto")


def test_a_topic_that_is_not_there_yet_is_waited_for_and_read_from_its_start(tmp_path, kafka, topic):
    jobs = [spec(kafka, topic, useEarliestOffset=False), spec(kafka, None, topicPattern=topic, useEarliestOffset=False)]
    for index, job in enumerate(jobs):
        (tmp_path / str(index)).mkdir()
        with Host(tmp_path / str(index), job) as host:
            host.wait_for_log("connecting again", times=2)
    kafka.create(topic, 2)
    kafka.send(topic, map(numbered, range(4)), 2)
    for index, job in enumerate(jobs):
        host = read_all(tmp_path / str(index), job, 4)
        assert host.lost_and_repeated(4) == (0, 0) and offsets(host) == [2, 2]


@pytest.mark.long
def test_a_partition_without_a_leader_holds_up_no_other(tmp_path, kafka, topic):
    def leader():
        return kafka.admin.list_topics(topic, timeout=60).topics[topic].partitions[1].leader

    def send(partition, ids):
        """With the time of the event, long before the hosts started."""
        producer = kafka.producer()
        for number in ids:
            producer.produce(topic, numbered(number), partition=partition, timestamp=int(time.time() - 3600) * 1000)
        assert producer.flush(60) == 0

    for name in ["broker", "resumed", "first"]:
        (tmp_path / name).mkdir()
    with kafka.second_broker(tmp_path / "broker") as broker:
        kafka.create(topic, 2, brokers=[1, 2])
        kafka.send(topic, map(numbered, range(10, 14)), 2)
        read_all(tmp_path / "resumed", spec(kafka, topic), 4)
        shut_down(broker)
        wait_until("it has no leader", lambda: leader() == -1)
        first_run = spec(kafka, topic, useEarliestOffset=False)
        with Host(tmp_path / "resumed", spec(kafka, topic)) as resumed, Host(tmp_path / "first", first_run) as first:
            for host in [resumed, first]:
                host.wait_for_log(f"no leader answers for {topic}/1; the other partitions go on")
            send(0, range(5))
            resumed.wait_for_records(9)
            first.wait_for_records(5)
            first.stop()
            broker.start()
            wait_until("it has a leader", lambda: leader() == 2)
            send(1, range(5, 10))
            first.start()
            for host, count in [(resumed, 14), (first, 10)]:
                host.wait_for_records(count)
                assert host.lost_and_repeated(count) == (0, 0)
        kafka.admin.delete_topics([topic])[topic].result()
        shut_down(broker)


def test_binary_keys_and_headers_are_kept_whole(tmp_path, kafka, topic):
    kafka.create(topic, 1)
    producer, keys = kafka.producer(), [b"\x00\xfe\n", b"\x00\xff\n", "Köln".encode()]
    for key in keys:
        producer.produce(topic, numbered(0), key=key, headers={"trace": key})
    producer.flush()
    job = spec(kafka, topic)
    job["dataSchema"]["dimensionsSpec"] = {"dimensions": ["kafka.key", "kafka.header.trace"]}
    table = read_all(tmp_path, job, 3).table
    rows = duck().execute(f"select * exclude (__time) from delta_scan('{table}') order by all").fetchall()
    assert rows == [(text, text, 1) for text in ["0x00fe0a", "0x00ff0a", "Köln"]]


def test_a_position_behind_an_open_transaction_is_not_lost(tmp_path, kafka, topic):
    kafka.create(topic, 1)
    kafka.send(topic, map(numbered, range(5)))
    producer = kafka.producer(**{"transactional.id": topic})
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(topic, numbered(5))
    producer.flush()
    read_all(tmp_path, spec(kafka, topic, properties={"isolation.level": "read_uncommitted"}), 6)
    with Host(tmp_path, spec(kafka, topic, resetOffsetAutomatically=True)) as host:
        host.wait_for_log("reading 1 partitions")
        producer.commit_transaction(60)
        kafka.send(topic, [numbered(6)])
        host.wait_until("it has read all", lambda: offsets(host) == [8])
        assert host.lost_and_repeated(7) == (0, 0)


def test_gaps_are_no_loss_and_the_lag_reaches_zero_behind_a_marker(tmp_path, kafka, topic):
    kafka.create(topic, 1)
    producer = kafka.producer(**{"transactional.id": topic})
    producer.init_transactions(60)
    for number, end in enumerate([producer.commit_transaction] * 2 + [producer.abort_transaction]):
        producer.begin_transaction()
        producer.produce(topic, numbered(number))
        producer.flush()
        end(60)
    metrics = free_port()
    with Host(tmp_path, spec(kafka, topic), "--metrics", f"127.0.0.1:{metrics}", metrics_port=metrics) as host:
        host.wait_until("there is no lag", lambda: host.metric("kafka_lag") == 0)
        host.stop()
    assert offsets(host) == [6] and host.lost_and_repeated(2) == (0, 0)


def test_a_paused_host_that_wakes_after_its_successor_commits_nothing(tmp_path, kafka, topic):
    kafka.create(topic, 1)
    kafka.send(topic, map(numbered, range(5)))
    with Host(tmp_path, spec(kafka, topic)) as paused:
        paused.wait_for_records(5)
        paused.process.send_signal(signal.SIGSTOP)
        kafka.send(topic, map(numbered, range(5, 10)))
        with Host(tmp_path, spec(kafka, topic), "--take-over") as successor:
            successor.wait_for_records(10)
            paused.process.send_signal(signal.SIGCONT)
            assert paused.process.wait(60) == 3
            assert successor.lost_and_repeated(10) == (0, 0)


def test_a_bad_line_costs_only_itself_and_a_tombstone_nothing(tmp_path, kafka, topic):
    kafka.create(topic, 1)
    kafka.send(topic, [b"\n".join([numbered(0), b'{"time": ?', numbered(1)]), None, numbered(2)])
    host = read_all(tmp_path, spec(kafka, topic), 3)
    (reject,) = map(json.loads, hydrant("rejects", host.table, "--json").splitlines())
    assert (reject["origin"], reject["position"], reject["raw"]) == (f"{topic}/0", 0, '{"time": ?')
    assert host.lost_and_repeated(3) == (0, 0)


def test_new_partitions_and_topics_are_read_from_their_start(tmp_path, kafka):
    kafka.create("grows-1", 1)
    with Host(tmp_path, spec(kafka, None, topicPattern=r"grows-\d", useEarliestOffset=False)) as host:
        host.wait_until("the start is stored", lambda: offsets(host))
        kafka.admin.create_partitions([NewPartitions("grows-1", 3)])["grows-1"].result()
        for name in ["grows-2", "grows-2b"]:
            kafka.create(name, 1)
            kafka.send(name, map(numbered, range(6, 9)))
        kafka.send("grows-1", map(numbered, range(6)), 3)
        host.wait_for_records(9)
        assert host.lost_and_repeated(9) == (0, 0)


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_a_supervisor_spec_with_key_headers_timestamp_and_topic(tmp_path, kafka, topic, codec):
    kafka.create(topic, 1)
    producer = kafka.producer(**{"compression.type": codec})
    value = json.dumps({"padding": "x" * 999}).encode()
    producer.produce(topic, value, key=b'{"k":"ACME"}', timestamp=1714979289000, headers={"env": b"prod"})
    producer.flush()
    formats = {"valueFormat": {"type": "json"}, "keyFormat": {"type": "json"}, "headerFormat": {"type": "string"}}
    io = spec(kafka, topic)["ioConfig"]["firehose"] | {"inputFormat": {"type": "kafka", **formats}, "taskCount": 1}
    schema = numbered_spec({})["dataSchema"] | {
        "timestampSpec": {"column": "kafka.timestamp", "format": "millis"},
        "dimensionsSpec": {"dimensions": ["kafka.key", "kafka.header.env", "kafka.topic"]},
    }
    tuning = {"type": "kafka", "intermediatePersistPeriod": "PT0.2S"}
    host = read_all(
        tmp_path, {"type": "kafka", "spec": {"dataSchema": schema, "ioConfig": io, "tuningConfig": tuning}}, 1
    )
    rows = duck().execute(f"select epoch_ms(__time), * exclude (__time) from delta_scan('{host.table}')").fetchall()
    assert rows == [(1714979289000, "ACME", "prod", topic, 1)] and "warning" not in host.output()


def test_tls_and_sasl_under_their_java_names(tmp_path, kafka, topic):
    kafka.create(topic, 1)
    kafka.send(topic, [numbered(0)])

    def guarded(password, is_trusting=True):
        login = (
            f'org.apache.kafka.common.security.plain.PlainLoginModule required username="alice" password="{password}";'
        )
        trust = {"ssl.truststore.type": "PEM", "ssl.truststore.location": str(kafka.certificate)}
        sasl = {"security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN", "sasl.jaas.config": login}
        properties = {"bootstrap.servers": kafka.sasl_address} | sasl | (trust if is_trusting else {})
        return spec(kafka, topic, properties=properties)

    message = refusal(tmp_path, guarded("looking-glass"), 2)
    assert "check the user, the password" in message and "looking-glass" not in message
    assert "ssl.ca.location" in refusal(tmp_path, guarded("wonderland", is_trusting=False), 2)
    strict = guarded("wonderland")
    strict["ioConfig"]["firehose"]["consumerProperties"]["ssl.enabled.protocols"] = "TLSv1.3"
    assert "wonderland" not in read_all(tmp_path, strict, 1).output()


@pytest.mark.parametrize("protocols, is_agreed", [("TLSv1.2,TLSv1.3", True), ("TLSv1.3", False)])
def test_a_server_with_only_tls_1_2_is_refused_if_the_spec_says_so(tmp_path, kafka, protocols, is_agreed):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.load_cert_chain(kafka.certificate, kafka.certificate.with_suffix(".key"))
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        properties = {
            "bootstrap.servers": f"127.0.0.1:{server.getsockname()[1]}",
            "security.protocol": "SSL",
            "ssl.ca.location": str(kafka.certificate),
            "ssl.enabled.protocols": protocols,
        }
        outcome = contextlib.nullcontext() if is_agreed else pytest.raises(ssl.SSLError)
        with Host(tmp_path, spec(kafka, "any", properties=properties)), server.accept()[0] as connection, outcome:
            context.wrap_socket(connection, server_side=True).close()


def test_a_broker_that_hangs_up_in_a_login_is_an_outage(tmp_path, kafka, topic):
    login = {
        "security.protocol": "SASL_PLAINTEXT",
        "sasl.mechanism": "PLAIN",
        "sasl.username": "al",
        "sasl.password": "x",
    }
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        properties = login | {"bootstrap.servers": f"127.0.0.1:{server.getsockname()[1]}"}
        with Host(tmp_path, spec(kafka, topic, properties=properties)) as host:
            # The real broker answers the request for its versions. The next request begins the login.
            with server.accept()[0] as client, socket.create_connection(("127.0.0.1", kafka.port)) as broker:
                while (request := client.recv(65536))[4:6] == API_VERSIONS:
                    broker.sendall(request)
                    client.sendall(broker.recv(65536))
            server.close()
            host.wait_for_log("connecting again")


def test_java_values_beyond_librdkafkas_ranges_work(tmp_path, kafka, topic):
    kafka.create(topic, 1)
    kafka.send(topic, [numbered(0) + b" " * 200_000, numbered(1)])
    java = {"request.timeout.ms": 305_000, "metadata.max.age.ms": 86_400_000, "fetch.max.bytes": 50_000}
    assert read_all(tmp_path, spec(kafka, topic, properties=java), 2).lost_and_repeated(2) == (0, 0)


def test_a_rollback_reads_the_topic_again_from_where_it_was(tmp_path, kafka, topic):
    kafka.create(topic, 3)
    kafka.send(topic, map(numbered, range(300)), 3)
    good = spec(kafka, topic)
    table = read_all(tmp_path, good, 300).table
    version = json.loads(hydrant("status", table, "--json"))["version"]
    kafka.send(topic, map(numbered, range(300, 900)), 3)
    wrong = {"transformSpec": {"transforms": [{"type": "expression", "name": "id", "expression": "0"}]}}
    host = read_all(tmp_path, good | {"dataSchema": good["dataSchema"] | wrong}, 900)
    assert host.lost_and_repeated(900) == (600, 600)
    assert "After: 300 records" in hydrant("rollback", table, "--to", version, "--yes")
    assert offsets(host) == [100] * 3
    assert read_all(tmp_path, good, 900).lost_and_repeated(900) == (0, 0)

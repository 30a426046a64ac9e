//! The properties that set sizes, times and the client's ways.

use std::ops::RangeInclusive;

use hydrant_plugin::Result;
use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;

use super::given::Given;

/// Where librdkafka's own do not suit.
pub(super) const DEFAULTS: [(&str, &str); 6] = [
    ("client.id", "hydrant"),
    ("check.crcs", "true"),
    ("isolation.level", "read_committed"),
    // librdkafka's one second would leave the host idle each time that the prefetch queue has been full.
    ("fetch.queue.backoff.ms", "10"),
    // No group is joined, so this only bounds how long a close waits for a coordinator that is down.
    ("session.timeout.ms", "5000"),
    ("topic.metadata.refresh.interval.ms", "30000"),
];

/// What the guarantee rests on. Druid overrides these too.
pub(super) const FIXED: [(&str, &str); 5] = [
    ("auto.offset.reset", "error"),
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("enable.partition.eof", "false"),
    ("allow.auto.create.topics", "false"),
];

const IDLE: &str = "connections.max.idle.ms";
const INT_MAX: i64 = i32::MAX as i64;

/// Java's name, librdkafka's, and the values that work here. Java takes more, and the nearest serves the same end.
#[rustfmt::skip]
const NUMBERS: [(&str, &str, RangeInclusive<i64>); 16] = [
    // With less, librdkafka closes a connection while a fetch waits on it.
    (IDLE, IDLE, 5000..=INT_MAX),
    ("fetch.max.bytes", "fetch.max.bytes", 1000..=2_147_483_135),
    // The requests for a partition's bounds queue behind a fetch, and would time out as if it had no leader.
    ("fetch.max.wait.ms", "fetch.wait.max.ms", 0..=1000),
    ("fetch.wait.max.ms", "fetch.wait.max.ms", 0..=1000),
    ("fetch.min.bytes", "fetch.min.bytes", 1..=100_000_000),
    ("max.partition.fetch.bytes", "max.partition.fetch.bytes", 1..=1_000_000_000),
    ("metadata.max.age.ms", "topic.metadata.refresh.interval.ms", 100..=3_600_000),
    ("metadata.recovery.rebootstrap.trigger.ms", "metadata.recovery.rebootstrap.trigger.ms", 1000..=INT_MAX),
    ("receive.buffer.bytes", "socket.receive.buffer.bytes", 0..=100_000_000),
    ("reconnect.backoff.max.ms", "reconnect.backoff.max.ms", 0..=3_600_000),
    ("reconnect.backoff.ms", "reconnect.backoff.ms", 0..=3_600_000),
    ("request.timeout.ms", "socket.timeout.ms", 2000..=300_000),
    ("retry.backoff.max.ms", "retry.backoff.max.ms", 1..=300_000),
    ("retry.backoff.ms", "retry.backoff.ms", 1..=300_000),
    ("send.buffer.bytes", "socket.send.buffer.bytes", 0..=100_000_000),
    ("socket.connection.setup.timeout.ms", "socket.connection.setup.timeout.ms", 1000..=INT_MAX),
];

/// They steer only the Java client's insides, or a group's membership.
const WITHOUT_EFFECT: &[&str] = &[
    "auto.commit.interval.ms",
    "auto.include.jmx.reporter",
    "default.api.timeout.ms",
    "exclude.internal.topics",
    "group.instance.id",
    "group.protocol",
    "group.remote.assignor",
    "heartbeat.interval.ms",
    "internal.leave.group.on.close",
    "internal.throw.on.fetch.stable.offset.unsupported",
    "max.poll.interval.ms",
    "max.poll.records",
    "metric.reporters",
    "metrics.num.samples",
    "metrics.recording.level",
    "metrics.sample.window.ms",
    "partition.assignment.strategy",
    "session.timeout.ms",
    "share.acknowledgement.mode",
    "share.acquire.mode",
    "socket.connection.setup.timeout.max.ms",
];

pub(super) fn translate(given: &mut Given, native: &mut ClientConfig) -> Result<()> {
    given.ignore(WITHOUT_EFFECT);
    for (key, _) in FIXED {
        given.ignore(&[key, &format!("topic.{key}")]);
    }
    // Before Kafka 3.0, it meant only the first address of a name.
    if given.get("client.dns.lookup") == Some("default") {
        given.take("client.dns.lookup");
    }
    // Java's -1 and librdkafka's 0, its default, both keep a connection for ever.
    if given
        .get(IDLE)
        .is_some_and(|millis| millis.parse().is_ok_and(|millis: i64| millis <= 0))
    {
        given.take(IDLE);
    }
    // `rdkafka` would drop the lines that this asks for.
    if given.get("debug").is_some() {
        native.set_log_level(RDKafkaLogLevel::Debug);
    }
    for (java, own, range) in NUMBERS {
        if let Some(number) = given.take_number(java, range)? {
            native.set(own, number.to_string());
        }
    }
    Ok(())
}

/// librdkafka refuses two pairs of settings that Java takes.
pub(super) fn reconcile(config: &mut ClientConfig) {
    let number = |key, default: i64| {
        config
            .get(key)
            .and_then(|text| text.parse().ok())
            .unwrap_or(default)
    };
    // To a consumer, this is only the size of its own requests.
    let request_bytes =
        number("message.max.bytes", 1_000_000).min(number("fetch.max.bytes", i64::MAX));
    let longest_backoff =
        number("reconnect.backoff.max.ms", 10_000).max(number("reconnect.backoff.ms", 100));
    config
        .set("message.max.bytes", request_bytes.to_string())
        .set("reconnect.backoff.max.ms", longest_backoff.to_string());
}

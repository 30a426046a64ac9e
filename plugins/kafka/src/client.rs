//! The consumer, and what its errors mean for the job.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use hydrant_plugin::{Error, ErrorKind, Result};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{ClientConfig, ClientContext};

pub(crate) type Client = BaseConsumer<Complaints>;

/// librdkafka's words for its last error, which `poll` leaves out.
#[derive(Default)]
pub(crate) struct Complaints(Mutex<String>);

impl ClientContext for Complaints {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!("librdkafka {facility}: {message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        // That one only counts the brokers. The error before it says why they are down.
        if error.rdkafka_error_code() != Some(Code::AllBrokersDown) {
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) = reason.into();
        }
    }
}

impl ConsumerContext for Complaints {}

pub(crate) fn create(config: &ClientConfig) -> Result<Client> {
    config
        .create_with_context(Complaints::default())
        .map_err(|error| Error::config(error).context("consumerProperties"))
}

/// Succeeds for an error from `poll` that librdkafka overcomes by itself.
pub(crate) fn judge(client: &Client, error: &KafkaError) -> Result<()> {
    let reason = client.context().0.lock().unwrap_or_else(PoisonError::into_inner).clone();
    // A broker that goes down in the middle of a login is reported as a failed login too.
    let is_refusal = !["transport failure", "Timed out", "destroyed"].iter().any(|outage| reason.contains(outage));
    let wrong = |keys: &str| Err(Error::config(format!("{reason}; check {keys} in consumerProperties")));
    match error.rdkafka_error_code().unwrap_or(Code::Fail) {
        Code::Authentication if is_refusal => wrong("the user, the password and sasl.mechanism"),
        Code::SSL if reason.contains("certificate") => wrong("ssl.ca.location and the client's certificate"),
        Code::TopicAuthorizationFailed => Err(Error::stop(format!("{reason}; grant the user Read and Describe on it"))),
        Code::AllBrokersDown => Err(Error::retry(format!("cannot reach Kafka: {reason}"))),
        // The partition may have grown past the position again, and then no later connect could tell.
        Code::AutoOffsetReset | Code::LogTruncation if reason.contains("truncation") => Err(Error::stop(format!(
            "{reason}. Kafka has lost records; move that partition back to the broker's end offset with `hydrant reset`"
        ))),
        // The next connect looks at each position, and says what became of it.
        Code::AutoOffsetReset | Code::LogTruncation | Code::UnknownTopicOrPartition | Code::UnknownPartition => {
            Err(Error::retry(reason))
        }
        // librdkafka goes on after a batch that it cannot read, which would lose it.
        Code::BadMessage | Code::BadCompression | Code::NotImplemented | Code::InvalidMessage => Err(Error::stop(
            format!("{reason}; if a restart fails at the same place, `hydrant reset` can move past it"),
        )),
        _ if matches!(error, KafkaError::MessageConsumptionFatal(_)) => Err(Error::retry(reason)),
        _ => {
            tracing::warn!("Kafka: {reason}");
            Ok(())
        }
    }
}

/// Repeats a first request with growing patience, and looks between the tries at why it failed. Nothing may be assigned yet.
pub(crate) fn first_answer<T>(client: &Client, request: impl Fn(Duration) -> Result<T>) -> Result<T> {
    let mut patience = Duration::from_millis(500);
    loop {
        match request(patience) {
            Err(error) if error.kind() == ErrorKind::Retry => {
                while let Some(Err(cause)) = client.poll(Duration::from_millis(10)) {
                    judge(client, &cause)?;
                }
                patience *= 2;
                if patience > Duration::from_secs(8) {
                    return Err(error);
                }
            }
            answer => return answer,
        }
    }
}

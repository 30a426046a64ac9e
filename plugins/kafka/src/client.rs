//! The consumer, and what its errors mean for the job.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use hydrant_plugin::{Error, Result};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{ClientConfig, ClientContext};

/// A first request is repeated with a timeout that doubles, so that a refusal shows soon and a slow cluster still has time.
/// After the first, the timeouts are 1, 2, 4 and 8 seconds.
const FIRST_TIMEOUT: Duration = Duration::from_millis(500);
const LATER_TIMEOUTS: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_secs(1))
    .with_max_times(4);
/// A broker that goes down in the middle of a login gives the same code as one that refuses it, but not again and again.
const MAX_REFUSALS: u32 = 3;

pub(crate) type Client = BaseConsumer<LastError>;

/// librdkafka's words for its last error, which `poll` leaves out.
#[derive(Default)]
pub(crate) struct LastError(Mutex<String>);

impl ClientContext for LastError {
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

impl ConsumerContext for LastError {}

pub(crate) fn create(config: &ClientConfig) -> Result<Client> {
    config
        .create_with_context(LastError::default())
        .map_err(|error| Error::config(error).context("consumerProperties"))
}

/// Returns a client that a broker has answered.
pub(crate) fn connect(config: &ClientConfig, topic: Option<&str>) -> Result<Client> {
    let mut client = create(config)?;
    let mut refusals = 0;
    let mut timeout = FIRST_TIMEOUT;
    let mut later_timeouts = LATER_TIMEOUTS.build();
    while let Err(error) = client.fetch_metadata(topic, timeout) {
        if let Some(keys) = refusal(&client)? {
            refusals += 1;
            if refusals == MAX_REFUSALS {
                return Err(Error::config(format!(
                    "{}; check {keys} in consumerProperties",
                    last_reason(&client)
                )));
            }
            // A client keeps quiet about an error that it has just reported.
            client = create(config)?;
        } else {
            timeout = later_timeouts.next().ok_or_else(|| unanswered(error))?;
        }
    }
    Ok(client)
}

/// Looks at why a first request failed. Names the settings to check if a broker turned the client away.
fn refusal(client: &Client) -> Result<Option<&'static str>> {
    while let Some(Err(cause)) = client.poll(Duration::from_millis(10)) {
        match cause.rdkafka_error_code().and_then(settings_at_fault) {
            Some(keys) => return Ok(Some(keys)),
            None => check_poll_error(client, &cause)?,
        }
    }
    Ok(None)
}

fn settings_at_fault(code: Code) -> Option<&'static str> {
    match code {
        Code::Authentication
        | Code::SaslAuthenticationFailed
        | Code::UnsupportedSASLMechanism
        | Code::IllegalSASLState => Some("the user, the password and sasl.mechanism"),
        Code::SSL => Some("ssl.ca.location, the client's certificate and ssl.enabled.protocols"),
        _ => None,
    }
}

/// Succeeds for an error from `poll` that librdkafka overcomes by itself.
pub(crate) fn check_poll_error(client: &Client, error: &KafkaError) -> Result<()> {
    let reason = last_reason(client);
    match error.rdkafka_error_code().unwrap_or(Code::Fail) {
        // The next connect finds out whether it lasts.
        code if settings_at_fault(code).is_some() => Err(Error::retry(reason)),
        Code::TopicAuthorizationFailed => Err(Error::stop(format!(
            "{reason}; grant the user Read and Describe on it"
        ))),
        Code::AllBrokersDown => Err(Error::retry(format!("cannot reach Kafka: {reason}"))),
        // The next connect looks at each position, and says what became of it.
        Code::AutoOffsetReset
        | Code::LogTruncation
        | Code::UnknownTopicOrPartition
        | Code::UnknownTopic
        | Code::UnknownPartition => Err(Error::retry(reason)),
        // librdkafka goes on after a batch that it cannot read, which would lose it.
        Code::BadMessage | Code::BadCompression | Code::NotImplemented | Code::InvalidMessage => {
            Err(Error::stop(format!(
                "{reason}; if a restart fails at the same place, `hydrant reset` can move past it"
            )))
        }
        _ if matches!(error, KafkaError::MessageConsumptionFatal(_)) => Err(Error::retry(reason)),
        _ => {
            tracing::warn!("Kafka: {reason}");
            Ok(())
        }
    }
}

pub(crate) fn unanswered(error: KafkaError) -> Error {
    Error::retry(error).context("Kafka does not answer")
}

fn last_reason(client: &Client) -> String {
    client
        .context()
        .0
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .clone()
}

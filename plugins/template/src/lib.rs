//! A Hydrant connector. `cargo doc --open -p hydrant-plugin` explains each method, and the optional ones.

mod client;

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use client::{Client, Message};
use hydrant_plugin::{
    Commit, Context, Error, Firehose, FirehoseFactory, Poll, Record, Result, Secret,
};
use serde_json::{Value, json};

/// Reads a queue, or makes up numbered events.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Config {
    /// The queue's folder.
    queue: Option<PathBuf>,
    /// The queue's password.
    password: Option<Secret>,
    /// Without a queue, how many events to make up.
    count: Option<u64>,
}

impl Config {
    fn open(&self) -> Result<Client> {
        let Some(queue) = &self.queue else {
            return Ok(Client::Demo(self.count.unwrap_or(0)));
        };
        // Expose a secret only where it is sent.
        let password = self.password.as_ref().map_or("", Secret::expose);
        Client::open(queue, password).map_err(|error| match error.kind() {
            // Trying again cures an outage, but not a wrong password.
            ErrorKind::PermissionDenied => Error::config("password: the queue refuses it"),
            _ => Error::retry(error),
        })
    }
}

struct Events {
    client: Client,
    is_finite: bool,
    fetched: VecDeque<Message>,
    /// The offset after the last message that was handed over.
    next: u64,
}

impl FirehoseFactory for Events {
    const TYPE: &str = "template";
    type Config = Config;

    fn connect(config: Config, context: Context) -> Result<Self> {
        let client = config.open()?;
        // The position was stored in the same commit as the rows, so going on from it is exactly once.
        let next = context.position("next")?.unwrap_or(0);
        if next > client.end().map_err(Error::retry)? {
            return Err(Error::stop(format!("the source ends before offset {next}")));
        }
        Ok(Self {
            client,
            is_finite: Self::is_finite(&config),
            fetched: VecDeque::new(),
            next,
        })
    }

    fn check(config: &Config) -> Result<()> {
        if config.queue.is_some() == config.count.is_some() {
            return Err(Error::config("queue: give either it or count"));
        }
        Ok(())
    }

    /// What the offsets refer to. The table stores it, so it holds no password.
    fn identity(config: &Config) -> Option<String> {
        Some(config.queue.as_ref()?.display().to_string())
    }

    fn is_finite(config: &Config) -> bool {
        config.queue.is_none()
    }

    /// For `hydrant plugins test`. Write a server's address as `${proxy:HOST:PORT}`, and the kit tests outages too.
    fn self_test() -> Option<Value> {
        Some(json!({"queue": "${dir}", "password": "password-${name}"}))
    }

    /// For the kit: adds records to the source, as its producer would.
    fn feed(config: Config, records: &[Vec<u8>]) -> Result<()> {
        Ok(config.open()?.publish(records)?)
    }

    /// For the kit: drops all but the last record, as the source's retention would.
    fn trim(config: Config) -> Result<()> {
        let client = config.open()?;
        Ok(client.drop_before(client.end()?.saturating_sub(1))?)
    }
}

impl Firehose for Events {
    fn has_more(&mut self, timeout: Duration) -> Result<Poll> {
        if self.fetched.is_empty() {
            self.fetched = self
                .client
                .fetch(self.next, timeout)
                .map_err(Error::retry)?
                .into();
        }
        match self.fetched.front() {
            Some(message) if message.offset == self.next => Ok(Poll::Ready),
            Some(_) => Err(Error::stop(format!(
                "the source dropped offset {} before it was read",
                self.next
            ))),
            None if self.is_finite => Ok(Poll::Ended),
            None => Ok(Poll::Idle),
        }
    }

    fn next_row(&mut self) -> Result<Record<'_>> {
        let message = self
            .fetched
            .pop_front()
            .ok_or_else(|| Error::stop("no record is ready"))?;
        self.next = message.offset + 1;
        Ok(Record::new(message.bytes)
            .position(message.offset)
            .received_at(message.millis))
    }

    fn commit(&mut self) -> Result<Commit<Self>> {
        Ok(Commit::new().position("next", self.next))
    }
}

hydrant_plugin::export!(Events);

#[test]
fn a_second_run_gives_nothing_again() -> Result<()> {
    let mut host = hydrant_plugin::testing::MemoryHost::<Events>::new(json!({"count": 3}));
    assert_eq!([host.run()?.len(), host.run()?.len()], [3, 0]);
    Ok(())
}

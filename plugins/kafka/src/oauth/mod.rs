//! Gets the tokens for OAUTHBEARER, from an identity `provider` or a file.
//!
//! A client gets a `token` when it is made, and the `refresher` hands it each next one. librdkafka then logs in again
//! on its open connections. Its own OIDC needs libcurl and reads no Java stores. No error here repeats a secret, a token
//! or the free text of an answer.

mod assertion;
mod provider;
mod refresher;
mod token;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use hydrant_plugin::{Error, Result};

pub(crate) use self::assertion::{Algorithm, Assertion, Signer};
pub(crate) use self::provider::{Grant, Provider};
pub(crate) use self::refresher::Refresher;
pub(crate) use self::token::Token;
use crate::stores;

pub(crate) struct Login {
    source: TokenSource,
    /// Names and values that go to the broker beside the token.
    pub(crate) extensions: Vec<(String, String)>,
    schedule: Schedule,
    last: Mutex<Option<Token>>,
}

pub(crate) enum TokenSource {
    /// Another program keeps it fresh.
    File(PathBuf),
    Provider(Box<Provider>),
}

pub(crate) struct Schedule {
    /// After which part of a token's life the next one is fetched.
    pub(crate) refresh_factor: f64,
    pub(crate) first_backoff: Duration,
    pub(crate) longest_backoff: Duration,
}

impl Login {
    pub(crate) fn new(
        source: TokenSource,
        extensions: Vec<(String, String)>,
        schedule: Schedule,
    ) -> Self {
        Self {
            source,
            extensions,
            schedule,
            last: Mutex::default(),
        }
    }

    /// The last one, or a new one if that is due.
    pub(crate) fn token(&self) -> Result<Token> {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(token) = last
            .as_ref()
            .filter(|token| !self.until_due(token).is_zero())
        {
            return Ok(token.clone());
        }
        let token = match &self.source {
            TokenSource::File(path) => Token::new(&read_text(path)?, None, SystemTime::now())
                .map_err(|error| error.context(path.display())),
            TokenSource::Provider(provider) => provider.fetch(),
        }?;
        Ok(last.insert(token).clone())
    }

    fn until_due(&self, token: &Token) -> Duration {
        let due = token.received + token.lifetime.mul_f64(self.schedule.refresh_factor);
        due.duration_since(SystemTime::now()).unwrap_or_default()
    }
}

fn read_text(path: &Path) -> Result<String> {
    let bytes = stores::read_file(path).map_err(|error| {
        Error::config(format!(
            "cannot read {}: {error}; check sasl.oauthbearer.* in consumerProperties",
            path.display()
        ))
    })?;
    Ok(String::from_utf8_lossy(&bytes).trim().into())
}

//! Errors carry their text and a kind that is named for the remedy.

use std::fmt::{self, Display};
use std::io;

use hydrant_abi::{Failure, remedy};

/// The result of every call to a firehose.
pub type Result<T> = std::result::Result<T, Error>;

/// What the host should do about an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The user must change the config. The host exits with status 2.
    Config,
    /// The host drops all since the last commit, closes the firehose, backs off and connects again.
    Retry,
    /// The job fails. The host exits with status 1.
    Stop,
    /// Another host has taken the source. The host exits with status 3.
    Fenced,
    /// The other side does not offer what was asked of it.
    Unsupported,
}

/// A failure of a firehose. `?` turns any standard error into one of kind [`ErrorKind::Stop`].
///
/// ```
/// # use hydrant_plugin::{Error, ErrorKind};
/// let outage = std::io::Error::from(std::io::ErrorKind::ConnectionRefused);
/// let error = Error::retry(outage).context("cannot reach the broker");
/// assert_eq!(error.kind(), ErrorKind::Retry);
/// assert_eq!(error.to_string(), "cannot reach the broker: connection refused");
/// ```
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

const EINTR: i32 = 4;

const REMEDIES: [(ErrorKind, u32); 5] = [
    (ErrorKind::Config, remedy::FIX_CONFIG),
    (ErrorKind::Retry, remedy::RETRY),
    (ErrorKind::Stop, remedy::STOP),
    (ErrorKind::Fenced, remedy::FENCED),
    (ErrorKind::Unsupported, remedy::UNSUPPORTED),
];

impl Error {
    /// An error of any kind.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self {
            kind,
            message: message.to_string(),
        }
    }

    /// The config is wrong. Start the message with the key's name.
    pub fn config(message: impl Display) -> Self {
        Self::new(ErrorKind::Config, message)
    }

    /// The failure may pass, as an outage does.
    pub fn retry(message: impl Display) -> Self {
        Self::new(ErrorKind::Retry, message)
    }

    /// Going on would be wrong, and only a person can help.
    pub fn stop(message: impl Display) -> Self {
        Self::new(ErrorKind::Stop, message)
    }

    /// Puts the place or the task before the message.
    pub fn context(self, place: impl Display) -> Self {
        Self {
            kind: self.kind,
            message: format!("{place}: {}", self.message),
        }
    }

    /// What the host should do.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether a signal cut a system call short. An error keeps only its cause's text, so that is compared.
    pub(crate) fn is_interruption(&self) -> bool {
        [
            io::Error::from_raw_os_error(EINTR),
            io::ErrorKind::Interrupted.into(),
        ]
        .iter()
        .any(|cause| self.message.ends_with(&cause.to_string()))
    }

    pub(crate) fn unsupported(name: &str) -> Self {
        Self::new(
            ErrorKind::Unsupported,
            format!("\"{name}\" is not supported"),
        )
    }

    pub(crate) fn from_abi(failure: Failure) -> Self {
        let known = REMEDIES
            .iter()
            .find(|(_, remedy)| *remedy == failure.remedy);
        Self::new(
            known.map_or(ErrorKind::Stop, |(kind, _)| *kind),
            failure.message,
        )
    }

    pub(crate) fn into_abi(self) -> Failure {
        let known = REMEDIES.iter().find(|(kind, _)| *kind == self.kind);
        Failure {
            remedy: known.map_or(remedy::STOP, |(_, remedy)| *remedy),
            message: self.message.into(),
        }
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

// This conversion is why `Error` cannot implement `std::error::Error` itself.
impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::stop(error)
    }
}

//! The one error type. Its kind says what to do; its text names the location, the cause and the remedy.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Failed,
    /// The command line or the spec must change.
    Usage,
    /// Another host owns the source.
    Fenced,
    /// Connecting again may help.
    Retry,
}

#[derive(Serialize, Deserialize, Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: Kind,
    message: String,
}

impl Error {
    pub fn new(kind: Kind, message: impl Display) -> Self {
        Self {
            kind,
            message: message.to_string(),
        }
    }

    pub fn failed(message: impl Display) -> Self {
        Self::new(Kind::Failed, message)
    }

    pub fn usage(message: impl Display) -> Self {
        Self::new(Kind::Usage, message)
    }

    pub fn fenced(message: impl Display) -> Self {
        Self::new(Kind::Fenced, message)
    }

    /// Puts where it happened before the message: a path, a table or a key of the spec.
    pub fn at(self, location: impl Display) -> Self {
        Self::new(self.kind, format!("{location}: {}", self.message))
    }

    pub fn exit_status(&self) -> u8 {
        match self.kind {
            Kind::Failed | Kind::Retry => 1,
            Kind::Usage => 2,
            Kind::Fenced => 3,
        }
    }
}

/// Turns another library's error into a failure at a location.
pub trait FailedAt<T> {
    fn failed_at(self, location: impl Display) -> Result<T>;
}

impl<T, E: Display> FailedAt<T> for std::result::Result<T, E> {
    fn failed_at(self, location: impl Display) -> Result<T> {
        self.map_err(|error| Error::failed(error).at(location))
    }
}

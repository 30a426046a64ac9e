//! The two traits that a plugin implements.

use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Batch, Commit, Context, Error, Record, Reset, ResetPlan, Result};

/// Describes a connector type and opens its connections.
pub trait FirehoseFactory: Firehose {
    /// The name that specs give as `"type"`: lower-case letters, digits, `-`, `_` and `.`.
    const TYPE: &'static str;

    /// What this type needs from the host.
    const REQUIRES: &'static [Capability] = &[];

    /// The object around `"type"` in the spec. Its doc comments are the help that `plugins describe` shows.
    type Config: DeserializeOwned + JsonSchema;

    /// Opens the source at the position that the context holds.
    ///
    /// That position is the only truth. If it is corrupt, or the source no longer has it, return
    /// an error: a fresh start would lose or repeat records.
    fn connect(config: Self::Config, context: Context) -> Result<Self>;

    /// Checks what the config's type cannot express. It must not connect.
    fn check(_config: &Self::Config) -> Result<()> {
        Ok(())
    }

    /// What the positions refer to, such as a topic. The host refuses a checkpoint of another identity.
    /// It is stored in the table, so it must hold no secret, nor a URL that may have a password.
    fn identity(_config: &Self::Config) -> Option<String> {
        None
    }

    /// Whether the source ends by itself. Only a finite source may report [`Poll::Ended`] before
    /// it is deactivated, and only a finite source can replace segments.
    fn is_finite(_config: &Self::Config) -> bool {
        false
    }

    /// Says what `hydrant reset` would do to the stored position. It changes nothing, and has no config.
    ///
    /// Without it, the host forgets the whole checkpoint, or applies `--to` as a JSON object of changes.
    /// A type that requires the spool cannot be reset without it.
    fn reset(_request: &Reset, _context: Context) -> Result<ResetPlan> {
        Err(Error::unsupported("reset"))
    }

    /// A config for `hydrant plugins test`. In its strings, the kit replaces `${dir}` with an empty
    /// folder, `${port}` with a free port and `${name}` with a fresh name, anew for each check.
    /// Write a server's address as `${proxy:HOST:PORT}`, so that the kit can cut and stall the connection.
    fn self_test() -> Option<Value> {
        None
    }

    /// Puts records into the source for `hydrant plugins test`, as the source's real producer would.
    ///
    /// Return once the source has accepted them all. The kit may call it again for the same source,
    /// also while a firehose reads, and it must then add to what is there. If the type requires the
    /// spool, it is called once, while a firehose runs that may be killed and started again. A source
    /// that makes its own records leaves this out.
    fn feed(_config: Self::Config, _records: &[Vec<u8>]) -> Result<()> {
        Err(Error::unsupported("feed"))
    }

    /// Makes the source drop all but its last record, as its retention would, for `hydrant plugins test`.
    /// A source that never drops records leaves this out.
    fn trim(_config: Self::Config) -> Result<()> {
        Err(Error::unsupported("trim"))
    }
}

/// One connection to a source. One thread calls it, and may stop calling for any length of time.
pub trait Firehose: Send + Sized + 'static {
    /// Waits for a record, up to the timeout and never past it. Calling it again consumes nothing.
    ///
    /// A broken connection is [`Error::retry`], never [`Poll::Idle`] or [`Poll::Ended`].
    fn has_more(&mut self, timeout: Duration) -> Result<Poll>;

    /// Hands over the record that [`has_more`](Self::has_more) has just announced.
    fn next_row(&mut self) -> Result<Record<'_>>;

    /// Returns the position after every record handed over so far. The host calls it only at a
    /// boundary, and once straight after `connect`. It must not acknowledge anything: the rows are
    /// not stored yet. Do that in [`Commit::then`].
    fn commit(&mut self) -> Result<Commit<Self>>;

    /// Where the source stands after the last record. By default the host may commit after any record.
    fn progress(&self) -> Progress {
        Progress::BOUNDARY
    }

    /// The host is stopping: take no new input.
    fn deactivate(&mut self) -> Result<Drain> {
        Ok(Drain::Nothing)
    }

    /// Releases the source and joins every thread that the firehose started.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }

    /// Fills a whole batch, for a source that has its records in bulk. It is used in place of
    /// `has_more` and `next_row` unless it returns `None`, as it does by default.
    fn fill(&mut self, _batch: &mut Batch<'_>, _timeout: Duration) -> Result<Option<Poll>> {
        Ok(None)
    }

    /// Answers a request from the host that has no method of its own.
    fn call(&mut self, name: &str, _payload: &[u8]) -> Result<Vec<u8>> {
        Err(Error::unsupported(name))
    }
}

/// The answer of [`Firehose::has_more`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Poll {
    /// `next_row` has a record.
    Ready,
    /// Nothing arrived in time.
    Idle,
    /// Nothing more will come.
    Ended,
}

/// The answer of [`Firehose::progress`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    pub(crate) at_boundary: bool,
    pub(crate) commit_now: bool,
}

impl Progress {
    /// The host may commit here.
    pub const BOUNDARY: Self = Self {
        at_boundary: true,
        commit_now: false,
    };
    /// An upstream transaction is half handed over, so the host must not commit here.
    pub const MID_TRANSACTION: Self = Self {
        at_boundary: false,
        commit_now: false,
    };
    /// A boundary at which the source cannot go on until a committer has run.
    pub const COMMIT_NOW: Self = Self {
        at_boundary: true,
        commit_now: true,
    };
}

/// The answer of [`Firehose::deactivate`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Drain {
    /// The source can be read again from its position, so the host stops at the next boundary.
    Nothing,
    /// The firehose holds input, and the host reads on until [`Poll::Ended`].
    UntilEnded,
}

/// A service that a type needs from the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Capability {
    /// [`Context::spool`].
    Spool,
    /// [`Commit::holding`].
    ExclusiveKeys,
}

//! What every other crate of the host needs. It depends on none of them.
//!
//! | Module | Job |
//! |---|---|
//! | [`error`] | The one [`Error`](error::Error) type, whose kind decides the exit status and whether to try again |
//! | [`text`] | Makes users' text safe and short enough for a message, and suggests names |
//! | [`secrets`], [`urls`] | Mask passwords in all that is logged or stored |
//! | [`reject`] | What is kept of a record that was not stored whole, and the counts of all records |
//! | [`sync`] | Locks and threads, which turn a panic into an error |
//! | [`clock`] | The time of day, which the fault simulation can set |
//! | [`vector`] | Compares 32 bytes at once, for the parsers |
//!
//! Start with [`error`]: nearly every function of the host returns its `Result`.

pub mod clock;
pub mod error;
pub mod reject;
pub mod secrets;
pub mod sync;
pub mod text;
pub mod urls;
pub mod vector;

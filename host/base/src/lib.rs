//! What every other crate of the host needs: errors, threads, the clock, and users' text in messages.

pub mod clock;
pub mod error;
pub mod reject;
pub mod secrets;
pub mod sync;
pub mod text;
pub mod urls;
pub mod vector;

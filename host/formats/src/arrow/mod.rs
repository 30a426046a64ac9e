//! Takes a format's Arrow arrays as records.
//!
//! ```text
//! Chunk --> Messages --> the format --> ArrowRecords --> Records
//! ```
//!
//! The format sees only messages, and says for each row which one it came from. That gives a row its position, its
//! side fields and the bytes that a reject keeps.

mod columns;
mod messages;
mod paths;
mod records;
mod values;

pub use messages::Messages;
pub use records::ArrowRecords;
pub use values::Binary;

//! Turns a file's bytes into chunks of whole records, which workers then parse side by side.

mod decode;
mod lines;

pub use decode::decoded;
pub use lines::LineChunks;

//! Turns a stream's bytes into chunks of whole records, which workers then parse side by side.

pub mod cells;
mod decode;
mod framer;
mod header;
pub mod objects;

pub use decode::{Coding, decoded};
pub use framer::BOM;
pub use framer::{Chunk, Framer, Input, Place};
pub use header::{Header, Rules};

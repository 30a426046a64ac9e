//! Turns a stream's bytes into chunks of whole records, which workers then parse side by side.

pub mod cells;
mod decode;
mod fingerprint;
mod framer;
mod header;
pub mod lines;
pub mod objects;
mod rules;
mod unpack;

pub use crate::Chunk;
pub use decode::{Coding, decoded, decoded_message};
pub use fingerprint::{Fingerprint, Hasher};
pub use framer::{Ending, Framer, Input, Place};
pub use header::{Header, Title};
pub use rules::{Rules, TimeField};
pub use unpack::{is_compressed, skip_zeros};

pub type Reader = Box<dyn std::io::Read + Send>;

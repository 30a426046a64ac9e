//! Reads a stream, and cuts it into chunks of whole records, whatever their format.

mod encoding;
mod fingerprint;
mod framer;
pub mod lines;
mod pending;
mod unpack;
mod zip;

pub use encoding::{Coding, decoded, decoded_message, effective};
pub use fingerprint::{Fingerprint, Hasher};
pub use framer::{Framer, Input, ReadPosition};
pub use pending::{Ending, Pending};
pub use unpack::{is_compressed, skip_zeros};
pub use zip::MemberReader;

pub type Reader = Box<dyn std::io::Read + Send>;

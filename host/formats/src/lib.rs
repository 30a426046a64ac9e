//! Bytes into columns.

mod chunk;
pub mod frame;
pub mod parse;

pub use chunk::{Chunk, Content, Framing, SideField, Unreadable};

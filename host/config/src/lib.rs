//! Reads JSON settings.

mod node;
mod substitute;

pub use node::{Findings, Node, Object};
pub use substitute::substitute;

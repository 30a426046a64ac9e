//! Reads JSON settings, and says where they are wrong. Specs, formats, aggregators and sources all read theirs with it.
//!
//! Reading never stops at the first problem. A [`Node`] is a value with its JSON path, and each of its methods either
//! gives what was asked for or notes an error in the [`Findings`] and returns `None`. An [`Object`] remembers which keys
//! were asked for, and warns of the others when it is dropped.
//!
//! ```
//! use hydrant_config::{Findings, Node};
//!
//! let json = serde_json::json!({"port": "eighty"});
//! let findings = Findings::new("job.json");
//! let spec = Node::new(&json, "firehose", &findings).object();
//! let port = spec.and_then(|spec| spec.or("port", 8080, Node::integer));
//! assert_eq!(
//!     findings.conclude(port).unwrap_err().to_string(),
//!     r#"job.json: firehose.port: expected a whole number, found "eighty""#
//! );
//! ```
//!
//! [`substitute`] fills in `${env:NAME}` and `${file:PATH}`.

mod node;
mod substitute;

pub use node::{Findings, Node, Object};
pub use substitute::substitute;

//! A table in an S3 bucket.

mod bucket;
mod client;
pub mod lease;
mod timeouts;

pub use bucket::Bucket;

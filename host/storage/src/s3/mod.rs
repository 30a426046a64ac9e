//! A table in an S3 bucket.

mod bucket;
pub mod client;
pub mod lease;
mod profile;
mod timeouts;

pub use bucket::Bucket;

//! A table in an S3 bucket.

mod bucket;
pub mod client;
mod connector;
pub mod lease;
mod profile;

pub use bucket::Bucket;

//! A bucket, which is written to only once it has shown that it refuses to create an object twice.

use std::sync::Arc;

use bytes::Bytes;
use hydrant_base::error::{Error, Result};
use object_store::PutMode;
use object_store::path::Path as ObjectPath;
use once_cell::sync::OnceCell;
use url::Url;

use super::client;
use crate::objects::Objects;
use crate::{Backoff, Created};

const PROBE: &str = "_hydrant/probe";

#[derive(Clone)]
pub struct Bucket {
    pub objects: Objects,
    probed: OnceCell<()>,
}

impl Bucket {
    /// `path` is `BUCKET/PREFIX`.
    pub fn open(path: &str, location: &str) -> Result<Self> {
        let (bucket, prefix) = path.split_once('/').unwrap_or((path, ""));
        let builder = client::from_environment()?.with_bucket_name(bucket);
        if bucket.is_empty() {
            return Err(Error::usage("it names no bucket"));
        }
        let objects = Objects {
            root: ObjectPath::parse(prefix).map_err(Error::usage)?,
            url: Url::parse(&format!("s3://{bucket}/")).map_err(Error::usage)?,
            client: Arc::new(builder.build().map_err(Error::usage)?),
            location: location.into(),
        };
        Ok(Self {
            objects,
            probed: OnceCell::new(),
        })
    }

    #[cfg(any(test, feature = "simulation"))]
    pub fn in_memory() -> Self {
        let objects = Objects {
            client: Arc::new(object_store::memory::InMemory::new()),
            root: "t".into(),
            url: Url::parse("memory:///").expect("it is a URL"),
            location: "t".into(),
        };
        Self {
            objects,
            probed: OnceCell::with_value(()),
        }
    }

    pub fn create(&self, name: &str, bytes: Bytes) -> Result<Created> {
        self.probed.get_or_try_init(|| self.probe())?;
        self.objects.put(name, bytes, PutMode::Create)
    }

    /// Until a write has succeeded, a failure is more likely a wrong setting than an outage.
    pub fn backoff(&self) -> Backoff {
        if self.probed.get().is_some() {
            Backoff::through_outage()
        } else {
            Backoff::brief()
        }
    }

    /// A store that ignores `If-None-Match` would let two writers make the same commit, and one would be lost.
    fn probe(&self) -> Result<()> {
        let content = Bytes::from_static(b"This object must not be created twice.\n");
        let create = || self.objects.put(PROBE, content.clone(), PutMode::Create);
        if create()? == Created::Yes && create()? == Created::Yes {
            let problem = "this store overwrites an object in spite of If-None-Match, so it would lose commits";
            return Err(Error::usage(problem).at(&self.objects.location));
        }
        Ok(())
    }
}

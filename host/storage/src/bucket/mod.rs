//! A bucket of S3 or Google Cloud Storage, or a container of Azure. It is written to only once it has shown that it
//! refuses to create an object twice.

mod connector;
pub mod lease;
mod location;

use bytes::Bytes;
use hydrant_base::error::{Error, Result};
use object_store::PutMode;
use once_cell::sync::OnceCell;

use crate::objects::Objects;
use crate::{Backoff, Created};

const PROBE: &str = "_hydrant/probe";

#[derive(Clone)]
pub struct Bucket {
    pub objects: Objects,
    probed: OnceCell<()>,
}

impl Bucket {
    pub fn open(url: &str) -> Result<Self> {
        Ok(Self {
            objects: location::open(url)?,
            probed: OnceCell::new(),
        })
    }

    #[cfg(any(test, feature = "simulation"))]
    pub fn in_memory() -> Self {
        let url = format!("memory://{}/", uuid::Uuid::new_v4());
        let objects = Objects {
            client: std::sync::Arc::new(object_store::memory::InMemory::new()),
            root: "t".into(),
            url: url::Url::parse(&url).expect("it is a URL"),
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

    /// A store that ignores the condition would let two writers make the same commit, and one would be lost.
    fn probe(&self) -> Result<()> {
        let content = Bytes::from_static(b"This object must not be created twice.\n");
        let create = || self.objects.put(PROBE, content.clone(), PutMode::Create);
        if create()? == Created::Yes && create()? == Created::Yes {
            let problem = "this store overwrites an object in spite of If-None-Match or x-goog-if-generation-match, so it would lose commits";
            return Err(Error::usage(problem).at(&self.objects.location));
        }
        Ok(())
    }
}

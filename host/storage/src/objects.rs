//! The requests that a folder and a bucket take alike, as blocking calls to `object_store`.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use hydrant_base::error::{FailedAt, Result};
use object_store::path::Path as ObjectPath;
use object_store::prefix::PrefixStore;
use object_store::{Error as StoreError, ObjectStore, ObjectStoreExt, PutMode};
use once_cell::sync::OnceCell;
use tokio::runtime::Runtime;
use url::Url;

use crate::{Created, ObjectInfo};

/// The objects under one table's root.
#[derive(Clone)]
pub struct Objects {
    pub client: Arc<dyn ObjectStore>,
    pub root: ObjectPath,
    /// Of the client's root. It tells the kernel whether listings come in order.
    pub url: Url,
    /// The table's folder or URL, as users name it.
    pub location: String,
}

impl Objects {
    pub fn put(&self, name: &str, bytes: Bytes, mode: PutMode) -> Result<Created> {
        let object = self.object_path(name)?;
        match runtime()?.block_on(self.client.put_opts(&object, bytes.into(), mode.into())) {
            Err(StoreError::AlreadyExists { .. }) => Ok(Created::NameTaken),
            other => other
                .map(|_| Created::Yes)
                .failed_at(format!("cannot write {}", self.path_of(name))),
        }
    }

    pub fn read(&self, name: &str) -> Result<Option<Bytes>> {
        let object = self.object_path(name)?;
        self.if_found(name, async {
            self.client.get(&object).await?.bytes().await
        })
    }

    pub fn read_part(&self, name: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        self.if_found(name, self.client.get_range(&self.object_path(name)?, range))
    }

    pub fn exists(&self, name: &str) -> Result<bool> {
        let object = self.object_path(name)?;
        Ok(self.if_found(name, self.client.head(&object))?.is_some())
    }

    pub fn list(&self, folder: &str) -> Result<Vec<ObjectInfo>> {
        let prefix = self.object_path(folder)?;
        let listing = self.if_found(folder, self.client.list_with_delimiter(Some(&prefix)))?;
        let mut listed = Vec::new();
        for meta in listing.into_iter().flat_map(|listing| listing.objects) {
            listed.extend(meta.location.filename().map(|name| ObjectInfo {
                name: name.into(),
                size: meta.size,
                written: meta.last_modified.timestamp_millis(),
            }));
        }
        listed.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(listed)
    }

    pub fn folders(&self) -> Result<Vec<String>> {
        let listing = self.if_found("", self.client.list_with_delimiter(Some(&self.root)))?;
        let prefixes = listing
            .into_iter()
            .flat_map(|listing| listing.common_prefixes);
        Ok(prefixes
            .filter_map(|it| it.filename().map(String::from))
            .collect())
    }

    pub fn delete(&self, name: &str) -> Result<()> {
        let object = self.object_path(name)?;
        self.if_found(name, self.client.delete(&object)).map(drop)
    }

    pub fn delete_many(&self, names: &[String]) -> Result<()> {
        let objects: Vec<_> = names
            .iter()
            .map(|name| self.object_path(name))
            .collect::<Result<_>>()?;
        let deletions = self
            .client
            .delete_stream(stream::iter(objects).map(Ok).boxed());
        for outcome in runtime()?.block_on(deletions.collect::<Vec<_>>()) {
            if !matches!(outcome, Err(StoreError::NotFound { .. })) {
                outcome.failed_at(format!("cannot delete from {}", self.location))?;
            }
        }
        Ok(())
    }

    /// The kernel never sees the table's path: it would decode a `%20` in it twice, and read another table's log.
    pub fn for_kernel(&self) -> (Arc<dyn ObjectStore>, Url) {
        let client = PrefixStore::new(self.client.clone(), self.root.clone());
        (Arc::new(client), self.url.clone())
    }

    pub fn path_of(&self, name: &str) -> String {
        format!("{}/{name}", self.location)
    }

    pub fn object_path(&self, name: &str) -> Result<ObjectPath> {
        ObjectPath::parse(format!("{}/{name}", self.root)).failed_at(self.path_of(name))
    }

    /// Runs a request whose object may not be there.
    fn if_found<T>(
        &self,
        name: &str,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<Option<T>> {
        match runtime()?.block_on(request) {
            Err(StoreError::NotFound { .. }) => Ok(None),
            other => other.map(Some).failed_at(self.path_of(name)),
        }
    }
}

/// Drives `object_store` and the Delta kernel. The rest of the host is plain threads.
pub fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: OnceCell<Runtime> = OnceCell::new();
    RUNTIME.get_or_try_init(|| {
        tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("storage")
            .enable_all()
            .build()
            .failed_at("cannot start threads")
    })
}

//! A table's objects in a folder or a bucket.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use object_store::path::Path as ObjectPath;
use object_store::prefix::PrefixStore;
use object_store::{Error as StoreError, ObjectStore, ObjectStoreExt, PutMode};
use once_cell::sync::OnceCell;
use url::Url;

use super::{Backoff, Created, Listed, Locked, Storage, lease, local, runtime, s3};
use hydrant_base::error::{Error, FailedAt, Result};
use hydrant_values::time::Millis;

#[derive(Clone)]
pub struct Store {
    pub(crate) objects: Arc<dyn ObjectStore>,
    pub(crate) root: ObjectPath,
    /// Of the store's root. It tells the kernel whether listings come in order.
    pub(crate) url: Url,
    pub(crate) location: String,
    pub(crate) medium: Medium,
}

#[derive(Clone)]
pub(crate) enum Medium {
    Folder(PathBuf),
    /// Set once the bucket has shown that it refuses to create an object twice.
    Bucket(OnceCell<()>),
}

impl Store {
    /// Takes a folder or an `s3://` URL, and creates nothing.
    pub fn open(place: &std::path::Path) -> Result<Self> {
        let given = place.display().to_string();
        let location = s3::without_user(&given);
        match location.split_once("://") {
            None => local::open(place),
            Some(_) if location != given => Err(Error::usage(
                "a table's URL takes no user or password; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
            )),
            Some(("s3" | "s3a", rest)) => s3::open(rest, &location),
            Some(_) => Err(Error::usage("give a folder or an s3:// URL")),
        }
        .map_err(|error| error.at(location))
    }

    pub(crate) fn put(&self, name: &str, bytes: Bytes, mode: PutMode) -> Result<Created> {
        match runtime()?.block_on(self.objects.put_opts(
            &self.object(name)?,
            bytes.into(),
            mode.into(),
        )) {
            Err(StoreError::AlreadyExists { .. }) => Ok(Created::NameTaken),
            other => other
                .map(|_| Created::Yes)
                .failed_at(format!("cannot write {}", self.path_of(name))),
        }
    }

    fn object(&self, name: &str) -> Result<ObjectPath> {
        ObjectPath::parse(format!("{}/{name}", self.root)).failed_at(self.path_of(name))
    }

    /// Runs a request whose object may not be there.
    fn find<T>(
        &self,
        name: &str,
        request: impl Future<Output = std::result::Result<T, StoreError>>,
    ) -> Result<Option<T>> {
        match runtime()?.block_on(request) {
            Err(StoreError::NotFound { .. }) => Ok(None),
            other => other.map(Some).failed_at(self.path_of(name)),
        }
    }
}

impl Storage for Store {
    fn create(&self, name: &str, bytes: Bytes) -> Result<Created> {
        if let Medium::Bucket(probed) = &self.medium {
            probed.get_or_try_init(|| s3::probe(self))?;
        }
        self.put(name, bytes, PutMode::Create)
    }

    fn read(&self, name: &str) -> Result<Option<Bytes>> {
        let object = self.object(name)?;
        self.find(name, async {
            self.objects.get(&object).await?.bytes().await
        })
    }

    fn exists(&self, name: &str) -> Result<bool> {
        Ok(self
            .find(name, self.objects.head(&self.object(name)?))?
            .is_some())
    }

    fn list(&self, folder: &str) -> Result<Vec<Listed>> {
        let listing = self.find(
            folder,
            self.objects
                .list_with_delimiter(Some(&self.object(folder)?)),
        )?;
        let mut listed = Vec::new();
        for meta in listing.into_iter().flat_map(|listing| listing.objects) {
            let (size, written) = (meta.size, meta.last_modified.timestamp_millis());
            listed.extend(meta.location.filename().map(|name| Listed {
                name: name.into(),
                size,
                written,
            }));
        }
        listed.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(listed)
    }

    fn delete(&self, name: &str) -> Result<()> {
        self.find(name, self.objects.delete(&self.object(name)?))
            .map(drop)
    }

    fn delete_many(&self, names: &[String]) -> Result<()> {
        let objects = names
            .iter()
            .map(|name| self.object(name))
            .collect::<Result<Vec<_>>>()?;
        let outcomes = self
            .objects
            .delete_stream(stream::iter(objects).map(Ok).boxed());
        runtime()?
            .block_on(outcomes.collect::<Vec<_>>())
            .into_iter()
            .try_for_each(|outcome| match outcome {
                Err(StoreError::NotFound { .. }) => Ok(()),
                other => other
                    .map(drop)
                    .failed_at(format!("cannot delete from {}", self.location)),
            })
    }

    fn lock(&self, name: &str, holder: &str, by_force: bool) -> Result<Locked> {
        match &self.medium {
            Medium::Folder(folder) => local::lock(self, folder, name, holder, by_force),
            Medium::Bucket(_) => lease::take(self, name, holder, by_force),
        }
    }

    fn holder(&self, name: &str) -> Result<Option<String>> {
        match &self.medium {
            Medium::Folder(folder) => {
                local::holder(&folder.join(name)).failed_at(self.path_of(name))
            }
            Medium::Bucket(_) => lease::holder(self, name),
        }
    }

    fn sweep(&self, before: Millis) -> Result<()> {
        match &self.medium {
            Medium::Folder(folder) => local::sweep(folder, before).failed_at(&self.location),
            Medium::Bucket(_) => Ok(()),
        }
    }

    /// A disk's fault passes at once or needs a person. A bucket's outage is waited out.
    fn backoff(&self) -> Backoff {
        let is_remote = matches!(&self.medium, Medium::Bucket(probed) if probed.get().is_some());
        Backoff::of(Duration::from_secs(if is_remote { 120 } else { 3 }))
    }

    /// The kernel never sees the table's path: it would decode a `%20` in it twice, and read another table's log.
    fn for_kernel(&self) -> (Arc<dyn ObjectStore>, Url) {
        (
            Arc::new(PrefixStore::new(self.objects.clone(), self.root.clone())),
            self.url.clone(),
        )
    }

    fn location(&self) -> &str {
        &self.location
    }
}

//! A table in a folder. Each write syncs the file, links it into place and syncs its folder.

use std::fs::{File, TryLockError};
use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use delta_kernel::object_store::local::LocalFileSystem;
use delta_kernel::object_store::path::Path as ObjectPath;
use delta_kernel::object_store::{Error as StoreError, ObjectStore, ObjectStoreExt, PutMode};
use url::Url;

use super::{Created, Listed, Locked, Storage, runtime};
use crate::error::{Error, FailedAt, Result};

pub struct LocalStorage {
    store: Arc<dyn ObjectStore>,
    folder: PathBuf,
    root: ObjectPath,
    url: Url,
    location: String,
}

impl LocalStorage {
    /// Creates nothing.
    pub fn new(folder: &std::path::Path) -> Result<Self> {
        let location = folder.display().to_string();
        if location.contains("://") {
            return Err(Error::usage("Hydrant does not support object stores; give a folder").at(location));
        }
        let folder = resolved(folder).failed_at(&location)?;
        let root = ObjectPath::from_absolute_path(&folder).failed_at(&location)?;
        let url = Url::from_directory_path(&folder).map_err(|()| Error::usage("not a usable path").at(&location))?;
        Ok(Self { store: Arc::new(LocalFileSystem::new().with_fsync(true)), folder, root, url, location })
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

/// An absolute path without `..`, which object paths cannot hold, for a folder that may not exist yet.
fn resolved(folder: &std::path::Path) -> std::io::Result<PathBuf> {
    let folder = std::path::absolute(folder)?;
    match (folder.canonicalize(), folder.parent().zip(folder.file_name())) {
        (Err(error), Some((parent, name))) if error.kind() == std::io::ErrorKind::NotFound => {
            Ok(resolved(parent)?.join(name))
        }
        (outcome, _) => outcome,
    }
}

impl Storage for LocalStorage {
    fn create(&self, name: &str, bytes: Bytes) -> Result<Created> {
        match runtime()?.block_on(self.store.put_opts(&self.object(name)?, bytes.into(), PutMode::Create.into())) {
            Err(StoreError::AlreadyExists { .. }) => Ok(Created::NameTaken),
            other => other.map(|_| Created::Yes).failed_at(format!("cannot write {}", self.path_of(name))),
        }
    }

    fn read(&self, name: &str) -> Result<Option<Bytes>> {
        let object = self.object(name)?;
        self.find(name, async { self.store.get(&object).await?.bytes().await })
    }

    fn exists(&self, name: &str) -> Result<bool> {
        Ok(self.find(name, self.store.head(&self.object(name)?))?.is_some())
    }

    fn list(&self, folder: &str) -> Result<Vec<Listed>> {
        let listing = self.find(folder, self.store.list_with_delimiter(Some(&self.object(folder)?)))?;
        let objects = listing.into_iter().flat_map(|listing| listing.objects);
        let mut listed: Vec<_> = objects
            .filter_map(|meta| Some(Listed { name: meta.location.filename()?.into(), size: meta.size }))
            .collect();
        listed.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(listed)
    }

    fn delete(&self, name: &str) -> Result<()> {
        self.find(name, self.store.delete(&self.object(name)?)).map(drop)
    }

    fn lock(&self, name: &str, holder: &str) -> Result<Locked> {
        // This is a table's first write, so it must make the folders durably.
        if !self.exists(name)? {
            self.create(name, Bytes::new())?;
        }
        let take = || {
            let mut file = File::options().read(true).write(true).open(self.folder.join(name))?;
            match file.try_lock() {
                Ok(()) => {
                    file.set_len(0)?;
                    file.write_all(holder.as_bytes())?;
                    Ok(Locked::ByMe(Box::new(file)))
                }
                Err(TryLockError::WouldBlock) => {
                    let mut holder = String::new();
                    file.read_to_string(&mut holder)?;
                    Ok(Locked::ByOther { holder })
                }
                Err(TryLockError::Error(error)) => Err(error),
            }
        };
        take().failed_at(format!("cannot lock {}", self.path_of(name)))
    }

    fn for_kernel(&self) -> (Arc<dyn ObjectStore>, Url) {
        (self.store.clone(), self.url.clone())
    }

    fn location(&self) -> &str {
        &self.location
    }
}

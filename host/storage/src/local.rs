//! A table in a folder. Each write syncs the file, links it into place and syncs its folder.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use object_store::local::LocalFileSystem;
use object_store::path::Path as ObjectPath;
use url::Url;

use super::store::{Medium, Store};
use super::{Locked, Storage};
use hydrant_base::error::{Error, FailedAt, Result};
use hydrant_values::time::Millis;

/// Whoever only asks who holds a lock holds it for an instant, so a refusal is believed only after this long.
const GLANCE: Duration = Duration::from_millis(20);

pub fn open(place: &Path) -> Result<Store> {
    let folder = resolved(place).map_err(Error::failed)?;
    Ok(Store {
        objects: Arc::new(LocalFileSystem::new().with_fsync(true)),
        root: ObjectPath::from_absolute_path(&folder).map_err(Error::failed)?,
        url: Url::parse("file:///").map_err(Error::failed)?,
        location: place.display().to_string(),
        medium: Medium::Folder(folder),
    })
}

/// An absolute path without `..`, which object paths cannot hold, for a folder that may not exist yet.
fn resolved(folder: &Path) -> io::Result<PathBuf> {
    let folder = std::path::absolute(folder)?;
    match (
        folder.canonicalize(),
        folder.parent().zip(folder.file_name()),
    ) {
        (Err(error), Some((parent, name))) if error.kind() == ErrorKind::NotFound => {
            Ok(resolved(parent)?.join(name))
        }
        (outcome, _) => outcome,
    }
}

pub fn lock(
    store: &Store,
    folder: &Path,
    name: &str,
    holder: &str,
    by_force: bool,
) -> Result<Locked> {
    if by_force {
        // The old holder keeps its lock, on a file that nobody finds any more.
        store.delete(name)?;
    }
    // This is a table's first write, so it must make the folders durably.
    if !store.exists(name)? {
        store.create(name, Bytes::new())?;
    }
    let take = || {
        let mut file = File::options()
            .read(true)
            .write(true)
            .open(folder.join(name))?;
        let again = |_| {
            std::thread::sleep(GLANCE);
            file.try_lock()
        };
        match file.try_lock().or_else(again) {
            Ok(()) => {
                file.set_len(0)?;
                file.write_all(holder.as_bytes())?;
                Ok(Locked::ByMe(Box::new(file)))
            }
            Err(TryLockError::WouldBlock) => Ok(Locked::ByOther {
                holder: io::read_to_string(file)?,
            }),
            Err(TryLockError::Error(error)) => Err(error),
        }
    };
    take().failed_at(format!("cannot lock {}", store.path_of(name)))
}

pub fn holder(lock: &Path) -> io::Result<Option<String>> {
    let file = match File::open(lock) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    match file.try_lock_shared() {
        Ok(()) => Ok(None),
        Err(TryLockError::WouldBlock) => io::read_to_string(file).map(Some),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// `object_store` writes `NAME#1` and then links it, and never lists such a name.
pub fn sweep(folder: &Path, before: Millis) -> io::Result<()> {
    for entry in walkdir::WalkDir::new(folder)
        .into_iter()
        .filter_map(|entry| entry.ok())
    {
        let suffix = entry
            .file_name()
            .to_str()
            .and_then(|name| name.rsplit_once('#'))
            .map(|(_, suffix)| suffix);
        if suffix.is_some_and(|suffix| suffix.parse::<u32>().is_ok())
            && let Some(metadata) = entry.metadata().ok().filter(|metadata| metadata.is_file())
            && DateTime::<Utc>::from(metadata.modified()?).timestamp_millis() < before
        {
            std::fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

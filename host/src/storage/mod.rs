//! Where one table's objects live. Names are relative to the table's root, with `/` between folders.
//!
//! Everything above relies on two things only: `create` is atomic and durable, and of two creates
//! of one name exactly one wins. An error from it does not mean that nothing was written.

#[cfg(test)]
pub mod faults;
mod local;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use delta_kernel::object_store::ObjectStore;
use once_cell::sync::OnceCell;
use tokio::runtime::Runtime;
use url::Url;

pub use local::LocalStorage;

use crate::error::{Error, FailedAt, Result};

pub trait Storage: Send + Sync {
    /// Writes an object unless the name is taken.
    fn create(&self, name: &str, bytes: Bytes) -> Result<Created>;
    fn read(&self, name: &str) -> Result<Option<Bytes>>;
    fn exists(&self, name: &str) -> Result<bool>;
    /// The objects directly in a folder, in the order of their names.
    fn list(&self, folder: &str) -> Result<Vec<Listed>>;
    /// Deleting what is not there is no error.
    fn delete(&self, name: &str) -> Result<()>;
    /// Takes a lock that ends with this process, and says in it who holds it.
    fn lock(&self, name: &str, holder: &str) -> Result<Locked>;
    /// The same objects, for the Delta kernel.
    fn for_kernel(&self) -> (Arc<dyn ObjectStore>, Url);
    /// The table's place, as users name it.
    fn location(&self) -> &str;

    /// Writes an object under a name that nobody else uses.
    fn create_unique(&self, name: &str, bytes: Bytes) -> Result<()> {
        self.create(name, bytes).map(drop)
    }

    /// Reads an object that must be there.
    fn read_required(&self, name: &str) -> Result<Bytes> {
        self.read(name)?.ok_or_else(|| Error::failed(format!("{}: the file is missing", self.path_of(name))))
    }

    fn path_of(&self, name: &str) -> String {
        format!("{}/{name}", self.location())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Created {
    Yes,
    NameTaken,
}

#[derive(Clone, Debug)]
pub struct Listed {
    /// Without its folder.
    pub name: String,
    pub size: u64,
}

pub enum Locked {
    /// Released on drop.
    ByMe(Box<dyn Send + Sync>),
    ByOther {
        holder: String,
    },
}

/// Paces the tries after a failed write: about three seconds in all, for a fault that passes by itself.
pub struct Patience {
    pause: Duration,
}

impl Patience {
    const FIRST_PAUSE: Duration = Duration::from_millis(3);
    const LAST_PAUSE: Duration = Duration::from_secs(2);

    pub fn new() -> Self {
        Self { pause: Self::FIRST_PAUSE }
    }

    /// Waits before the next try, or gives the error back if there have been enough.
    pub fn endure(&mut self, error: Error) -> Result<()> {
        if self.pause > Self::LAST_PAUSE {
            return Err(error);
        }
        tracing::debug!("trying again after: {error}");
        std::thread::sleep(self.pause);
        self.pause *= 2;
        Ok(())
    }
}

/// Drives `object_store` and the Delta kernel. The rest of the host is plain threads.
pub fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: OnceCell<Runtime> = OnceCell::new();
    RUNTIME.get_or_try_init(|| {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder.worker_threads(1).thread_name("storage").enable_all().build().failed_at("cannot start threads")
    })
}

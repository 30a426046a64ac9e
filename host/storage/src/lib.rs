//! Where one table's objects live. Names are relative to the table's root, with `/` between folders.
//!
//! Everything above relies on two things only: `create` is atomic and durable, and of two creates
//! of one name exactly one wins. An error from it does not mean that nothing was written.

#[cfg(any(test, feature = "simulation"))]
pub mod faults;
mod lease;
mod local;
mod s3;
pub mod spool;
mod store;
mod timeouts;

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use object_store::ObjectStore;
use once_cell::sync::OnceCell;
use tokio::runtime::Runtime;
use url::Url;

pub use store::Store;

use hydrant_base::error::{Error, FailedAt, Kind, Result};
use hydrant_values::time::Millis;

pub trait Storage: Send + Sync {
    /// Writes an object unless the name is taken.
    fn create(&self, name: &str, bytes: Bytes) -> Result<Created>;
    fn read(&self, name: &str) -> Result<Option<Bytes>>;
    fn exists(&self, name: &str) -> Result<bool>;
    /// The objects directly in a folder, in the order of their names.
    fn list(&self, folder: &str) -> Result<Vec<Listed>>;
    /// Deleting what is not there is no error.
    fn delete(&self, name: &str) -> Result<()>;
    /// The same in any order, and on S3 in a thousandth of the requests.
    fn delete_many(&self, names: &[String]) -> Result<()>;
    /// Takes a lock that ends with this process, and says in it who holds it.
    fn lock(&self, name: &str, holder: &str, by_force: bool) -> Result<Locked>;
    /// Who holds a lock, if anyone lives who does.
    fn holder(&self, name: &str) -> Result<Option<String>>;
    /// Removes what writers left half written before this time, which no listing shows.
    fn sweep(&self, before: Millis) -> Result<()>;
    fn backoff(&self) -> Backoff;
    /// The same objects for the Delta kernel, and the URL under which it finds them there.
    fn for_kernel(&self) -> (Arc<dyn ObjectStore>, Url);
    /// The table's place, as users name it.
    fn location(&self) -> &str;

    /// Writes an object under a name that nobody else uses.
    fn create_unique(&self, name: &str, bytes: Bytes) -> Result<()> {
        let mut backoff = self.backoff();
        loop {
            // S3 also says that a name is taken while an earlier try is under way, and that try may yet fail.
            match self
                .create(name, bytes.clone())
                .and_then(|it| Ok(it == Created::Yes || self.exists(name)?))
            {
                Ok(true) => return Ok(()),
                Ok(false) => backoff.wait_after(
                    Error::failed("it is taken but not there").at(self.path_of(name)),
                )?,
                Err(error) => backoff.wait_after(error)?,
            }
        }
    }

    /// Reads an object that must be there, and waits an outage out.
    fn read_required(&self, name: &str) -> Result<Bytes> {
        let found = self.backoff().retry(|| self.read(name))?;
        found.ok_or_else(|| Error::failed(format!("{}: the file is missing", self.path_of(name))))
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
    pub written: Millis,
}

pub enum Locked {
    /// Released on drop.
    ByMe(Box<dyn Send + Sync>),
    ByOther {
        holder: String,
    },
}

/// Paces the tries after a failed request, for a fault that passes by itself.
pub struct Backoff {
    left: Duration,
    failed_at: Option<Instant>,
    pause: Duration,
}

impl Backoff {
    const LONGEST_PAUSE: Duration = Duration::from_secs(5);

    fn of(left: Duration) -> Self {
        Self {
            left,
            failed_at: None,
            pause: Duration::from_millis(3),
        }
    }

    /// Repeats work that may be done twice, until it succeeds or there have been enough tries.
    pub fn retry<T>(mut self, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        loop {
            match work() {
                Err(error) => self.wait_after(error)?,
                done => return done,
            }
        }
    }

    /// Waits before the next try, or gives the error back if there have been enough.
    pub fn wait_after(&mut self, error: Error) -> Result<()> {
        let endured = self.failed_at.get_or_insert_with(Instant::now).elapsed();
        if endured >= self.left || error.kind != Kind::Failed {
            return Err(error);
        }
        if endured > Self::LONGEST_PAUSE {
            tracing::warn!(
                "{error}; trying again for {} s more",
                (self.left - endured).as_secs()
            );
        }
        std::thread::sleep(self.pause);
        self.pause = Self::LONGEST_PAUSE.min(2 * self.pause);
        Ok(())
    }
}

/// Drives `object_store` and the Delta kernel. The rest of the host is plain threads.
pub fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: OnceCell<Runtime> = OnceCell::new();
    RUNTIME.get_or_try_init(|| {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder
            .worker_threads(1)
            .thread_name("storage")
            .enable_all()
            .build()
            .failed_at("cannot start threads")
    })
}

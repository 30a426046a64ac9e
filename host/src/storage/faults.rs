//! A real folder whose writes fail on cue, and whose locks stop nobody, so that only the real fences are left.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use delta_kernel::object_store::ObjectStore;
use url::Url;

use super::{Created, Listed, LocalStorage, Locked, Storage};
use crate::error::{Error, Result};

pub enum Fault {
    /// Nothing is written.
    Fails,
    /// The object is written, and the caller is told that it was not.
    LandsAndFails,
    /// Something else happens just before the write.
    Before(Box<dyn FnOnce() + Send>),
}

pub struct Faulty {
    inner: LocalStorage,
    faults: Mutex<VecDeque<(&'static str, Fault)>>,
}

impl Faulty {
    pub fn new(folder: &tempfile::TempDir) -> Arc<Self> {
        Arc::new(Self { inner: LocalStorage::new(folder.path()).unwrap(), faults: Mutex::default() })
    }

    /// Queues a fault for the next create of a name that holds this text.
    pub fn inject(&self, name_part: &'static str, fault: Fault) {
        self.faults.lock().unwrap().push_back((name_part, fault));
    }

    pub fn has_struck(&self) -> bool {
        self.faults.lock().unwrap().is_empty()
    }
}

impl Storage for Faulty {
    fn create(&self, name: &str, bytes: Bytes) -> Result<Created> {
        let fault = self.faults.lock().unwrap().pop_front_if(|(part, _)| name.contains(*part));
        match fault.map(|(_, fault)| fault) {
            Some(Fault::Fails) => return Err(Error::failed("injected fault")),
            Some(Fault::LandsAndFails) => {
                return self.inner.create(name, bytes).and(Err(Error::failed("injected fault")));
            }
            Some(Fault::Before(interloper)) => interloper(),
            None => {}
        }
        self.inner.create(name, bytes)
    }

    fn read(&self, name: &str) -> Result<Option<Bytes>> {
        self.inner.read(name)
    }

    fn exists(&self, name: &str) -> Result<bool> {
        self.inner.exists(name)
    }

    fn list(&self, folder: &str) -> Result<Vec<Listed>> {
        self.inner.list(folder)
    }

    fn delete(&self, name: &str) -> Result<()> {
        self.inner.delete(name)
    }

    fn lock(&self, _: &str, _: &str) -> Result<Locked> {
        Ok(Locked::ByMe(Box::new(())))
    }

    fn for_kernel(&self) -> (Arc<dyn ObjectStore>, Url) {
        self.inner.for_kernel()
    }

    fn location(&self) -> &str {
        self.inner.location()
    }
}

//! A real store whose calls fail on cue, and whose locks stop nobody, so that only the real fences are left.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use hydrant_base::clock::Millis;
use hydrant_base::error::{Error, Result};
use hydrant_base::sync::locked;
use object_store::ObjectStore;
use url::Url;

use crate::{Backoff, Created, LockOutcome, ObjectInfo, Storage, Store};

pub enum Fault {
    /// Nothing is done.
    Fails,
    /// The call is carried out, and the caller is told that it was not.
    LandsAndFails,
    /// Something else happens just before the call.
    Before(Box<dyn FnOnce() + Send>),
    /// The caller dies, with no time to try again.
    Kills,
    LandsAndKills,
}

pub struct Faulty {
    inner: Store,
    faults: Mutex<VecDeque<(&'static str, Fault)>>,
    /// Asked before every call, and told whether it is a create.
    next_fault: Box<dyn Fn(bool) -> Option<Fault> + Send + Sync>,
}

impl Faulty {
    pub fn new(folder: &tempfile::TempDir) -> Arc<Self> {
        Self::over(
            Store::open(folder.path()).expect("a temporary folder has a valid path"),
            |_| None,
        )
    }

    pub fn over(
        inner: Store,
        next_fault: impl Fn(bool) -> Option<Fault> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            inner,
            faults: Mutex::default(),
            next_fault: Box::new(next_fault),
        })
    }

    /// Queues a fault for the next create of a name that holds this text.
    pub fn inject(&self, name_part: &'static str, fault: Fault) {
        locked(&self.faults).push_back((name_part, fault));
    }

    pub fn has_used_all_faults(&self) -> bool {
        locked(&self.faults).is_empty()
    }

    fn with_fault<T>(
        &self,
        fault: Option<Fault>,
        call: impl FnOnce(&Store) -> Result<T>,
    ) -> Result<T> {
        match fault {
            Some(Fault::Fails) => return Err(Error::failed("injected fault")),
            Some(Fault::LandsAndFails) => {
                return call(&self.inner).and(Err(Error::failed("injected fault")));
            }
            Some(Fault::Kills) => return Err(Error::fenced("injected death")),
            Some(Fault::LandsAndKills) => {
                return call(&self.inner).and(Err(Error::fenced("injected death")));
            }
            Some(Fault::Before(action)) => action(),
            None => {}
        }
        call(&self.inner)
    }
}

impl Storage for Faulty {
    fn create(&self, name: &str, bytes: Bytes) -> Result<Created> {
        let queued = locked(&self.faults).pop_front_if(|(part, _)| name.contains(*part));
        self.with_fault(
            queued
                .map(|(_, fault)| fault)
                .or_else(|| (self.next_fault)(true)),
            |store| store.create(name, bytes),
        )
    }

    fn overwrite(&self, name: &str, bytes: Bytes) -> Result<()> {
        self.with_fault((self.next_fault)(false), |store| {
            store.overwrite(name, bytes)
        })
    }

    fn read(&self, name: &str) -> Result<Option<Bytes>> {
        self.with_fault((self.next_fault)(false), |store| store.read(name))
    }

    fn read_part(&self, name: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        self.with_fault((self.next_fault)(false), |store| {
            store.read_part(name, range.clone())
        })
    }

    fn exists(&self, name: &str) -> Result<bool> {
        self.with_fault((self.next_fault)(false), |store| store.exists(name))
    }

    fn list(&self, folder: &str) -> Result<Vec<ObjectInfo>> {
        self.with_fault((self.next_fault)(false), |store| store.list(folder))
    }

    fn delete(&self, name: &str) -> Result<()> {
        self.with_fault((self.next_fault)(false), |store| store.delete(name))
    }

    /// Backwards, so that the simulation would catch a caller that relies on their order.
    fn delete_many(&self, names: &[String]) -> Result<()> {
        names.iter().rev().try_for_each(|name| self.delete(name))
    }

    fn lock(&self, _: &str, _: &str, _: bool) -> Result<LockOutcome> {
        Ok(LockOutcome::Acquired(Box::new(())))
    }

    fn holder(&self, _: &str) -> Result<Option<String>> {
        Ok(None)
    }

    fn delete_partial_writes(&self, before: Millis) -> Result<()> {
        self.inner.delete_partial_writes(before)
    }

    fn backoff(&self) -> Backoff {
        Backoff::new(Duration::ZERO, Duration::from_secs(600))
    }

    fn for_kernel(&self) -> (Arc<dyn ObjectStore>, Url) {
        self.inner.for_kernel()
    }

    fn location(&self) -> &str {
        self.inner.location()
    }

    fn path_of(&self, name: &str) -> String {
        self.inner.path_of(name)
    }
}

//! A real store whose calls fail on cue, and whose locks stop nobody, so that only the real fences are left.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use object_store::ObjectStore;
use object_store::memory::InMemory;
use url::Url;

use super::store::Medium;
use super::{Backoff, Created, Listed, Locked, Storage, Store};
use hydrant_base::error::{Error, Result};
use hydrant_values::time::Millis;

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
    outcome: Box<dyn Fn(bool) -> Option<Fault> + Send + Sync>,
}

impl Store {
    pub fn in_memory() -> Self {
        let (url, medium) = (Url::parse("memory:///").unwrap(), Medium::Bucket(().into()));
        Self {
            objects: Arc::new(InMemory::new()),
            root: "t".into(),
            url,
            location: "t".into(),
            medium,
        }
    }
}

impl Faulty {
    pub fn new(folder: &tempfile::TempDir) -> Arc<Self> {
        Self::over(Store::open(folder.path()).unwrap(), |_| None)
    }

    pub fn over(
        inner: Store,
        outcome: impl Fn(bool) -> Option<Fault> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            inner,
            faults: Mutex::default(),
            outcome: Box::new(outcome),
        })
    }

    /// Queues a fault for the next create of a name that holds this text.
    pub fn inject(&self, name_part: &'static str, fault: Fault) {
        self.faults.lock().unwrap().push_back((name_part, fault));
    }

    pub fn has_struck(&self) -> bool {
        self.faults.lock().unwrap().is_empty()
    }

    fn suffer<T>(&self, fault: Option<Fault>, call: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        match fault {
            Some(Fault::Fails) => return Err(Error::failed("injected fault")),
            Some(Fault::LandsAndFails) => {
                return call(&self.inner).and(Err(Error::failed("injected fault")));
            }
            Some(Fault::Kills) => return Err(Error::fenced("injected death")),
            Some(Fault::LandsAndKills) => {
                return call(&self.inner).and(Err(Error::fenced("injected death")));
            }
            Some(Fault::Before(interloper)) => interloper(),
            None => {}
        }
        call(&self.inner)
    }
}

impl Storage for Faulty {
    fn create(&self, name: &str, bytes: Bytes) -> Result<Created> {
        let queued = self
            .faults
            .lock()
            .unwrap()
            .pop_front_if(|(part, _)| name.contains(*part));
        self.suffer(
            queued
                .map(|(_, fault)| fault)
                .or_else(|| (self.outcome)(true)),
            |store| store.create(name, bytes),
        )
    }

    fn read(&self, name: &str) -> Result<Option<Bytes>> {
        self.suffer((self.outcome)(false), |store| store.read(name))
    }

    fn exists(&self, name: &str) -> Result<bool> {
        self.suffer((self.outcome)(false), |store| store.exists(name))
    }

    fn list(&self, folder: &str) -> Result<Vec<Listed>> {
        self.suffer((self.outcome)(false), |store| store.list(folder))
    }

    fn delete(&self, name: &str) -> Result<()> {
        self.suffer((self.outcome)(false), |store| store.delete(name))
    }

    /// Backwards, so that the simulation would catch a caller that relies on their order.
    fn delete_many(&self, names: &[String]) -> Result<()> {
        names.iter().rev().try_for_each(|name| self.delete(name))
    }

    fn lock(&self, _: &str, _: &str, _: bool) -> Result<Locked> {
        Ok(Locked::ByMe(Box::new(())))
    }

    fn holder(&self, _: &str) -> Result<Option<String>> {
        Ok(None)
    }

    fn sweep(&self, before: Millis) -> Result<()> {
        self.inner.sweep(before)
    }

    fn backoff(&self) -> Backoff {
        Backoff {
            pause: Duration::ZERO,
            ..Backoff::of(Duration::from_secs(600))
        }
    }

    fn for_kernel(&self) -> (Arc<dyn ObjectStore>, Url) {
        self.inner.for_kernel()
    }

    fn location(&self) -> &str {
        self.inner.location()
    }
}

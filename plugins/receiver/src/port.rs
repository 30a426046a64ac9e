//! One listener for all the process's data sources at an address.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam::channel::{self, Sender};
use hydrant_listener::{Listener, Reply, Settings};
use hydrant_plugin::{Context, Error, Result, Secret};

use crate::inbox::{Inbox, Submission};
use crate::routes;

/// The threads that decompress and check bodies, which the listener's own must not do.
const READERS: usize = 2;
/// The jobs of a file connect one after another. A request for one that is not there yet waits until the port is this old.
const STARTUP_GRACE: Duration = Duration::from_secs(2);

static PORTS: Mutex<BTreeMap<SocketAddr, Port>> = Mutex::new(BTreeMap::new());
/// Each job that has ever joined a port, by its table and source.
static STARTED: Mutex<BTreeMap<(String, String), StartedJob>> = Mutex::new(BTreeMap::new());

struct StartedJob {
    address: SocketAddr,
    inbox: Arc<Inbox>,
}

struct Port {
    listener: Listener,
    readers: Vec<JoinHandle<()>>,
    directory: Arc<Directory>,
}

#[derive(Clone)]
pub(crate) struct InboxHandle {
    pub(crate) inbox: Arc<Inbox>,
    pub(crate) submissions: Sender<Submission>,
}

/// The data sources of one port.
pub(crate) struct Directory {
    pub(crate) settings: Settings,
    /// One that has left stays without its sender, so that requests for it are told to try again.
    members: Mutex<Vec<Member>>,
    joined: Condvar,
    opened: Instant,
    /// Of the whole process. Until all have started, any name may yet become known.
    jobs: usize,
}

struct Member {
    inbox: Arc<Inbox>,
    submissions: Option<Sender<Submission>>,
}

/// A data source takes requests until this is dropped. The last one closes the port.
pub(crate) struct Registration {
    address: SocketAddr,
    inbox: Arc<Inbox>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn join(
    settings: Settings,
    InboxHandle { inbox, submissions }: InboxHandle,
    context: &Context,
) -> Result<Registration> {
    let address = settings.checked_address()?;
    let mut ports = locked(&PORTS);
    let port = match ports.entry(address) {
        std::collections::btree_map::Entry::Occupied(open) => open.into_mut(),
        std::collections::btree_map::Entry::Vacant(free) => {
            free.insert(Port::open(settings.clone(), address, context.peers() + 1)?)
        }
    };
    let terms = |it: &Settings| {
        (
            it.token.as_ref().map(Secret::expose).map(String::from),
            it.max_body_bytes,
        )
    };
    if terms(&port.directory.settings) != terms(&settings) {
        return Err(Error::config(format!(
            "listen: jobs that share {address} need the same token and maxRequestBytes"
        )));
    }
    let mut members = locked(&port.directory.members);
    let is_alike = |member: &Member| {
        member.inbox.data_source == inbox.data_source || member.inbox.service == inbox.service
    };
    if members
        .iter()
        .any(|member| member.submissions.is_some() && is_alike(member))
    {
        return Err(Error::config(format!(
            "listen: another job at {address} has this dataSource or serviceName"
        )));
    }
    members.retain(|member| !is_alike(member));
    members.push(Member {
        inbox: inbox.clone(),
        submissions: Some(submissions),
    });
    locked(&STARTED).insert(
        (context.table().into(), context.source_id().into()),
        StartedJob {
            address,
            inbox: inbox.clone(),
        },
    );
    port.directory.joined.notify_all();
    tracing::info!(
        "listening on {} for {}",
        port.listener.address(),
        inbox.data_source
    );
    Ok(Registration { address, inbox })
}

impl Port {
    fn open(settings: Settings, address: SocketAddr, jobs: usize) -> Result<Self> {
        // The port closes while all its jobs reconnect, and they come back one by one.
        let absent = |job: &StartedJob| {
            (job.address == address).then(|| Member {
                inbox: job.inbox.clone(),
                submissions: None,
            })
        };
        let members = Mutex::new(locked(&STARTED).values().filter_map(absent).collect());
        let (joined, opened) = (Condvar::new(), Instant::now());
        let directory = Arc::new(Directory {
            settings: settings.clone(),
            members,
            joined,
            opened,
            jobs,
        });
        // Unbounded in length, but the listener bounds the bytes of unanswered requests.
        let (to_readers, requests) = channel::unbounded();
        let listener = Listener::start(settings, move |request, responder| {
            drop(to_readers.send((request, responder)))
        })?;
        let reader = |_| {
            let (requests, directory) = (requests.clone(), directory.clone());
            let read = move || {
                requests
                    .iter()
                    .for_each(|(request, responder)| routes::answer(request, responder, &directory))
            };
            thread::Builder::new().name("receiver".into()).spawn(read)
        };
        Ok(Self {
            listener,
            readers: (0..READERS).map(reader).collect::<std::io::Result<_>>()?,
            directory,
        })
    }
}

impl Directory {
    /// Finds a data source by one of its names. `noun` says which, for the refusal.
    pub(crate) fn find(
        &self,
        noun: &str,
        name: &str,
        name_of: fn(&Inbox) -> &str,
    ) -> std::result::Result<InboxHandle, Reply> {
        let is_named = |member: &Member| name_of(&member.inbox) == name;
        let grace_left = STARTUP_GRACE.saturating_sub(self.opened.elapsed());
        let is_starting = || locked(&STARTED).len() < self.jobs;
        let may_come = |members: &mut Vec<Member>| !members.iter().any(is_named) && is_starting();
        let waited = self
            .joined
            .wait_timeout_while(locked(&self.members), grace_left, may_come);
        let members = waited.unwrap_or_else(PoisonError::into_inner).0;
        match members.iter().find(|member| is_named(member)) {
            Some(Member {
                inbox,
                submissions: Some(open),
            }) => Ok(InboxHandle {
                inbox: inbox.clone(),
                submissions: open.clone(),
            }),
            Some(_) => Err(Reply::try_later(
                "stopping",
                format!("\"{name}\" takes no events now"),
            )),
            None if is_starting() => Err(Reply::try_later(
                "starting",
                format!("there is no {noun} \"{name}\" yet, and not all jobs have started"),
            )),
            None => {
                let known: Vec<_> = members
                    .iter()
                    .map(|member| name_of(&member.inbox))
                    .collect();
                Err(Reply::malformed(format!(
                    "there is no {noun} \"{name}\" here, only: {}",
                    known.join(", ")
                )))
            }
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut ports = locked(&PORTS);
        let Some(port) = ports.get(&self.address) else {
            return;
        };
        let mut members = locked(&port.directory.members);
        members
            .iter_mut()
            .filter(|it| Arc::ptr_eq(&it.inbox, &self.inbox))
            .for_each(|it| it.submissions = None);
        let is_deserted = members.iter().all(|member| member.submissions.is_none());
        drop(members);
        if is_deserted
            && let Some(Port {
                listener, readers, ..
            }) = ports.remove(&self.address)
        {
            drop(listener);
            // The panic hook has logged any panic.
            readers.into_iter().for_each(|reader| drop(reader.join()));
        }
    }
}

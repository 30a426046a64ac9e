//! The data sources of one port, by the names that requests give.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crossbeam::channel::Sender;
use hydrant_listener::{Reply, Settings};
use hydrant_plugin::{Context, Error};

use crate::inbox::{Inbox, InboxHandle, Submission};

/// The jobs of a file connect one after another. A request for one that is not there yet waits until the port is this
/// old.
const STARTUP_GRACE: Duration = Duration::from_secs(2);

/// Each job that has ever joined a port, by its table and source.
static STARTED: Mutex<BTreeMap<(String, String), StartedJob>> = Mutex::new(BTreeMap::new());

struct StartedJob {
    address: SocketAddr,
    inbox: Arc<Inbox>,
}

pub(crate) struct Directory {
    pub(crate) settings: Settings,
    address: SocketAddr,
    members: Mutex<Vec<Member>>,
    joined: Condvar,
    opened: Instant,
    /// Of the whole process. Until all have started, any name may yet become known.
    jobs: usize,
}

struct Member {
    inbox: Arc<Inbox>,
    /// `None` once it has left. It stays known, so that requests for it are told to try again.
    submissions: Option<Sender<Submission>>,
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Directory {
    pub(crate) fn new(settings: Settings, address: SocketAddr, jobs: usize) -> Self {
        // The port closes while all its jobs reconnect, and they come back one by one.
        let absent = locked(&STARTED)
            .values()
            .filter(|job| job.address == address)
            .map(|job| Member {
                inbox: job.inbox.clone(),
                submissions: None,
            })
            .collect();
        Self {
            settings,
            address,
            members: Mutex::new(absent),
            joined: Condvar::new(),
            opened: Instant::now(),
            jobs,
        }
    }

    pub(crate) fn add(&self, handle: InboxHandle, context: &Context) -> hydrant_plugin::Result<()> {
        let InboxHandle { inbox, submissions } = handle;
        let address = self.address;
        let shares_a_name = |member: &Member| {
            member.inbox.data_source == inbox.data_source || member.inbox.service == inbox.service
        };
        let mut members = locked(&self.members);
        if members
            .iter()
            .any(|member| member.submissions.is_some() && shares_a_name(member))
        {
            return Err(Error::config(format!(
                "listen: another job at {address} has this dataSource or serviceName"
            )));
        }
        members.retain(|member| !shares_a_name(member));
        members.push(Member {
            inbox: inbox.clone(),
            submissions: Some(submissions),
        });
        let job = (context.table().into(), context.source_id().into());
        locked(&STARTED).insert(job, StartedJob { address, inbox });
        self.joined.notify_all();
        Ok(())
    }

    pub(crate) fn remove(&self, inbox: &Arc<Inbox>) {
        for member in locked(&self.members).iter_mut() {
            if Arc::ptr_eq(&member.inbox, inbox) {
                member.submissions = None;
            }
        }
    }

    /// Whether every data source has left.
    pub(crate) fn is_unused(&self) -> bool {
        locked(&self.members)
            .iter()
            .all(|member| member.submissions.is_none())
    }

    pub(crate) fn find_data_source(&self, name: &str) -> Result<InboxHandle, Reply> {
        self.find("dataSource", name, |inbox| &inbox.data_source)
    }

    pub(crate) fn find_service(&self, name: &str) -> Result<InboxHandle, Reply> {
        self.find("serviceName", name, |inbox| &inbox.service)
    }

    /// Blocks while the name may yet become known. `key` says which kind of name it is, for the refusal.
    fn find(
        &self,
        key: &str,
        name: &str,
        name_of: fn(&Inbox) -> &str,
    ) -> Result<InboxHandle, Reply> {
        let is_named = |member: &Member| name_of(&member.inbox) == name;
        let is_starting = || locked(&STARTED).len() < self.jobs;
        let may_come = |members: &mut Vec<Member>| !members.iter().any(is_named) && is_starting();
        let grace_left = STARTUP_GRACE.saturating_sub(self.opened.elapsed());
        let (members, _) = self
            .joined
            .wait_timeout_while(locked(&self.members), grace_left, may_come)
            .unwrap_or_else(PoisonError::into_inner);
        match members.iter().find(|member| is_named(member)) {
            Some(Member {
                inbox,
                submissions: Some(submissions),
            }) => Ok(InboxHandle {
                inbox: inbox.clone(),
                submissions: submissions.clone(),
            }),
            Some(_) => Err(Reply::try_later(
                "stopping",
                format!("\"{name}\" takes no events now"),
            )),
            None if is_starting() => Err(Reply::try_later(
                "starting",
                format!("there is no {key} \"{name}\" yet, and not all jobs have started"),
            )),
            None => {
                let known: Vec<_> = members
                    .iter()
                    .map(|member| name_of(&member.inbox))
                    .collect();
                Err(Reply::malformed(format!(
                    "there is no {key} \"{name}\" here, only: {}",
                    known.join(", ")
                )))
            }
        }
    }
}

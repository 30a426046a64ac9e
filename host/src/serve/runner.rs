//! Runs requests on threads of a low priority: a few at once, each within its time and its memory.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use clap::Args;
use hydrant_base::error::{Error, FailedAt, Result};
use hydrant_base::sync::{catch_panic, locked, release_freed_memory};
use tokio::sync::{Notify, Semaphore, oneshot};

use super::Failure;
use crate::query::{Context, Interruption};

/// A dashboard sends all its queries at once.
const MAX_WAITING: usize = 100;
/// The lowest priority. Several queries have many more threads than a job, so a smaller step leaves them half the processor.
const NICENESS: i32 = 19;
/// A quicker query has not taken enough memory to be worth giving back.
const LONG_QUERY: Duration = Duration::from_millis(500);

#[derive(Args)]
#[command(next_help_heading = "Limits of served queries")]
pub struct Limits {
    /// How long a query may take, with its wait for a turn
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    query_timeout: u32,
    /// How much a query's groups and rows may take
    #[arg(long, value_name = "MIB", default_value_t = 512, value_parser = clap::value_parser!(u32).range(1..))]
    query_memory: u32,
    /// How many run at once; 100 more may wait
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..))]
    max_queries: u16,
}

impl Limits {
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.query_timeout.into())
    }
}

pub struct Runner {
    timeout: Duration,
    max_bytes: usize,
    max_requests: usize,
    turns: Arc<Semaphore>,
    /// Those that run or wait, by numbers of their own, since clients may repeat an id.
    requests: Mutex<HashMap<u64, Arc<Request>>>,
    count: AtomicU64,
}

struct Request {
    id: Option<String>,
    context: Context,
    cancelled: Notify,
}

/// Stops the work when nobody waits for it any more, as when the client has gone.
struct Registration<'r> {
    runner: &'r Runner,
    number: u64,
}

impl Runner {
    pub fn new(limits: &Limits) -> Self {
        Self {
            timeout: limits.timeout(),
            max_bytes: (limits.query_memory as usize) << 20,
            max_requests: usize::from(limits.max_queries) + MAX_WAITING,
            turns: Semaphore::new(limits.max_queries.into()).into(),
            requests: Mutex::default(),
            count: AtomicU64::new(0),
        }
    }

    /// With the context's notes. `timeout` can only shorten the server's own.
    pub async fn run<T: Send + 'static>(
        &self,
        id: Option<String>,
        timeout: Option<Duration>,
        work: impl FnOnce(&Context) -> Result<T> + Send + 'static,
    ) -> std::result::Result<(T, Vec<String>), Failure> {
        let request = Arc::new(Request {
            id,
            context: Context::new(self.max_bytes),
            cancelled: Notify::new(),
        });
        let _registration = self.register(&request)?;
        let context = &request.context;
        let outcome = tokio::select! {
            outcome = self.run_in_turn(request.clone(), work) => outcome,
            () = request.cancelled.notified() => Err(context.interrupt(Interruption::Cancelled)),
            () = tokio::time::sleep(timeout.map_or(self.timeout, |it| it.min(self.timeout))) => {
                Err(context.interrupt(Interruption::TimedOut))
            }
        };
        let value = outcome.map_err(|error| Failure::of(&error, context.interruption()))?;
        Ok((value, context.take_notes()))
    }

    pub fn cancel(&self, id: &str) {
        let requests = locked(&self.requests);
        let named = requests.values().filter(|it| it.id.as_deref() == Some(id));
        named.for_each(|it| it.cancelled.notify_one());
    }

    fn register(&self, request: &Arc<Request>) -> std::result::Result<Registration<'_>, Failure> {
        let mut requests = locked(&self.requests);
        if requests.len() >= self.max_requests {
            return Err(Failure::too_many(format!(
                "{} queries run or wait already; try again later",
                requests.len()
            )));
        }
        let number = self.count.fetch_add(1, Ordering::Relaxed);
        requests.insert(number, request.clone());
        Ok(Registration {
            runner: self,
            number,
        })
    }

    async fn run_in_turn<T: Send + 'static>(
        &self,
        request: Arc<Request>,
        work: impl FnOnce(&Context) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = self
            .turns
            .clone()
            .acquire_owned()
            .await
            .map_err(Error::failed)?;
        let (sender, receiver) = oneshot::channel();
        // The thread keeps the turn until it has really ended, however early its client is answered.
        let on_thread = move || {
            // On Linux that is this thread's priority, and that of those which it starts. If it fails, they stay level.
            let _ = rustix::process::nice(NICENESS);
            let started = Instant::now();
            let _ = sender.send(catch_panic(|| work(&request.context)));
            if started.elapsed() > LONG_QUERY {
                release_freed_memory();
            }
            drop(turn);
        };
        let thread = std::thread::Builder::new().name("query".into());
        thread.spawn(on_thread).failed_at("cannot start a thread")?;
        receiver.await.map_err(Error::failed)?
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        if let Some(request) = locked(&self.runner.requests).remove(&self.number) {
            request.context.interrupt(Interruption::Cancelled);
        }
    }
}

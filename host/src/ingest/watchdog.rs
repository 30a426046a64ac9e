//! Runs a job on a thread of its own, and watches over the calls that it makes to its plugin.
//!
//! That also keeps signals away from plugins: Linux hands them to the main thread, which then only ever watches.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use crossbeam::channel::{RecvTimeoutError, bounded};
use hydrant_base::error::{Error, FailedAt, Result};
use hydrant_base::sync::{catch_panic, locked};

use super::reader::DRAIN_LIMIT;
use super::{Options, TICK};
use crate::source::Connector;

/// As a main thread has, which is what a plugin's author has tested on.
const STACK_BYTES: usize = 8 << 20;
/// At the end of a drain, a call that has taken longer than this is not waited for.
const LAST_CALL_LIMIT: Duration = Duration::from_secs(1);

pub fn watch<T: Send>(
    connector: &dyn Connector,
    options: &Options<'_>,
    job: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    let (done, outcome) = bounded(1);
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .name("reader".into())
            .stack_size(STACK_BYTES);
        thread
            .spawn_scoped(scope, move || done.send(catch_panic(job)).ok())
            .failed_at("cannot start a thread")?;
        let mut stopped_at = None;
        loop {
            match outcome.recv_timeout(TICK) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::failed("the reader has stopped"));
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
            if options.stop.load(Ordering::Relaxed) {
                stopped_at.get_or_insert_with(Instant::now);
            }
            check_current_call(
                connector,
                options,
                stopped_at.is_some_and(|at| at.elapsed() > DRAIN_LIMIT),
            );
        }
    })
}

fn check_current_call(connector: &dyn Connector, options: &Options<'_>, has_drained: bool) {
    let (plugin, call) = (&connector.info().type_name, connector.current_call());
    if let Some(call) = call.filter(|call| has_drained && call.began.elapsed() > LAST_CALL_LIMIT) {
        tracing::error!(
            "{plugin}: the plugin has not come back from {} within the {} s of a stop; \
             the next run goes on from the last commit",
            call.name,
            DRAIN_LIMIT.as_secs()
        );
        // Its thread cannot be ended or joined. To the table this is a kill, which loses nothing.
        signal_hook::low_level::exit(1);
    }
    let overrun = call.filter(|call| call.began.elapsed() > call.limit);
    match (
        std::mem::replace(&mut *locked(&options.job_metrics.overrun), overrun),
        overrun,
    ) {
        (before, Some(call)) if before != overrun => tracing::warn!(
            "{plugin}: the plugin has overrun its timeout, and has been in {} for {} s; nothing is committed until it returns",
            call.name,
            call.began.elapsed().as_secs()
        ),
        (Some(call), None) => {
            tracing::info!("{plugin}: the plugin has come back from {}", call.name)
        }
        _ => {}
    }
}

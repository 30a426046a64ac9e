//! The open connections. Past their limit the one that has been quiet longest is closed, so idle ones lock nobody out.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::task::AbortHandle;

const MAX_CONNECTIONS: usize = 4096;

#[derive(Default)]
pub(crate) struct Connections {
    open: Vec<(AbortHandle, Arc<AtomicU64>)>,
    clock: Arc<AtomicU64>,
}

/// Lets a connection say that it is in use.
pub(crate) struct Activity {
    last: Arc<AtomicU64>,
    clock: Arc<AtomicU64>,
}

impl Activity {
    pub(crate) fn touch(&self) {
        self.last.store(
            self.clock.fetch_add(1, Ordering::Relaxed),
            Ordering::Relaxed,
        );
    }
}

impl Connections {
    pub(crate) fn admit(&mut self, spawn: impl FnOnce(Activity) -> AbortHandle) {
        self.open.retain(|(task, _)| !task.is_finished());
        if self.open.len() >= MAX_CONNECTIONS {
            self.close_longest_idle();
        }
        let activity = Activity {
            last: Arc::default(),
            clock: self.clock.clone(),
        };
        activity.touch();
        let last = activity.last.clone();
        self.open.push((spawn(activity), last));
    }

    pub(crate) fn close_longest_idle(&mut self) {
        let longest_idle =
            (0..self.open.len()).min_by_key(|&index| self.open[index].1.load(Ordering::Relaxed));
        if let Some(index) = longest_idle {
            self.open.swap_remove(index).0.abort();
        }
    }
}

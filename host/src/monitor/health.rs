//! Whether a job is healthy.

use std::time::Duration;

use hydrant_base::sync::locked;

use crate::ingest::{JobMetrics, Phase};

/// A commit that has taken this long is stuck.
const STUCK: Duration = Duration::from_secs(60);

/// What is wrong with a job, in words that follow its name.
pub fn problem(job_metrics: &JobMetrics) -> Option<&'static str> {
    if locked(&job_metrics.overrun).is_some() {
        return Some("waits for a plugin that has overrun its timeout");
    }
    let is_stuck =
        locked(&job_metrics.publishing_since).is_some_and(|since| since.elapsed() > STUCK);
    match *locked(&job_metrics.phase) {
        Phase::Starting => Some("is starting"),
        Phase::Reconnecting => Some("cannot reach its source"),
        Phase::Connected if is_stuck => Some("cannot commit"),
        Phase::Connected | Phase::Standby | Phase::Ended => None,
    }
}

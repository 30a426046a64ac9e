//! Paces the tries after a failed request, for a fault that passes by itself.

use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use hydrant_base::error::{Error, Kind, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(3);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Pauses that double, within a time limit.
pub struct Backoff {
    pauses: ExponentialBackoff,
    /// From the first failure on. `backon`'s own limit adds up only the pauses, and not the requests that time out.
    time_limit: Duration,
    first_failure: Option<Instant>,
}

impl Backoff {
    /// For a fault that passes at once or needs a person, as a disk's does.
    pub(crate) fn brief() -> Self {
        Self::new(FIRST_PAUSE, Duration::from_secs(3))
    }

    /// For a service that has worked before, and may be back soon.
    pub(crate) fn through_outage() -> Self {
        Self::new(FIRST_PAUSE, Duration::from_secs(120))
    }

    pub fn new(first_pause: Duration, time_limit: Duration) -> Self {
        let pauses = ExponentialBuilder::new()
            .with_min_delay(first_pause)
            .with_max_delay(LONGEST_PAUSE)
            .without_max_times()
            .build();
        Self {
            pauses,
            time_limit,
            first_failure: None,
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

    /// Waits before the next try, or gives the error back if there have been enough or no try can help.
    pub fn wait_after(&mut self, error: Error) -> Result<()> {
        let elapsed = self
            .first_failure
            .get_or_insert_with(Instant::now)
            .elapsed();
        if elapsed >= self.time_limit || error.kind != Kind::Failed {
            return Err(error);
        }
        if elapsed > LONGEST_PAUSE {
            let seconds_left = (self.time_limit - elapsed).as_secs();
            tracing::warn!("{error}; trying again for {seconds_left} s more");
        }
        std::thread::sleep(self.pauses.next().ok_or(error)?);
        Ok(())
    }
}

#[cfg(test)]
#[test]
fn pauses_double_up_to_the_longest_and_never_run_out() {
    let pauses = Backoff::through_outage().pauses;
    let millis: Vec<_> = pauses
        .take(1000)
        .map(|pause| (pause.as_secs_f64() * 1e3).round() as u64)
        .collect();
    assert_eq!(
        millis[..12],
        [3, 6, 12, 24, 48, 96, 192, 384, 768, 1536, 3072, 5000]
    );
    assert_eq!(millis[12..], [5000; 988]);
}

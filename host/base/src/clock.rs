//! The time of day, which the fault simulation can set for each of its hosts.

/// A time in UTC, in milliseconds since 1970.
pub type Millis = i64;

#[cfg(feature = "simulation")]
thread_local! {
    /// The time of a simulated host.
    pub static SIMULATED: std::cell::Cell<Option<Millis>> = const { std::cell::Cell::new(None) };
}

/// For a thread that a simulated host starts.
#[cfg(feature = "simulation")]
pub fn with_simulated_clock(work: impl FnOnce() + Send) -> impl FnOnce() + Send {
    let now = SIMULATED.get();
    move || {
        SIMULATED.set(now);
        work();
    }
}

pub fn now() -> Millis {
    #[cfg(feature = "simulation")]
    if let Some(now) = SIMULATED.get() {
        return now;
    }
    chrono::Utc::now().timestamp_millis()
}

//! Keeps panics inside the plugin. One that reached the ABI would abort the host.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};

use hydrant_abi::Outcome;

use crate::{Error, Result};

thread_local! {
    static GUARDED: Cell<bool> = const { Cell::new(false) };
    static LAST_LOCATION: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Runs the author's code. The outer error is a panic, with its message and place.
pub(crate) fn catch<T>(call: impl FnOnce() -> T) -> Result<T> {
    catch_message(call).map_err(|message| {
        Error::stop(format!(
            "the plugin panicked: {message}{}",
            LAST_LOCATION.take()
        ))
    })
}

pub(crate) fn catch_message<T>(call: impl FnOnce() -> T) -> std::result::Result<T, String> {
    let was_guarded = GUARDED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    GUARDED.set(was_guarded);
    outcome.map_err(|payload| {
        let text = payload
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(payload.downcast_ref::<&str>().copied());
        let message = text.unwrap_or("no message").to_owned();
        // Dropping a payload may panic again.
        std::mem::forget(payload);
        message
    })
}

/// Runs the author's code, and gives its error or its panic to the host.
pub(crate) fn across_abi<T>(call: impl FnOnce() -> Result<T>) -> Outcome<T> {
    catch(call).flatten().map_err(Error::into_abi).into()
}

/// Sends panics to the host's log, which masks secrets, in place of standard error.
/// Each library has its own copy of the standard library, so the host's hook is untouched.
pub(crate) fn install_panic_hook() {
    panic::set_hook(Box::new(|panic| {
        let location = panic
            .location()
            .map(|location| format!(" ({location})"))
            .unwrap_or_default();
        if GUARDED.get() {
            LAST_LOCATION.set(location);
        } else {
            tracing::error!(
                "a thread panicked: {}{location}",
                panic.payload_as_str().unwrap_or("no message")
            );
        }
    }));
}

//! Turns SIGINT and SIGTERM into a request to stop.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGINT, SIGTERM};

/// The first signal sets the flag. A second finds it set, and exits.
///
/// Call it before any plugin is loaded. Go's runtime moves the handlers that it finds to the signal stack, and one that
/// came later would overrun a goroutine's small stack.
pub fn stop_on_signals() -> std::io::Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, 1, stop.clone())?;
        signal_hook::flag::register(signal, stop.clone())?;
    }
    Ok(stop)
}

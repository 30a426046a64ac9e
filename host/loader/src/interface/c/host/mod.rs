//! The functions that a plugin calls: `hydrant_host`. Each checks its arguments, and lets no panic reach C.

mod answer;
mod format;
mod records;
mod request;
pub mod services;

use std::panic::{AssertUnwindSafe, catch_unwind};

use hydrant_abi::Failure;

use super::call::{Call, Result, failure, stop};
use super::header::{CallPointer, Host, Status, status};
use super::pointers::Text;

pub static HOST: Host = Host {
    size: size_of::<Host>(),
    fail,
    log,
    get_kind: request::get_kind,
    get_string: request::get_string,
    get_int: request::get_int,
    get_uint: request::get_uint,
    get_double: request::get_double,
    get_bool: request::get_bool,
    get_count: request::get_count,
    get_key: request::get_key,
    get_json: request::get_json,
    reads_field: request::reads_field,
    set_string: answer::set_string,
    set_int: answer::set_int,
    set_uint: answer::set_uint,
    set_bytes: answer::set_bytes,
    set_json: answer::set_json,
    quote: records::quote,
    push: records::push,
    metric: services::metric,
    spool_append: services::spool_append,
    spool_read: services::spool_read,
    columns: format::columns,
    reject: format::reject,
    read_at: format::read_at,
    file_length: format::file_length,
    part: format::part,
};

/// Why a host function fails.
enum Fault {
    /// The plugin broke a rule of the header.
    Misuse(String),
    Failure(Failure),
}

impl From<String> for Fault {
    fn from(problem: String) -> Self {
        Self::Misuse(problem)
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self::Failure(failure)
    }
}

type Attempt<T> = std::result::Result<T, Fault>;

/// Runs the body of a host function.
fn guarded<T>(function: &str, body: impl FnOnce() -> Attempt<T>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(Fault::Failure(failure))) => Err(failure),
        Ok(Err(Fault::Misuse(problem))) => Err(stop(format!(
            "the plugin called {function} wrongly: {problem}"
        ))),
        Err(_) => Err(stop(format!(
            "an internal error in {function} stopped the job; please report it"
        ))),
    }
}

/// The same for one that takes a call, in which it notes a failure.
fn in_call<'a>(
    function: &str,
    call: CallPointer<'_, 'a>,
    body: impl FnOnce(&mut Call<'a>) -> Attempt<Status>,
) -> Status {
    let Some(call) = call else {
        return status::STOP;
    };
    guarded(function, || body(call)).unwrap_or_else(|failure| call.fail(failure))
}

extern "C" fn fail(call: CallPointer<'_, '_>, status: Status, message: Text<'_>) -> Status {
    in_call("fail", call, |_| {
        let message = message.lossy();
        Err(failure(
            status,
            message.unwrap_or("the plugin gave no message".into()),
        )
        .into())
    })
}

extern "C" fn log(level: u32, plugin: Text<'_>, line: Text<'_>) {
    // There is nowhere to report that the log has failed.
    let _ = catch_unwind(|| {
        let plugin = plugin.lossy().unwrap_or("plugin".into());
        crate::interface::log(level, &plugin, &line.lossy().unwrap_or_default());
    });
}

/// The keys of a JSON Pointer.
fn keys(pointer: &str) -> Attempt<impl Iterator<Item = String>> {
    if !pointer.is_empty() && !pointer.starts_with('/') {
        return Err(format!("the pointer \"{pointer}\" does not start with /").into());
    }
    let keys = pointer.split('/').skip(1);
    Ok(keys.map(|key| key.replace("~1", "/").replace("~0", "~")))
}

//! `hydrant_services`: metrics and the spool, which any of a plugin's threads may use.

use std::ffi::c_void;
use std::sync::OnceLock;

use abi_stable::std_types::{RSlice, Tuple2};
use hydrant_abi::{Failure, Host};

use super::records::texts;
use super::{Attempt, guarded};
use crate::Services;
use crate::interface::c::call::{Result, status_of};
use crate::interface::c::header::{Field, ServicesPointer, SpoolReader, Status, status};
use crate::interface::c::pointers::{Bytes, Checked, Out, Text, required, slice};

pub struct SharedServices {
    services: Services,
    /// A plugin's own thread has no call in which to note it.
    first_failure: OnceLock<Failure>,
}

impl SharedServices {
    pub fn new(services: Services) -> Self {
        Self {
            services,
            first_failure: OnceLock::new(),
        }
    }

    /// A failure of the services replaces a call's result, since it is the likely cause of any other.
    pub fn overrule<T>(&self, result: Result<T>) -> Result<T> {
        match self.first_failure.get() {
            Some(Failure { remedy, message }) => Err(Failure {
                remedy: *remedy,
                message: message.clone(),
            }),
            None => result,
        }
    }
}

fn in_services(
    function: &str,
    shared: ServicesPointer<'_>,
    body: impl FnOnce(&Services) -> Attempt<Status>,
) -> Status {
    let Some(shared) = shared else {
        return status::STOP;
    };
    guarded(function, || body(&shared.services))
        .unwrap_or_else(|failure| status_of(shared.first_failure.get_or_init(|| failure)))
}

/// # Safety
///
/// `labels` must be NULL or point to `count` fields.
pub unsafe extern "C" fn metric(
    shared: ServicesPointer<'_>,
    kind: u32,
    name: Text<'_>,
    labels: *const Field<'_>,
    count: usize,
    value: f64,
) {
    in_services("metric", shared, |services| {
        let name = required(name.lossy(), "the name")?;
        // SAFETY: as this function requires.
        let labels = texts(unsafe { slice(labels, count, "labels") }?)?;
        let labels = labels
            .iter()
            .map(|(name, value)| Tuple2((&**name).into(), (&**value).into()));
        services.metric(
            kind,
            (&*name).into(),
            Vec::from_iter(labels).as_slice().into(),
            value,
        );
        Ok(status::OK)
    });
}

/// # Safety
///
/// `entries` must be NULL or point to `count` entries.
pub unsafe extern "C" fn spool_append(
    shared: ServicesPointer<'_>,
    entries: *const Bytes<'_>,
    count: usize,
    first: Out<'_, u64>,
) -> Status {
    in_services("spool_append", shared, |services| {
        // SAFETY: as this function requires.
        let entries = unsafe { slice(entries, count, "entries") }?.iter();
        let entries = entries.map(|entry| entry.get("an entry").map(RSlice::from));
        let entries = entries.collect::<Checked<Vec<_>>>()?;
        let position = services
            .spool_append(entries.as_slice().into())
            .into_result()?;
        if let Some(first) = first {
            first.write(position);
        }
        Ok(status::OK)
    })
}

pub extern "C" fn spool_read(
    shared: ServicesPointer<'_>,
    mut from: u64,
    reader: Option<SpoolReader>,
    context: *mut c_void,
) -> Status {
    in_services("spool_read", shared, |services| {
        let reader = required(reader, "the reader")?;
        loop {
            let entries = services.spool_read(from).into_result()?;
            if entries.is_empty() {
                return Ok(status::OK);
            }
            for entry in &entries {
                match reader(context, entry.position, Bytes::new(&entry.bytes)) {
                    status::OK => from = entry.position + 1,
                    other => return Ok(other),
                }
            }
        }
    })
}

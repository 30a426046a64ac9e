//! The interface of plugins in C and in any language that can export a C function. `plugin-api/c/hydrant.h` is its
//! contract.
//!
//! [`header`] repeats that file's declarations. Each call into a plugin gets a [`call::Call`], on which the plugin
//! works through the functions in [`host`]. [`firehose`] and [`decoder`] present its instances as the ABI's traits.
//!
//! NULLs, sizes, statuses, text and JSON are checked. That another pointer leads to what the header says cannot be.

mod arrow;
mod batches;
mod call;
mod decoder;
mod firehose;
mod header;
mod host;
#[cfg(test)]
mod layout_test;
mod pointers;
mod schema;
mod types;

use abi_stable::std_types::RVec;
use hydrant_abi::format::DecoderBox;
use hydrant_abi::message::{Manifest, call::EXAMPLES, call::RESET};
use hydrant_abi::{FirehoseBox, Outcome};
use hydrant_base::error::{Error, Result};
use serde_json::{Map, Value};

use self::call::{failure, stop, unsupported};
use self::header::{ENTRY_SYMBOL, Init, VERSION, status};
use self::types::Table;
use super::{Handle, Interface};
use crate::Services;

/// `None` if the library lacks the entry symbol.
pub fn find(handle: &'static Handle) -> Result<Option<Box<dyn Interface>>> {
    // SAFETY: the header gives a symbol of this name this type, in every version.
    let Ok(init) = (unsafe { handle.get::<Init>(ENTRY_SYMBOL.as_bytes()) }) else {
        return Ok(None);
    };
    let plugin = init(VERSION, &host::HOST);
    if plugin.is_null() {
        return Err(Error::failed(format!(
            "it refuses this host, which has version {VERSION} of the C interface; \
             upgrade Hydrant, or rebuild it with this host's hydrant.h"
        )));
    }
    let (manifest, tables) = plugin
        .read()
        .and_then(|plugin| types::read(&plugin))
        .map_err(Error::failed)?;
    Ok(Some(Box::new(CPlugin { manifest, tables })))
}

struct CPlugin {
    manifest: Manifest,
    /// In the order of the manifest's types.
    tables: Vec<Table>,
}

impl CPlugin {
    /// The table of the request's type, and the request, whose config has been held to that type's schema.
    fn prepare(&self, request: &[u8], has_config: bool) -> call::Result<(&Table, Value)> {
        let mut request =
            Value::Object(serde_json::from_slice::<Map<_, _>>(request).map_err(stop)?);
        let mut types = self.manifest.types.iter().zip(&self.tables);
        let (info, table) = types
            .find(|(info, _)| request["type"] == info.name)
            .ok_or_else(|| {
                failure(
                    status::CONFIG,
                    format!("{} has no type {}", self.manifest.name, request["type"]),
                )
            })?;
        if has_config {
            schema::apply(&info.schema, &mut request["config"])
                .map_err(|problem| failure(status::CONFIG, problem))?;
        }
        Ok((table, request))
    }
}

impl Interface for CPlugin {
    fn start(&self, _log_level: u32) -> Outcome<RVec<u8>> {
        serde_json::to_vec(&self.manifest)
            .map(RVec::from)
            .map_err(stop)
            .into()
    }

    fn call(&self, name: &str, request: &[u8], services: Services) -> Outcome<RVec<u8>> {
        let has_config = ![RESET, EXAMPLES].contains(&name);
        let answer = self
            .prepare(request, has_config)
            .and_then(|(table, request)| match table {
                Table::Firehose(table) => firehose::answer(table, name, request, services),
                Table::Format(table) => decoder::answer(table, name, request),
            });
        answer
            .map(|answer| answer.to_string().into_bytes().into())
            .into()
    }

    fn connect(&self, request: &[u8], services: Services) -> Outcome<FirehoseBox> {
        let connected = self
            .prepare(request, true)
            .and_then(|(table, request)| match table {
                Table::Firehose(table) => firehose::connect(table, &request, services),
                Table::Format(_) => Err(unsupported("connect")),
            });
        connected.into()
    }

    fn open_decoder(&self, request: &[u8]) -> Outcome<DecoderBox> {
        let opened = self
            .prepare(request, true)
            .and_then(|(table, request)| match table {
                Table::Format(table) => decoder::open(table, &request),
                Table::Firehose(_) => Err(unsupported("open")),
            });
        opened.into()
    }
}

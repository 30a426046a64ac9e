//! The binary interfaces that a library may have. Each ends in [`Interface`], and nothing else knows which it was.

#![allow(unsafe_code)]

mod c;
mod rust;

use std::path::Path;

use abi_stable::std_types::RVec;
use hydrant_abi::format::DecoderBox;
use hydrant_abi::{FirehoseBox, Outcome, level};
use hydrant_base::error::{Error, Result};
use hydrant_base::secrets::mask;
use hydrant_base::text::printable;
use libloading::os::unix::{Library as Handle, RTLD_LOCAL, RTLD_NOW};

use crate::Services;

/// The functions of the ABI's `Plugin`, which documents them and their JSON.
pub trait Interface: Send + Sync {
    fn start(&self, log_level: u32) -> Outcome<RVec<u8>>;
    fn call(&self, name: &str, request: &[u8], services: Services) -> Outcome<RVec<u8>>;
    fn connect(&self, request: &[u8], services: Services) -> Outcome<FirehoseBox>;
    fn open_decoder(&self, request: &[u8]) -> Outcome<DecoderBox>;
}

/// Runs the file's code. The library is never unloaded.
pub fn open(path: &Path) -> Result<Box<dyn Interface>> {
    // SAFETY: opening runs the file's initialisers. Either this is the probe's child, whose death is
    // contained, or that child has survived the same bytes.
    let handle = unsafe { Handle::open(Some(path), RTLD_NOW | RTLD_LOCAL) }
        .map_err(|error| not_loadable(path, &error))?;
    let handle = Box::leak(Box::new(handle));
    if let Some(interface) = rust::find(handle)? {
        return Ok(interface);
    }
    c::find(handle)?.ok_or_else(|| {
        Error::failed(
            "it is not a Hydrant plugin; remove it, use hydrant_plugin::export! in it, or export hydrant_plugin_init",
        )
    })
}

fn not_loadable(path: &Path, error: &libloading::Error) -> Error {
    let cause = error
        .to_string()
        .replace(&format!("{}: ", path.display()), "");
    let remedy = if cause.contains("static TLS") {
        "rebuild it without jemalloc or mimalloc"
    } else if cause.contains("GLIBC_") {
        "rebuild it on a system whose glibc is no newer than this one's"
    } else if cause.contains("failed to map segment") {
        "set TMPDIR to a folder that is not mounted noexec"
    } else if cause.contains("cannot open shared object") {
        "install what it needs, and check that it was built for this processor"
    } else {
        "copy it again, or rebuild it for this machine"
    };
    Error::failed(format!("it cannot be loaded ({cause}); {remedy}"))
}

fn log(level: u32, plugin: &str, line: &str) {
    let plugin = plugin.trim_start_matches("hydrant-");
    // Masked before its control characters are spelt out, which would hide a secret that holds one.
    let line = printable(&mask(&format!("{plugin}: {line}")));
    match level {
        level::ERROR => tracing::error!("{line}"),
        level::WARN => tracing::warn!("{line}"),
        level::INFO => tracing::info!("{line}"),
        _ => tracing::debug!("{line}"),
    }
}

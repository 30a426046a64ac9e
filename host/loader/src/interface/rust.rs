//! The interface of Rust plugins, through abi_stable.

use abi_stable::StableAbi;
use abi_stable::abi_stability::abi_checking::{
    CheckingGlobals, check_layout_compatibility_with_globals,
};
use abi_stable::library::{AbiHeaderRef, LibHeader, ROOT_MODULE_LOADER_NAME_WITH_NUL};
use abi_stable::sabi_trait::TD_Opaque;
use abi_stable::std_types::{RStr, RVec};
use hydrant_abi::format::DecoderBox;
use hydrant_abi::{Failure, FirehoseBox, HostBox, Log, Outcome, PluginRef, remedy};
use hydrant_base::error::{Error, Result};

use super::{Handle, Interface};
use crate::Services;

/// `None` if the library lacks the entry symbol.
pub fn find(handle: &'static Handle) -> Result<Option<Box<dyn Interface>>> {
    // SAFETY: this symbol is abi_stable's header, which starts with a magic string that `upgrade`
    // checks before anything else is read.
    let symbol = unsafe { handle.get::<AbiHeaderRef>(ROOT_MODULE_LOADER_NAME_WITH_NUL.as_bytes()) };
    let Ok(header) = symbol else {
        return Ok(None);
    };
    let header = header.upgrade().map_err(|_| {
        Error::failed("it was built with another abi_stable; rebuild it with this host's SDK")
    })?;
    check_layout(header)?;
    // SAFETY: the layout has just been checked.
    let root: PluginRef =
        unsafe { header.init_root_module_with_unchecked_layout() }.map_err(|error| {
            tracing::debug!("{error}");
            incompatible(header)
        })?;
    Ok(Some(Box::new(RustPlugin(root))))
}

struct RustPlugin(PluginRef);

impl Interface for RustPlugin {
    fn start(&self, log_level: u32) -> Outcome<RVec<u8>> {
        self.0.start()(Log { line: log }, log_level)
    }

    fn call(&self, name: &str, request: &[u8], services: Services) -> Outcome<RVec<u8>> {
        let host = HostBox::from_value(services, TD_Opaque);
        self.0.call()(name.into(), request.into(), host)
    }

    fn connect(&self, request: &[u8], services: Services) -> Outcome<FirehoseBox> {
        self.0.connect()(request.into(), HostBox::from_value(services, TD_Opaque))
    }

    fn open_decoder(&self, request: &[u8]) -> Outcome<DecoderBox> {
        match self.0.open_decoder() {
            Some(open) => open(request.into()),
            None => Outcome::RErr(Failure {
                remedy: remedy::UNSUPPORTED,
                message: "the library has no formats".into(),
            }),
        }
    }
}

extern "C" fn log(level: u32, plugin: RStr<'_>, line: RStr<'_>) {
    super::log(level, &plugin, &line);
}

/// abi_stable's own check refuses an old plugin on a newer host, and keeps state between libraries.
fn check_layout(header: &LibHeader) -> Result<()> {
    let no_layout = || {
        Error::failed(
            "it states no layout, so it cannot be checked; rebuild it with hydrant_plugin::export!",
        )
    };
    let (ours, theirs) = (PluginRef::LAYOUT, header.layout().ok_or_else(no_layout)?);
    let fits = |older, newer| {
        check_layout_compatibility_with_globals(older, newer, &CheckingGlobals::new())
    };
    fits(ours, theirs)
        .or_else(|_| fits(theirs, ours))
        .map_err(|differences| {
            tracing::debug!("{differences}");
            incompatible(header)
        })
}

fn incompatible(header: &LibHeader) -> Error {
    let ours = <PluginRef as abi_stable::library::RootModule>::VERSION_STRINGS;
    let theirs = header.version_strings();
    Error::failed(format!(
        "its layout (ABI {theirs}) is not this host's (ABI {ours}); rebuild it with this host's SDK"
    ))
}

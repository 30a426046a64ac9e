//! Loads a library through the stable ABI. Libraries are never unloaded.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use abi_stable::StableAbi;
use abi_stable::abi_stability::abi_checking::{
    CheckingGlobals, check_layout_compatibility_with_globals,
};
use abi_stable::library::{AbiHeaderRef, LibHeader, ROOT_MODULE_LOADER_NAME_WITH_NUL};
use abi_stable::sabi_trait::TD_Opaque;
use abi_stable::std_types::RStr;
use hydrant_abi::message::{Manifest, TypeCall};
use hydrant_abi::{HostBox, Log, PluginRef, level};
use hydrant_base::error::{Error, FailedAt, Result};
use hydrant_base::sync::locked;
use hydrant_base::text::{printable, sha256};
use libloading::os::unix::{Library as Handle, RTLD_LOCAL, RTLD_NOW};
use tempfile::NamedTempFile;

use super::Services;
use super::firehose::from_failure;

/// A library's bytes as they were at one moment. What is hashed is what is probed and loaded.
pub struct Image {
    pub path: PathBuf,
    pub sha256: String,
    pub bytes: Vec<u8>,
}

impl Image {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        // Reading a pipe or a device might never end.
        if !std::fs::metadata(path).map_err(Error::failed)?.is_file() {
            return Err(Error::failed("it is not a file"));
        }
        let bytes = std::fs::read(path).map_err(Error::failed)?;
        if bytes.is_empty() {
            return Err(Error::failed("the file is empty; copy it again"));
        }
        Ok(Self {
            path: path.into(),
            sha256: sha256(&bytes),
            bytes,
        })
    }

    /// Overwriting a loaded file crashes its process, and that is how people upgrade.
    pub(crate) fn private_copy(&self) -> Result<NamedTempFile> {
        let copy = || {
            let mut file = tempfile::Builder::new()
                .prefix(&format!("hydrant-{}-", &self.sha256[..16]))
                .tempfile()?;
            file.write_all(&self.bytes).map(|()| file)
        };
        copy().failed_at("cannot make a private copy (set TMPDIR to a writable folder)")
    }
}

/// A plugin whose code is in this process.
pub struct Library {
    pub(crate) root: PluginRef,
    pub manifest: Manifest,
}

impl Library {
    /// Loads an image that has passed its probe, once a process.
    pub fn load(image: &Image) -> Result<Arc<Self>> {
        static LOADED: Mutex<BTreeMap<String, Arc<Library>>> = Mutex::new(BTreeMap::new());
        let mut loaded = locked(&LOADED);
        if let Some(library) = loaded.get(&image.sha256) {
            return Ok(library.clone());
        }
        let library = Arc::new(Self::open(image.private_copy()?.path())?);
        loaded.insert(image.sha256.clone(), library.clone());
        Ok(library)
    }

    /// Runs the file's code.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let header = read_header(path)?;
        check_layout(header)?;
        // SAFETY: the layout has just been checked.
        let root: PluginRef =
            unsafe { header.init_root_module_with_unchecked_layout() }.map_err(|error| {
                tracing::debug!("{error}");
                incompatible(header)
            })?;
        let most_detailed = if tracing::enabled!(tracing::Level::DEBUG) {
            level::DEBUG
        } else {
            level::INFO
        };
        let manifest = root.start()(Log { line: log }, most_detailed)
            .into_result()
            .map_err(from_failure)?;
        let manifest: Manifest =
            serde_json::from_slice(&manifest).failed_at("its manifest cannot be read")?;
        if manifest.abi > hydrant_abi::LEVEL {
            let levels = format!(
                "it was built for ABI {}; this host has ABI {}",
                manifest.abi,
                hydrant_abi::LEVEL
            );
            return Err(Error::failed(format!("{levels}, so upgrade Hydrant")));
        }
        Ok(Self { root, manifest })
    }

    /// A request to a type that needs no connection. `None` if the plugin does not know it.
    pub fn call(&self, name: &str, request: &TypeCall) -> Result<Option<Vec<u8>>> {
        self.call_with(name, request, Services::default())
    }

    pub fn call_with(
        &self,
        name: &str,
        request: &TypeCall,
        services: Services,
    ) -> Result<Option<Vec<u8>>> {
        let payload = serde_json::to_vec(request).map_err(Error::failed)?;
        match self.root.call()(
            name.into(),
            payload.as_slice().into(),
            HostBox::from_value(services, TD_Opaque),
        )
        .into_result()
        {
            Ok(reply) => Ok(Some(reply.to_vec())),
            Err(failure) if failure.remedy == hydrant_abi::remedy::UNSUPPORTED => Ok(None),
            Err(failure) => Err(from_failure(failure)),
        }
    }
}

fn read_header(path: &Path) -> Result<&'static LibHeader> {
    // SAFETY: opening runs the file's initialisers. Either this is the probe's child, whose death is
    // contained, or that child has survived the same bytes.
    let handle = unsafe { Handle::open(Some(path), RTLD_NOW | RTLD_LOCAL) }
        .map_err(|error| not_loadable(path, &error))?;
    let handle = Box::leak(Box::new(handle));
    // SAFETY: this symbol is abi_stable's header, which starts with a magic string that `upgrade`
    // checks before anything else is read. The library is never unloaded.
    let header = unsafe { handle.get::<AbiHeaderRef>(ROOT_MODULE_LOADER_NAME_WITH_NUL.as_bytes()) }
        .map_err(|_| {
            Error::failed(
                "it is not a Hydrant plugin; remove it, or use hydrant_plugin::export! in it",
            )
        })?;
    header.upgrade().map_err(|_| {
        Error::failed("it was built with another abi_stable; rebuild it with this host's SDK")
    })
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

extern "C" fn log(level: u32, plugin: RStr<'_>, line: RStr<'_>) {
    // Masked before its control characters are spelt out, which would hide a secret that holds one.
    let line = printable(&hydrant_base::secrets::mask(&format!(
        "{}: {line}",
        plugin.trim_start_matches("hydrant-")
    )));
    match level {
        level::ERROR => tracing::error!("{line}"),
        level::WARN => tracing::warn!("{line}"),
        level::INFO => tracing::info!("{line}"),
        _ => tracing::debug!("{line}"),
    }
}

#[cfg(test)]
#[test]
fn a_host_with_new_keys_and_new_calls_still_runs_a_plugin_of_abi_1() {
    use serde_json::json;

    use super::cargo::{Profile, build};

    let frozen = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/frozen/abi-1");
    let library = Library::open(&build(&frozen, None, Profile::Debug).unwrap()).unwrap();
    let asked = TypeCall {
        type_name: "frozen".into(),
        config: json!({}),
        argument: json!({"new": 1}),
    };
    assert!(
        library.call("check", &asked).unwrap().is_some()
            && library.call("new", &asked).unwrap().is_none()
    );

    let request = json!({"mode": "run", "checkpoint": {"next": 4}, "new": [1], "siblings": [{"source": "s", "new": 2}]});
    let host = HostBox::from_value(Services::default(), TD_Opaque);
    let mut firehose = library.root.connect()(request.to_string().as_bytes().into(), host).unwrap();
    let advance: serde_json::Value = serde_json::from_slice(&firehose.commit(1).unwrap()).unwrap();
    assert_eq!(advance["changes"], json!({"next": 4}));
}

//! Loads a library, once a process.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use hydrant_abi::level;
use hydrant_abi::message::{Manifest, TypeCall};
use hydrant_base::error::{Error, FailedAt, Result};
use hydrant_base::sync::locked;
use hydrant_base::text::sha256;
use tempfile::NamedTempFile;

use super::Services;
use super::firehose::from_failure;
use super::interface::{self, Interface};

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
    pub(crate) interface: Box<dyn Interface>,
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
        let interface = interface::open(path)?;
        let most_detailed = if tracing::enabled!(tracing::Level::DEBUG) {
            level::DEBUG
        } else {
            level::INFO
        };
        let manifest = interface
            .start(most_detailed)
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
        Ok(Self {
            interface,
            manifest,
        })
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
        match self.interface.call(name, &payload, services).into_result() {
            Ok(reply) => Ok(Some(reply.to_vec())),
            Err(failure) if failure.remedy == hydrant_abi::remedy::UNSUPPORTED => Ok(None),
            Err(failure) => Err(from_failure(failure)),
        }
    }
}

#[cfg(test)]
#[test]
fn a_host_with_new_keys_and_new_calls_still_runs_a_plugin_of_abi_1() {
    use serde_json::json;

    use super::build::{Profile, build};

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
    let connected = library
        .interface
        .connect(request.to_string().as_bytes(), Services::default());
    let mut firehose = connected.unwrap();
    let advance: serde_json::Value = serde_json::from_slice(&firehose.commit(1).unwrap()).unwrap();
    assert_eq!(advance["changes"], json!({"next": 4}));
}

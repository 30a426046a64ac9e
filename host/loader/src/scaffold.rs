//! Writes a new plugin crate from `plugins/template`, which the workspace builds and tests.

use std::path::Path;

use hydrant_base::error::{Error, FailedAt, Result};
use include_dir::{Dir, include_dir};

static TEMPLATE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../plugins/template");
/// The SDK is on no package registry, so each host carries the source of its own.
static SDK: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../plugin-api");
const WORKSPACE_MANIFEST: &str = include_str!("../../../Cargo.toml");
/// Cargo drops what the new crate does not use, and keeps the versions that were tested.
const LOCK_FILE: &str = include_str!("../../../Cargo.lock");

const SDK_FOLDER: &str = "hydrant-sdk";
/// The template's name for its crate and its type.
const PLACEHOLDER: &str = "template";

/// The type's name that follows from a folder's.
pub fn type_name(folder: &Path) -> Result<String> {
    let folder = std::path::absolute(folder).map_err(Error::usage)?;
    let name = folder
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_ascii_lowercase()
        .replace([' ', '.'], "-");
    let is_valid = name.starts_with(|c: char| c.is_ascii_lowercase())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if is_valid && name.len() <= 48 {
        Ok(name)
    } else {
        Err(Error::usage(
            "the folder names the type, so give it up to 48 of a-z, 0-9, - and _, with a letter first",
        ))
    }
}

/// `sdk` is the folder of the `hydrant-plugin` crate. Without it, a copy goes into the new crate.
pub fn create(folder: &Path, name: &str, sdk: Option<&Path>) -> Result<()> {
    if std::fs::read_dir(folder).is_ok_and(|mut entries| {
        entries.any(|entry| entry.is_ok_and(|entry| entry.file_name() != ".git"))
    }) {
        return Err(Error::usage("the folder is not empty"));
    }
    let sdk_path = sdk.map(find_sdk).transpose()?;
    let write = |name: &Path, content: &[u8]| {
        let path = folder.join(name);
        path.parent()
            .map_or(Ok(()), std::fs::create_dir_all)
            .and_then(|()| std::fs::write(&path, content))
            .failed_at(path.display())
    };
    for file in files(&TEMPLATE) {
        write(
            file.path(),
            String::from_utf8_lossy(file.contents())
                .replace(PLACEHOLDER, name)
                .as_bytes(),
        )?;
    }
    write(
        "Cargo.toml".as_ref(),
        manifest(name, sdk_path.as_deref()).as_bytes(),
    )?;
    write("Cargo.lock".as_ref(), LOCK_FILE.as_bytes())?;
    if sdk.is_none() {
        let shared = WORKSPACE_MANIFEST
            .find("[workspace.package]")
            .zip(WORKSPACE_MANIFEST.find("[profile."))
            .map_or("", |(start, end)| &WORKSPACE_MANIFEST[start..end]);
        let workspace = format!(
            "[workspace]\nresolver = \"3\"\nmembers = [\"plugin-api\", \"plugin-api/abi\"]\n\n{shared}"
        );
        write(
            &Path::new(SDK_FOLDER).join("Cargo.toml"),
            workspace.as_bytes(),
        )?;
        for file in files(&SDK) {
            write(
                &Path::new(SDK_FOLDER).join("plugin-api").join(file.path()),
                file.contents(),
            )?;
        }
    }
    Ok(())
}

fn files<'a>(folder: &'a Dir<'a>) -> Vec<&'a include_dir::File<'a>> {
    folder
        .files()
        .chain(folder.dirs().flat_map(files))
        .collect()
}

/// Takes the crate's own folder or a checkout of Hydrant.
fn find_sdk(given: &Path) -> Result<String> {
    let found = [given.join("plugin-api"), given.into()]
        .into_iter()
        .find(|folder| folder.join("abi/Cargo.toml").is_file());
    let found = found.and_then(|folder| folder.canonicalize().ok()?.to_str().map(String::from));
    found.ok_or_else(|| {
        Error::usage(format!(
            "--sdk {}: it is not Hydrant's plugin-api folder",
            given.display()
        ))
    })
}

fn manifest(name: &str, sdk_path: Option<&str>) -> String {
    // A JSON string is also a TOML string.
    let path =
        serde_json::Value::from(sdk_path.map_or(format!("{SDK_FOLDER}/plugin-api"), String::from));
    format!(
        r#"[package]
name = "{name}-firehose"
version = "0.1.0"
edition = "2024"

[lib]
crate-type = ["cdylib"]

[dependencies]
hydrant-plugin = {{ path = {path} }}
schemars = "1"
serde = {{ version = "1", features = ["derive"] }}
serde_json = "1"
tracing = "0.1"

[profile.dev.package."*"]
debug = false

# A workspace of its own, wherever the folder lies.
[workspace]
exclude = ["{SDK_FOLDER}"]
"#
    )
}

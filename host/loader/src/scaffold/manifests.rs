//! The Cargo files of a new crate, and of the copy of the SDK in it.

use super::{Kind, SDK_FOLDER};

const WORKSPACE_MANIFEST: &str = include_str!("../../../../Cargo.toml");
/// Cargo drops what the new crate does not use, and keeps the versions that were tested.
pub const LOCK_FILE: &str = include_str!("../../../../Cargo.lock");

/// What the SDK's crates inherit from Hydrant's workspace.
pub fn sdk_workspace() -> String {
    let shared = WORKSPACE_MANIFEST
        .find("[workspace.package]")
        .zip(WORKSPACE_MANIFEST.find("[profile."))
        .map_or("", |(start, end)| &WORKSPACE_MANIFEST[start..end]);
    format!(
        "[workspace]\nresolver = \"3\"\nmembers = [\"plugin-api\", \"plugin-api/abi\"]\n\n{shared}"
    )
}

pub fn manifest(name: &str, kind: Kind, sdk_path: Option<&str>) -> String {
    // A JSON string is also a TOML string.
    let path =
        serde_json::Value::from(sdk_path.map_or(format!("{SDK_FOLDER}/plugin-api"), String::from));
    let (suffix, features) = match kind {
        Kind::Firehose => ("firehose", ""),
        Kind::Format => ("format", r#", features = ["format"]"#),
    };
    format!(
        r#"[package]
name = "{name}-{suffix}"
version = "0.1.0"
edition = "2024"

[lib]
crate-type = ["cdylib"]

[dependencies]
hydrant-plugin = {{ path = {path}{features} }}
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

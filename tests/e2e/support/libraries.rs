//! Builds the plugins, which `cargo test` does not do for a cdylib.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;

static BUILT: LazyLock<BTreeMap<String, PathBuf>> = LazyLock::new(|| {
    // All default members are selected so that features resolve as they did for the tests, and nothing is built twice.
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(super::repository());
    cargo.args([
        "build",
        "--quiet",
        "--lib",
        "--examples",
        "--message-format=json-render-diagnostics",
    ]);
    // Cargo sets these for a test. A build script that watches one would run again, and its crate be rebuilt.
    for (name, _) in std::env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    let output = cargo
        .args((!cfg!(debug_assertions)).then_some("--release"))
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    assert!(output.status.success(), "the plugins did not build");
    let messages = serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .map(Result::unwrap);
    let libraries = messages.filter_map(|message| {
        let files = message["filenames"].as_array()?;
        let library = files
            .iter()
            .filter_map(Value::as_str)
            .find(|file| file.ends_with(std::env::consts::DLL_SUFFIX))?;
        Some((message["target"]["name"].as_str()?.into(), library.into()))
    });
    libraries.collect()
});

pub fn build() {
    LazyLock::force(&BUILT);
}

/// The built file of a crate or an example.
pub fn library(name: &str) -> &'static Path {
    &BUILT[name]
}

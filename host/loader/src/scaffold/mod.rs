//! Writes a new plugin's project from templates that the tests build: the crates `plugins/template*`, which are in the
//! workspace, and the folders of `templates`, several of which are laid over each other.

mod manifests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hydrant_base::error::{Error, FailedAt, Result};
use include_dir::{Dir, include_dir};

static RUST_FIREHOSE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../plugins/template");
static RUST_FORMAT: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../plugins/template-format");
static TEMPLATES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../templates");
/// The SDKs are on no package registry, so each host carries the source of its own.
static SDK: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../plugin-api");

const SDK_FOLDER: &str = "hydrant-sdk";
/// The templates' name for their project and their type.
const PLACEHOLDER: &str = "template";
/// Where the templates in C and Go find the SDK.
const SDK_PLACEHOLDER: &str = "../../plugin-api";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Rust,
    C,
    Go,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Firehose,
    Format,
}

impl Language {
    /// The file in which the author starts.
    pub fn main_file(self) -> &'static str {
        match self {
            Self::Rust => "src/lib.rs",
            Self::C => "plugin.c",
            Self::Go => "plugin.go",
        }
    }
}

/// Each file's content, by its path.
type Files = BTreeMap<PathBuf, String>;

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

/// `sdk` is Hydrant's folder `plugin-api`. Without it, a copy goes into the new project.
pub fn create(
    folder: &Path,
    name: &str,
    language: Language,
    kind: Kind,
    sdk: Option<&Path>,
) -> Result<()> {
    if std::fs::read_dir(folder).is_ok_and(|mut entries| {
        entries.any(|entry| entry.is_ok_and(|entry| entry.file_name() != ".git"))
    }) {
        return Err(Error::usage("the folder is not empty"));
    }
    let sdk_path = sdk.map(|sdk| find_sdk(sdk, language)).transpose()?;
    let mut files = template(language, kind)?;
    for content in files.values_mut() {
        let named = content.replace(PLACEHOLDER, name);
        *content = named.replace(
            SDK_PLACEHOLDER,
            sdk_path.as_deref().unwrap_or(&format!("./{SDK_FOLDER}")),
        );
    }
    if language == Language::Rust {
        let manifest = manifests::manifest(name, kind, sdk_path.as_deref());
        files.insert("Cargo.toml".into(), manifest);
        files.insert("Cargo.lock".into(), manifests::LOCK_FILE.into());
    }
    if sdk.is_none() {
        let copy = sdk_copy(language).into_iter();
        files.extend(copy.map(|(path, content)| (Path::new(SDK_FOLDER).join(path), content)));
    }
    files.iter().try_for_each(|(name, content)| {
        let path = folder.join(name);
        path.parent()
            .map_or(Ok(()), std::fs::create_dir_all)
            .and_then(|()| std::fs::write(&path, content))
            .failed_at(path.display())
    })
}

fn template(language: Language, kind: Kind) -> Result<Files> {
    let layers = |names: &[&str]| -> Files {
        let folders = names.iter().filter_map(|name| TEMPLATES.get_dir(name));
        folders
            .flat_map(|folder| files(folder, folder.path()))
            .collect()
    };
    let whole = |folder| files(folder, Path::new(""));
    Ok(match (language, kind) {
        (Language::Rust, Kind::Firehose) => whole(&RUST_FIREHOSE),
        (Language::Rust, Kind::Format) => {
            let tests = whole(&RUST_FIREHOSE)
                .into_iter()
                .filter(|(path, _)| path.starts_with("tests"));
            tests
                .chain(layers(&["common", "readings"]))
                .chain(whole(&RUST_FORMAT))
                .collect()
        }
        (Language::C, Kind::Firehose) => layers(&["common", "queue", "c", "c-firehose"]),
        (Language::C, Kind::Format) => layers(&["common", "readings", "c", "c-format"]),
        (Language::Go, Kind::Firehose) => layers(&["common", "queue", "go-firehose"]),
        (Language::Go, Kind::Format) => {
            return Err(Error::usage(
                "the Go SDK has no formats; write a format in Rust or C",
            ));
        }
    })
}

fn sdk_copy(language: Language) -> Files {
    let all = files(&SDK, Path::new("")).into_iter();
    let is_for_go = |path: &Path| path.starts_with("c") || path.starts_with("go");
    match language {
        Language::C => all.filter(|(path, _)| path.starts_with("c")).collect(),
        Language::Go => all.filter(|(path, _)| is_for_go(path)).collect(),
        Language::Rust => all
            .filter(|(path, _)| !is_for_go(path))
            .map(|(path, content)| (Path::new("plugin-api").join(path), content))
            .chain([("Cargo.toml".into(), manifests::sdk_workspace())])
            .collect(),
    }
}

/// All that lies below a folder, by its path from `top`.
fn files(folder: &Dir<'_>, top: &Path) -> Files {
    let own = folder.files().filter_map(|file| {
        let path = file.path().strip_prefix(top).ok()?;
        Some((path.into(), String::from_utf8_lossy(file.contents()).into()))
    });
    own.chain(folder.dirs().flat_map(|inner| files(inner, top)))
        .collect()
}

/// Takes the folder `plugin-api` or a checkout of Hydrant.
fn find_sdk(given: &Path, language: Language) -> Result<String> {
    let refusal = |problem| Error::usage(format!("--sdk {}: {problem}", given.display()));
    let needed = match language {
        Language::Rust => "abi/Cargo.toml",
        Language::C | Language::Go => "c/hydrant.h",
    };
    let found = [given.join("plugin-api"), given.into()]
        .into_iter()
        .find(|folder| folder.join(needed).is_file())
        .and_then(|folder| folder.canonicalize().ok()?.to_str().map(String::from))
        .ok_or_else(|| refusal("it is not Hydrant's plugin-api folder"))?;
    // The path is written between quotes into a shell script, which hands it to the linker.
    if language != Language::Rust && found.contains(['"', '\'', '$', '`', '\\', ',', '\n']) {
        return Err(refusal(
            "a build script cannot hold this path; leave --sdk out, to get a copy",
        ));
    }
    Ok(found)
}

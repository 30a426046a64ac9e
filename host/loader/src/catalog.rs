//! Resolves a type's name to a library: by the registry, or else by the first folder that has it.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use hydrant_base::error::{Error, Result};
use hydrant_base::text::{counted, nearest, printable};

use super::build::{self, Profile};
use super::probe::CachedFailures;
use super::registry::{Entry, Registry, how_to_get};
use super::search::{self, Folder};
use super::{Image, Provider, TypeKind};

/// Where plugins are looked for: the registry, and then the search folders in order.
pub struct Catalog {
    registry: Registry,
    folders: Vec<Folder>,
    /// The types that the host has by itself.
    built_in: Vec<String>,
}

#[derive(Default)]
pub struct Listing {
    /// By the name that specs use.
    pub types: BTreeMap<String, Provider>,
    pub skipped: Vec<Skipped>,
}

pub struct Skipped {
    pub file: PathBuf,
    pub reason: String,
}

impl Catalog {
    pub fn new(
        plugin_dirs: &[PathBuf],
        registry: Option<&Path>,
        built_in: Vec<String>,
    ) -> Result<Self> {
        Ok(Self {
            registry: Registry::read(registry, &built_in)?,
            folders: search::folders(plugin_dirs)?,
            built_in,
        })
    }

    /// The host's own types, less those whose names the registry gives to plugins.
    pub fn built_in(&self) -> Vec<&str> {
        let names = self.built_in.iter().map(String::as_str);
        names.filter(|name| !self.is_registered(name)).collect()
    }

    pub fn is_registered(&self, name: &str) -> bool {
        self.registry.types.contains_key(name)
    }

    pub fn is_registry(&self, file: &Path) -> bool {
        self.registry.file == file
    }

    /// Whether the name is in the registry, is one of Hydrant's own plugins, or is provided in a folder.
    pub fn knows(&self, name: &str) -> bool {
        self.is_registered(name) || how_to_get(name).is_some() || self.is_installed(name)
    }

    /// Whether `resolve` would have to build a crate.
    pub fn needs_build(&self, name: &str) -> bool {
        let entry = self
            .registry
            .types
            .get(name)
            .filter(|entry| self.is_crate(entry));
        entry.is_some_and(|entry| self.may_bind(name, entry))
    }

    /// The same as [`Self::resolve`], for a place in a spec that takes only one kind.
    pub fn resolve_as(&self, name: &str, kind: TypeKind) -> Result<Provider> {
        match self.resolve(name)? {
            provider if provider.kind() == kind => Ok(provider),
            other => Err(Error::usage(format!(
                "\"{name}\" is a {}, and not a {kind}",
                other.kind()
            ))),
        }
    }

    /// The plugin that a spec means by a name. The error says where it was looked for.
    pub fn resolve(&self, name: &str) -> Result<Provider> {
        if let Some(entry) = self.registry.types.get(name) {
            let file = self.registry.file.display();
            if self.may_bind(name, entry) {
                return self
                    .registered(name, entry)
                    .map_err(|error| Error::usage(error).at(file));
            }
            tracing::warn!("{file}: {}", self.registry.cannot_rebind(name, "installed"));
        }
        let mut skipped = Vec::new();
        let mut names: Vec<String> = self.registry.types.keys().cloned().collect();
        for cached_failures in [CachedFailures::Trust, CachedFailures::Retry] {
            skipped.clear();
            for folder in &self.folders {
                let mut offered = providers_in(folder, cached_failures, &mut skipped);
                if let Some(providers) = offered.remove(name) {
                    return single_provider(name, providers);
                }
                names.extend(offered.into_keys());
            }
        }
        let mut message = format!("no plugin provides \"{}\"", printable(name));
        if let Some(close) = nearest(name, names.iter().chain(&self.built_in).map(String::as_str)) {
            let _ = write!(message, "\n  did you mean \"{close}\"?");
        }
        message.extend(how_to_get(name));
        message += &self.searched();
        for Skipped { file, reason } in skipped {
            let _ = write!(
                message,
                "\n  skipped: {}",
                printable(&format!("{}: {reason}", file.display()))
            );
        }
        Err(Error::usage(message))
    }

    /// Every type as `resolve` would find it, and every file that gives none. It builds nothing, and runs nothing that
    /// only the working directory offers.
    pub fn list(&self) -> Listing {
        let mut listing = Listing::default();
        // The names that the registry or an earlier folder has claimed, even in vain.
        let mut claimed = Vec::new();
        for (name, entry) in &self.registry.types {
            let library = printable(&entry.library);
            let unloaded = |what: &str| {
                Err(Error::usage(format!(
                    "types.{}: {library} is {what}",
                    printable(name)
                )))
            };
            let may_bind = self.may_bind(name, entry);
            let provider = if !may_bind {
                Err(Error::usage(self.registry.cannot_rebind(name, "installed")))
            } else if self.is_crate(entry) {
                unloaded("a crate, which is built when a spec that names the type is run")
            } else if self.is_trusted(entry) {
                self.registered(name, entry)
            } else {
                unloaded(
                    "not installed, so it is loaded only for a spec that names the type, or with --registry",
                )
            };
            listing.add(name, provider, &self.registry.file);
            if may_bind {
                claimed.push(name.clone());
            }
        }
        for folder in &self.folders {
            for (name, providers) in
                providers_in(folder, CachedFailures::Retry, &mut listing.skipped)
            {
                if !claimed.contains(&name) {
                    listing.add(&name, single_provider(&name, providers), &folder.path);
                    claimed.push(name);
                    continue;
                }
                let Some(winner) = listing.types.get(&name) else {
                    continue;
                };
                for hidden in providers
                    .iter()
                    .filter(|provider| provider.image.sha256 != winner.image.sha256)
                {
                    let reason = format!(
                        "\"{name}\" is taken from {} first",
                        winner.image.path.display()
                    );
                    listing.skipped.push(Skipped {
                        file: hidden.image.path.clone(),
                        reason,
                    });
                }
            }
        }
        listing
    }

    fn is_crate(&self, entry: &Entry) -> bool {
        self.registry
            .locate(entry, &self.folders)
            .is_some_and(|path| path.is_dir())
    }

    /// Whether the user has chosen the entry's code, by naming the registry or by installing the library.
    fn is_trusted(&self, entry: &Entry) -> bool {
        if self.registry.is_named || !entry.is_path() {
            return true;
        }
        let file = self
            .registry
            .locate(entry, &self.folders)
            .and_then(|path| path.canonicalize().ok());
        let mut installed = self.folders.iter().flat_map(Folder::libraries);
        file.is_some() && installed.any(|library| library.canonicalize().ok() == file)
    }

    fn may_bind(&self, name: &str, entry: &Entry) -> bool {
        self.is_trusted(entry) || !self.is_installed(name)
    }

    fn is_installed(&self, name: &str) -> bool {
        let has_it = |folder| {
            providers_in(folder, CachedFailures::Trust, &mut Vec::new()).contains_key(name)
        };
        self.folders.iter().any(has_it)
    }

    fn registered(&self, name: &str, entry: &Entry) -> Result<Provider> {
        let path = self.registry.locate(entry, &self.folders).ok_or_else(|| {
            Error::usage(format!(
                "types.{name}: no library \"{}\" was found; build or add it{}{}",
                entry.library,
                how_to_get(name).unwrap_or_default(),
                self.searched()
            ))
        })?;
        let provider = || {
            let image = Image::read(&build::library_at(&path, Profile::Debug)?)?;
            // Before the probe, so that none of a wrong file's code runs.
            if entry
                .sha256
                .as_ref()
                .is_some_and(|pinned| !pinned.eq_ignore_ascii_case(&image.sha256))
            {
                return Err(Error::usage(format!(
                    "its sha256 is {}, not the pinned one",
                    image.sha256
                )));
            }
            let provider =
                Provider::named(image, Some(entry.type_name.as_deref().unwrap_or(name)))?;
            entry.check_version(&provider).map(|()| provider)
        };
        provider().map_err(|error| error.at(format!("types.{name}: {}", path.display())))
    }

    fn searched(&self) -> String {
        let line = |folder: &Folder| {
            format!(
                "\n  searched: {} ({})",
                folder.path.display(),
                counted(folder.libraries().len() as u64, "file")
            )
        };
        self.folders.iter().map(line).collect()
    }
}

impl Listing {
    fn add(&mut self, name: &str, provider: Result<Provider>, location: &Path) {
        match provider {
            Ok(provider) => drop(self.types.insert(name.into(), provider)),
            Err(error) => {
                let reason = error.to_string().lines().next().unwrap_or_default().into();
                self.skipped.push(Skipped {
                    file: location.into(),
                    reason,
                });
            }
        }
    }
}

fn providers_in(
    folder: &Folder,
    cached_failures: CachedFailures,
    skipped: &mut Vec<Skipped>,
) -> BTreeMap<String, Vec<Provider>> {
    let mut offered: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for file in folder.libraries() {
        let types = Image::read(&file).and_then(|image| Provider::all(image, cached_failures));
        for (name, provider) in types.unwrap_or_else(|error| vec![(String::new(), Err(error))]) {
            match provider {
                Ok(provider) => offered.entry(name).or_default().push(provider),
                Err(error) => skipped.push(Skipped {
                    file: file.clone(),
                    reason: error.to_string(),
                }),
            }
        }
    }
    offered
}

fn single_provider(name: &str, providers: Vec<Provider>) -> Result<Provider> {
    <[Provider; 1]>::try_from(providers)
        .map(|[provider]| provider)
        .map_err(|providers| {
            let files: Vec<_> = providers
                .iter()
                .map(|provider| provider.image.path.display().to_string())
                .collect();
            Error::usage(format!(
                "{} both provide \"{name}\"; remove one, or choose in registry.json",
                files.join(" and ")
            ))
        })
}

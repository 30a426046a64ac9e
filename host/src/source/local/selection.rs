//! Which files a `local` source names.

use std::collections::HashSet;
use std::fs::Metadata;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use glob::Pattern;
use walkdir::WalkDir;

use crate::error::{Error, FailedAt, Result};
use crate::spec::{Node, Object, substitute};

#[derive(Clone)]
pub struct Selection {
    /// A folder that is searched to any depth, and what a file's name must match.
    search: Option<(PathBuf, String)>,
    files: Vec<PathBuf>,
}

impl Selection {
    pub fn read(config: &Object<'_>) -> Option<Self> {
        config.ignore(&["parser"]);
        config.refuse(&["systemFields"]);
        let text = |node: &Node<'_>| node.name().and(substitute(node)?.as_str().map(str::to_owned));
        let files = config.or("files", Vec::new(), |list| list.each(|file| text(file).map(PathBuf::from)))?;
        config.ignore(&["filter"]);
        let search = config
            .or("baseDir", None, |folder| Some(Some((text(folder)?.into(), text(&config.require("filter")?)?))))?;
        if search.is_none() && files.is_empty() {
            return config.node.error("it needs \"baseDir\" and \"filter\", or \"files\"");
        }
        Some(Self { search, files })
    }

    /// Each file once, by its real path: first those that were found, in order, then those that were named.
    /// A watched file may not be there yet, or be gone by now.
    pub fn files(&self, is_watching: bool) -> Result<Vec<(PathBuf, Metadata)>> {
        let mut paths =
            self.search.as_ref().map_or(Ok(Vec::new()), |(folder, filter)| find(folder, filter, is_watching))?;
        paths.extend(self.files.iter().map(|path| path.canonicalize().unwrap_or_else(|_| path.clone())));
        if let Some((folder, filter)) = self.search.as_ref().filter(|_| paths.is_empty() && !is_watching) {
            return Err(Error::failed(format!("no file in {} matches \"{filter}\"", folder.display())));
        }
        let mut seen = HashSet::new();
        let mut files = Vec::new();
        for path in paths.into_iter().filter(|path| seen.insert(path.clone())) {
            // The ledger's keys are text.
            path.to_str().ok_or_else(|| Error::failed("its name is not UTF-8; rename it").at(path.display()))?;
            match path.metadata() {
                Err(error) if is_watching && error.kind() == ErrorKind::NotFound => {}
                metadata => files.push((path.clone(), metadata.failed_at(path.display())?)),
            }
        }
        Ok(files)
    }
}

fn find(folder: &Path, filter: &str, is_watching: bool) -> Result<Vec<PathBuf>> {
    // As in Druid, only `*` and `?` are special.
    let mut pattern = filter.replace('[', "[[]");
    while pattern.contains("**") {
        pattern = pattern.replace("**", "*");
    }
    let pattern = Pattern::new(&pattern).failed_at(filter)?;
    // A table in the same tree holds JSON files too, and they are not input.
    let is_table = |entry: &walkdir::DirEntry| {
        entry.file_type().is_dir() && ["_delta_log", "_hydrant"].iter().any(|own| entry.path().join(own).is_dir())
    };
    let mut found = Vec::new();
    for entry in WalkDir::new(folder.canonicalize().failed_at(folder.display())?)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| !is_table(entry))
    {
        let entry = match entry {
            Err(error) if is_watching && error.io_error().is_some_and(|error| error.kind() == ErrorKind::NotFound) => {
                continue;
            }
            entry => entry.map_err(Error::failed)?,
        };
        if pattern.matches(&entry.file_name().to_string_lossy()) && !entry.file_type().is_dir() {
            let target = entry.path_is_symlink().then(|| entry.path().canonicalize().ok()).flatten();
            found.extend(if target.as_ref().is_some_and(|target| target.is_dir()) {
                None
            } else {
                target.or(Some(entry.into_path()))
            });
        }
    }
    Ok(found)
}

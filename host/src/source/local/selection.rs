//! Which files a `local` source names.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use glob::Pattern;
use walkdir::WalkDir;

use crate::error::{Error, FailedAt, Result};
use crate::spec::{Node, Object, substitute};

pub struct Selection {
    /// A folder that is searched to any depth, and what a file's name must match.
    search: Option<(PathBuf, String)>,
    files: Vec<PathBuf>,
}

impl Selection {
    pub fn read(config: &Object<'_>) -> Option<Self> {
        config.ignore(&["parser"]);
        config.refuse(&["systemFields", "watch"]);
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

    /// Each file once, with its size: first those that were found, by path, then those that were listed.
    pub fn files(&self) -> Result<Vec<(PathBuf, u64)>> {
        let mut paths = self.search.as_ref().map_or(Ok(Vec::new()), |(folder, filter)| find(folder, filter))?;
        paths.extend(self.files.iter().cloned());
        if let Some((folder, filter)) = self.search.as_ref().filter(|_| paths.is_empty()) {
            return Err(Error::failed(format!("no file in {} matches \"{filter}\"", folder.display())));
        }
        let mut seen = HashSet::new();
        let mut files = Vec::new();
        for path in paths {
            let size = path.metadata().failed_at(path.display())?.len();
            if seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
                files.push((path, size));
            }
        }
        Ok(files)
    }
}

fn find(folder: &Path, filter: &str) -> Result<Vec<PathBuf>> {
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
    for entry in WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(|entry| !is_table(entry)) {
        let entry = entry.map_err(Error::failed)?;
        if pattern.matches(&entry.file_name().to_string_lossy()) && !entry.path().is_dir() {
            found.push(entry.into_path());
        }
    }
    Ok(found)
}

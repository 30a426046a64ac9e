//! The files that the source does not name, near those that have gone: where a rotation puts them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use walkdir::{DirEntryExt, WalkDir};

use super::names;
use super::selection::is_table;
use super::stamp::{FileId, Stamp};
use super::text::ListedFile;

/// Reaches `old/2026/03/app.log.1`.
const MAX_DEPTH: usize = 4;

#[derive(Default)]
pub struct Neighbours {
    by_inode: HashMap<u64, PathBuf>,
    /// Under each stem that a file may have had.
    by_stem: HashMap<String, Vec<PathBuf>>,
    by_name: BTreeSet<(String, PathBuf)>,
    by_folder: HashMap<PathBuf, Vec<PathBuf>>,
}

impl Neighbours {
    /// All files in and under the folders of these paths, but for the excluded ones.
    pub fn of<'p>(paths: impl Iterator<Item = &'p Path>, excluded: &HashSet<&Path>) -> Self {
        let (mut neighbours, mut seen) = (Self::default(), HashSet::new());
        for folder in paths.filter_map(Path::parent).collect::<BTreeSet<_>>() {
            let Ok(folder) = folder.canonicalize() else {
                continue;
            };
            let walk = WalkDir::new(folder)
                .max_depth(MAX_DEPTH)
                .into_iter()
                .filter_entry(|entry| !is_table(entry));
            for file in walk
                .flatten()
                .filter(|it| it.file_type().is_file() && it.path().to_str().is_some())
            {
                if !excluded.contains(file.path()) && seen.insert(file.path().to_owned()) {
                    neighbours.add(file.ino(), file.path());
                }
            }
        }
        neighbours
    }

    fn add(&mut self, inode: u64, path: &Path) {
        self.by_inode.insert(inode, path.into());
        names::earlier_stems(path).for_each(|stem| {
            self.by_stem
                .entry(stem.into())
                .or_default()
                .push(path.into())
        });
        self.by_name
            .insert((names::name_of(path).into(), path.into()));
        self.by_folder
            .entry(path.parent().unwrap_or(path).into())
            .or_default()
            .push(path.into());
    }

    pub fn with_id(&self, id: FileId) -> Option<ListedFile> {
        self.with_inode(id.0).filter(|file| file.stamp.id() == id)
    }

    pub fn with_inode(&self, inode: u64) -> Option<ListedFile> {
        stat(self.by_inode.get(&inode)?)
    }

    /// Those whose names may come from this one.
    pub fn related_to(&self, path: &Path) -> &[PathBuf] {
        self.by_stem
            .get(names::stem(path))
            .map_or(&[], Vec::as_slice)
    }

    /// Those with this name and a number or a date after it.
    pub fn numbered_after<'n>(&'n self, path: &'n Path) -> impl Iterator<Item = &'n PathBuf> {
        let start = names::name_of(path);
        self.by_name
            .range((start.into(), PathBuf::new())..)
            .take_while(move |(name, _)| name.starts_with(start))
            .map(|(_, file)| file)
            .filter(move |file| names::is_numbered(file, path))
    }

    pub fn beside(&self, path: &Path) -> &[PathBuf] {
        path.parent()
            .and_then(|folder| self.by_folder.get(folder))
            .map_or(&[], Vec::as_slice)
    }
}

pub fn stat(path: &Path) -> Option<ListedFile> {
    let metadata = path.metadata().ok().filter(std::fs::Metadata::is_file)?;
    Some(ListedFile {
        path: path.into(),
        stamp: Stamp::of(&metadata),
        handle: None,
    })
}

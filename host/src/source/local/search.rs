//! Where files have gone: among the listed ones, or within their own folder.
//!
//! Thousands may go at once, as in a restore, so every search here opens a file a few times at most.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::entry::{Entry, Head};

type Entries = BTreeMap<PathBuf, Entry>;

pub struct Search<'l> {
    pub listed: HashMap<&'l Path, &'l Metadata>,
    by_inode: HashMap<u64, PathBuf>,
    searched_folders: HashSet<PathBuf>,
}

impl<'l> Search<'l> {
    pub fn new(listed: &'l [(PathBuf, Metadata)]) -> Self {
        let by_inode = listed.iter().map(|(path, metadata)| (metadata.ino(), path.clone())).collect();
        Self {
            listed: listed.iter().map(|(path, metadata)| (path.as_path(), metadata)).collect(),
            by_inode,
            searched_folders: HashSet::new(),
        }
    }

    pub fn metadata(&self, path: &Path, even_if_unlisted: bool) -> Option<Metadata> {
        self.listed
            .get(path)
            .map(|&metadata| metadata.clone())
            .or_else(|| even_if_unlisted.then(|| path.metadata().ok())?)
    }

    /// From now on the files beside this one are searched too, listed or not.
    pub fn include_folder_of(&mut self, path: &Path) {
        if let Some(folder) = path.parent().filter(|folder| self.searched_folders.insert(folder.into())) {
            for file in std::fs::read_dir(folder).into_iter().flatten().flatten() {
                self.by_inode.entry(file.ino()).or_insert_with(|| file.path());
            }
        }
    }

    /// The new name of an entry's file.
    pub fn renamed(&self, path: &Path, entry: &Entry) -> Option<PathBuf> {
        self.by_inode.get(&entry.inode).filter(|other| *other != path && holds(other, entry)).cloned()
    }

    /// Pairs entries whose files are lost with copies in their folders, as a rotation leaves that truncates or compresses.
    /// No file is given to two entries, and none that is `taken` to any.
    pub fn copies<'e>(
        &'e self,
        mut lost: Vec<(&'e Path, &Entry)>,
        known: &Entries,
        mut taken: HashSet<&'e Path>,
    ) -> HashMap<PathBuf, PathBuf> {
        lost.retain(|(_, entry)| entry.size > 0);
        let folders: HashSet<_> = lost.iter().map(|(path, _)| path.parent()).collect();
        let lengths = head_lengths(lost.iter().map(|(_, entry)| *entry));
        let mut candidates: HashMap<_, VecDeque<&Path>> =
            lost.iter().map(|(path, entry)| ((path.parent(), entry.head()), VecDeque::new())).collect();
        for (inode, file) in self.by_inode.iter().filter(|(_, file)| folders.contains(&file.parent())) {
            if known.get(file).is_none_or(|known| known.inode != *inode) && file.is_file() {
                for head in Head::all_of(file, &lengths) {
                    candidates.entry((file.parent(), head)).and_modify(|files| files.push_back(file));
                }
            }
        }
        // What a short entry has read, such as a header, may be the start of a longer one's copy too.
        lost.sort_by_key(|(_, entry)| std::cmp::Reverse(entry.size));
        let pair = |(path, entry): (&'e Path, &Entry)| {
            let files = candidates.get_mut(&(path.parent(), entry.head()))?;
            let is_it = |file: &&Path| *file != path && !taken.contains(file) && holds(file, entry);
            let copy = files.remove(files.iter().position(is_it)?)?;
            taken.insert(copy);
            Some((path.into(), copy.into()))
        };
        lost.into_iter().filter_map(pair).collect()
    }

    /// Pairs entries that are no longer listed with new files that are theirs, in another folder or compressed.
    pub fn relocations(&self, listed: &[(PathBuf, Metadata)], known: &Entries) -> Vec<(PathBuf, PathBuf)> {
        let new: Vec<_> =
            listed.iter().filter(|(path, metadata)| metadata.is_file() && !known.contains_key(path)).collect();
        let wanted_names: HashSet<_> = new.iter().flat_map(|(path, _)| earlier_names(path)).collect();
        let is_gone = |(path, entry): &(&PathBuf, &Entry)| {
            entry.size > 0 && wanted_names.contains(name_of(path)) && !self.listed.contains_key(path.as_path())
        };
        let gone: Vec<_> = known.iter().filter(is_gone).collect();
        let names: HashSet<_> = gone.iter().map(|(path, _)| name_of(path)).collect();
        let lengths = head_lengths(gone.iter().map(|(_, entry)| *entry));
        let mut candidates = HashMap::<_, VecDeque<_>>::new();
        for (path, entry) in gone {
            candidates.entry((name_of(path), entry.head())).or_default().push_back((path, entry));
        }
        let mut pairs = Vec::new();
        for (path, _) in new.into_iter().filter(|(path, _)| earlier_names(path).any(|name| names.contains(name))) {
            let heads = Head::all_of(path, &lengths);
            let mut keys = earlier_names(path).flat_map(|name| heads.iter().rev().map(move |head| (name, *head)));
            let is_it = |(old, entry): &(&PathBuf, &Entry)| {
                (name_of(old) == name_of(path) || !old.exists()) && holds(path, entry)
            };
            let old = keys.find_map(|key| {
                let entries = candidates.get_mut(&key)?;
                entries.remove(entries.iter().position(is_it)?)
            });
            pairs.extend(old.map(|(old, _)| (old.clone(), path.clone())));
        }
        pairs
    }
}

fn holds(file: &Path, entry: &Entry) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.is_file() && entry.is_start_of(file, &metadata).unwrap_or(false))
}

fn head_lengths<'e>(entries: impl Iterator<Item = &'e Entry>) -> BTreeSet<usize> {
    entries.map(|entry| entry.head().length).collect()
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

/// Its own, and then shorter ones: `a.log.1.gz` may have been `a.log.1` or `a.log`.
fn earlier_names(path: &Path) -> impl Iterator<Item = &str> {
    let name = name_of(path);
    std::iter::once(name).chain(name.rmatch_indices(['.', '-']).map(|(end, _)| &name[..end]))
}

//! Where files may have gone: among the listed ones, or within their own folder.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::entry::{Entry, Heads};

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

    pub fn has_inode(&mut self, near: &Path, inode: u64) -> bool {
        if let Some(folder) = near.parent().filter(|folder| self.searched_folders.insert(folder.into())) {
            for file in std::fs::read_dir(folder).into_iter().flatten().flatten() {
                self.by_inode.entry(std::os::unix::fs::DirEntryExt::ino(&file)).or_insert_with(|| file.path());
            }
        }
        self.by_inode.contains_key(&inode)
    }

    /// Where the file of an entry is now. If it was displaced, that may be a copy, as a rotation leaves that truncates or compresses.
    pub fn find(
        &mut self,
        path: &Path,
        entry: &Entry,
        is_displaced: bool,
        known: &BTreeMap<PathBuf, Entry>,
    ) -> Option<PathBuf> {
        if is_displaced {
            self.has_inode(path, entry.inode);
        }
        let is_unknown = |(inode, other): &(&u64, &PathBuf)| {
            other.parent() == path.parent() && known.get(*other).is_none_or(|known| known.inode != **inode)
        };
        let copies = self
            .by_inode
            .iter()
            .take(if is_displaced && entry.size > 0 { usize::MAX } else { 0 })
            .filter(is_unknown)
            .map(|(_, other)| other);
        let holds_it = |other: &&PathBuf| {
            other
                .metadata()
                .is_ok_and(|metadata| metadata.is_file() && entry.is_start_of(other, &metadata).unwrap_or(false))
        };
        self.by_inode.get(&entry.inode).into_iter().chain(copies).filter(|other| *other != path).find(holds_it).cloned()
    }

    /// Pairs entries that are no longer listed with new files that are theirs, in another folder or compressed.
    pub fn relocations(
        &self,
        listed: &[(PathBuf, Metadata)],
        known: &BTreeMap<PathBuf, Entry>,
    ) -> Vec<(PathBuf, PathBuf)> {
        let mut unlisted = HashMap::<_, VecDeque<_>>::new();
        for (path, entry) in
            known.iter().filter(|(path, entry)| entry.size > 0 && !self.listed.contains_key(path.as_path()))
        {
            unlisted.entry(path.file_name().unwrap_or_default()).or_default().push_back((path, entry));
        }
        let mut pairs = Vec::new();
        for (path, metadata) in listed.iter().filter(|(path, metadata)| metadata.is_file() && !known.contains_key(path))
        {
            let (name, heads) = (
                path.file_name().and_then(OsStr::to_str).unwrap_or_default(),
                std::cell::LazyCell::new(|| Heads::of(path)),
            );
            // `a.log.1.gz` may have been `a.log.1` or `a.log`, if that is gone.
            let shortened = name.rmatch_indices(['.', '-']).map(|(end, _)| &name[..end]);
            let old = std::iter::once(name).chain(shortened).find_map(|old_name| {
                let candidates = unlisted.get_mut(OsStr::new(old_name))?;
                let is_it = |(old, entry): &(&PathBuf, &Entry)| {
                    entry.has_head(&heads)
                        && (old_name == name || !old.exists())
                        && entry.is_start_of(path, metadata).unwrap_or(false)
                };
                candidates.remove(candidates.iter().position(is_it)?)
            });
            pairs.extend(old.map(|(old, _)| (old.clone(), path.clone())));
        }
        pairs
    }
}

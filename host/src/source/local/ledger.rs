//! How far each file has been read, and which files are still the same ones.
//!
//! A file is known by its content: the hashes of the first and the last 4 KiB that were read. Its
//! inode only says where to look for it after a rename.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use hydrant_abi::message::Checkpoint;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::error::{Error, FailedAt, Result};
use crate::frame::Place;

const HASHED_BYTES: u64 = 4096;

#[derive(Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub inode: u64,
    /// How many of the file's own bytes the hashes cover.
    pub size: u64,
    pub hashes: [u32; 2],
    pub place: Place,
    /// Its size and time of change when it was last read to its end. While they hold, it is not even opened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished: Option<(u64, i64)>,
    /// It was renamed, so it is followed whatever its name is now.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_moved: bool,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

pub fn stamp(metadata: &Metadata) -> (u64, i64) {
    (metadata.len(), metadata.mtime().saturating_mul(1_000_000_000).saturating_add(metadata.mtime_nsec()))
}

pub fn hashes(file: &File, size: u64) -> io::Result<[u32; 2]> {
    let mut bytes = vec![0; size.min(HASHED_BYTES) as usize];
    let mut hash_at = |offset| file.read_exact_at(&mut bytes, offset).map(|()| crc32fast::hash(&bytes));
    Ok([hash_at(0)?, hash_at(size.saturating_sub(HASHED_BYTES))?])
}

impl Entry {
    fn is_finished(&self, metadata: &Metadata) -> bool {
        self.inode == metadata.ino() && self.finished == Some(stamp(metadata))
    }

    /// Whether a file starts with what was read.
    fn is_start_of(&self, path: &Path, metadata: &Metadata) -> Result<bool> {
        let compare =
            || io::Result::Ok(metadata.len() >= self.size && hashes(&File::open(path)?, self.size)? == self.hashes);
        Ok(self.is_finished(metadata) || compare().failed_at(path.display())?)
    }
}

/// A file that has something to read.
pub struct Unread {
    pub path: PathBuf,
    pub metadata: Metadata,
    pub entry: Entry,
}

#[derive(Default)]
pub struct Ledger {
    entries: BTreeMap<PathBuf, Entry>,
    changed: HashSet<PathBuf>,
}

impl Ledger {
    pub fn of(checkpoint: Checkpoint) -> Result<Self> {
        let entry = |(path, position): (String, Value)| {
            Ok((
                PathBuf::from(&path),
                serde_json::from_value(position).failed_at(format!("the stored position of {path}"))?,
            ))
        };
        Ok(Self { entries: checkpoint.into_iter().map(entry).collect::<Result<_>>()?, changed: HashSet::new() })
    }

    pub fn record(&mut self, path: &Path, entry: Option<Entry>) {
        if self.entries.get(path) != entry.as_ref() {
            self.changed.insert(path.into());
        }
        match entry {
            Some(entry) => self.entries.insert(path.into(), entry),
            None => self.entries.remove(path),
        };
    }

    pub fn take_changes(&mut self) -> Checkpoint {
        self.changed.drain().map(|path| (path.to_string_lossy().into(), json!(self.entries.get(&path)))).collect()
    }

    /// Follows the files that have moved, and returns what there is to read: those first, and then the listed ones in order.
    pub fn unread(&mut self, listed: Vec<(PathBuf, Metadata)>, is_watching: bool) -> Result<Vec<Unread>> {
        let mut search = Search::new(&listed);
        let mut moves = Vec::new();
        for (path, entry) in &self.entries {
            // One that is merely not listed keeps its entry, in case it is listed again.
            let there = search.metadata(path, entry.was_moved);
            if let Some(metadata) = &there {
                // With another inode it is a copy, unless the file itself is still around.
                let is_in_place = metadata.ino() == entry.inode || !search.has_inode(path, entry.inode);
                if is_in_place && entry.is_start_of(path, metadata)? {
                    continue;
                }
            }
            let is_rewritten = there.as_ref().is_some_and(|metadata| metadata.ino() == entry.inode);
            let moved_to = search.find(
                path,
                entry,
                there.is_some() || entry.was_moved,
                is_rewritten && is_watching,
                &self.entries,
            );
            match (&moved_to, &there) {
                (None, Some(metadata)) if entry.is_start_of(path, metadata)? => continue,
                (None, Some(_)) if is_rewritten && is_watching => {
                    tracing::warn!("{}: it was truncated, so it is read from its start", path.display())
                }
                (None, Some(_)) if entry.size == 0 || entry.was_moved || is_watching => {}
                (None, Some(_)) if is_rewritten || search.starts_alike(path, entry) => {
                    let remedy =
                        "restore it, give the new file another name, or move its position with `hydrant reset`";
                    return Err(Error::failed(format!(
                        "{}: the part that was already read has changed; {remedy}",
                        path.display()
                    )));
                }
                (None, Some(_)) => {
                    tracing::warn!("{}: another file has taken this name, and is read from its start", path.display())
                }
                (None, None) if !entry.was_moved => continue,
                _ => {}
            }
            moves.push((path.clone(), moved_to.map(|to| (to, Entry { was_moved: true, ..entry.clone() }))));
        }
        moves.iter().for_each(|(from, _)| self.record(from, None));
        moves.into_iter().filter_map(|(_, to)| to).for_each(|(path, entry)| self.record(&path, Some(entry)));

        let unlisted =
            self.entries.iter().filter(|(path, entry)| entry.was_moved && !search.listed.contains_key(path.as_path()));
        let unlisted: Vec<_> = unlisted.filter_map(|(path, _)| Some((path.clone(), path.metadata().ok()?))).collect();
        let unread = |(path, metadata): (PathBuf, Metadata)| {
            let entry = self.entries.get(&path);
            entry.is_none_or(|entry| !entry.is_finished(&metadata)).then(|| Unread {
                entry: entry.cloned().unwrap_or_default(),
                path,
                metadata,
            })
        };
        Ok(unlisted.into_iter().chain(listed).filter_map(unread).collect())
    }
}

/// Where files may have gone: among the listed ones, or within their own folder.
struct Search<'l> {
    listed: HashMap<&'l Path, &'l Metadata>,
    by_inode: HashMap<u64, PathBuf>,
    searched_folders: HashSet<PathBuf>,
}

impl<'l> Search<'l> {
    fn new(listed: &'l [(PathBuf, Metadata)]) -> Self {
        let by_inode = listed.iter().map(|(path, metadata)| (metadata.ino(), path.clone())).collect();
        Self {
            listed: listed.iter().map(|(path, metadata)| (path.as_path(), metadata)).collect(),
            by_inode,
            searched_folders: HashSet::new(),
        }
    }

    fn metadata(&self, path: &Path, even_if_unlisted: bool) -> Option<Metadata> {
        self.listed
            .get(path)
            .map(|&metadata| metadata.clone())
            .or_else(|| even_if_unlisted.then(|| path.metadata().ok())?)
    }

    fn has_inode(&mut self, near: &Path, inode: u64) -> bool {
        if let Some(folder) = near.parent().filter(|folder| self.searched_folders.insert(folder.into())) {
            for file in std::fs::read_dir(folder).into_iter().flatten().flatten() {
                self.by_inode.entry(std::os::unix::fs::DirEntryExt::ino(&file)).or_insert_with(|| file.path());
            }
        }
        self.by_inode.contains_key(&inode)
    }

    /// Where the file of an entry is now. `may_be_copied` also looks for a copy, as a rotation that truncates leaves.
    fn find(
        &mut self,
        path: &Path,
        entry: &Entry,
        is_displaced: bool,
        may_be_copied: bool,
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
            .take(if may_be_copied && entry.size > 0 { usize::MAX } else { 0 })
            .filter(is_unknown)
            .map(|(_, other)| other);
        let holds_it = |other: &&PathBuf| {
            other
                .metadata()
                .is_ok_and(|metadata| metadata.is_file() && entry.is_start_of(other, &metadata).unwrap_or(false))
        };
        self.by_inode.get(&entry.inode).into_iter().chain(copies).filter(|other| *other != path).find(holds_it).cloned()
    }

    /// An edited copy of a file starts as the file did.
    fn starts_alike(&self, path: &Path, entry: &Entry) -> bool {
        File::open(path)
            .and_then(|file| hashes(&file, entry.size.min(HASHED_BYTES)))
            .is_ok_and(|[head, _]| head == entry.hashes[0])
    }
}

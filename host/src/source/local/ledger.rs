//! How far each file has been read, and which files are still the same ones.

use std::collections::{BTreeMap, HashSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use hydrant_abi::message::Checkpoint;
use serde_json::{Value, json};

use super::entry::{Entry, Heads};
use super::search::Search;
use crate::error::{Error, FailedAt, Result};
use crate::text::counted;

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

    fn relocate(&mut self, pairs: Vec<(PathBuf, PathBuf)>) {
        if let Some((old, new)) = pairs.first() {
            let (count, old, new) = (counted(pairs.len() as u64, "file"), old.display(), new.display());
            tracing::info!("going on in {count} that moved, such as {old} to {new}");
        }
        for (old, new) in pairs {
            let mut entry = self.entries.get(&old).cloned().unwrap_or_default();
            entry.was_moved |= old.file_name() != new.file_name();
            self.record(&old, None);
            self.record(&new, Some(entry));
        }
    }

    /// Follows the files that have moved, and returns what there is to read: those first, and then the listed ones in order.
    pub fn unread(
        &mut self,
        listed: Vec<(PathBuf, Metadata)>,
        is_watching: bool,
        encoding: Option<&'static Encoding>,
    ) -> Result<Vec<Unread>> {
        let mut search = Search::new(&listed);
        self.relocate(search.relocations(&listed, &self.entries));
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
            let is_displaced = there.is_some() || entry.was_moved;
            let moved_to = search.find(path, entry, is_displaced, &self.entries);
            // Beside a true rotation, one shared line may only mean that all lines are alike.
            let is_edited = || entry.shared_lines(path, encoding) > usize::from(moved_to.is_some());
            match (&moved_to, &there) {
                (None, Some(metadata)) if entry.is_start_of(path, metadata)? => continue,
                (_, Some(_)) if !is_watching && is_edited() => return Err(changed(path)),
                (None, Some(_)) if is_rewritten && is_watching => {
                    tracing::warn!("{}: it was truncated, so it is read from its start", path.display())
                }
                (None, Some(_)) if entry.size == 0 || entry.was_moved || is_watching => {}
                (None, Some(_)) if is_rewritten || entry.has_head(&Heads::of(path)) => return Err(changed(path)),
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

fn changed(path: &Path) -> Error {
    let forget = json!({path.to_string_lossy(): null}).to_string().replace('\'', "\\u0027");
    Error::failed(format!(
        "{}: the part that was already read has changed; restore it, or give a new file another name. \
         To read all of it again, run: hydrant reset TABLE --to '{forget}'",
        path.display()
    ))
}

//! How far each file has been read, and which files are still the same ones.

use std::collections::{BTreeMap, HashSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use hydrant_abi::message::Checkpoint;
use serde_json::{Value, json};

use super::entry::Entry;
use super::search::Search;
use crate::error::{Error, FailedAt, Result};
use crate::text::counted;

/// A file that has something to read.
pub struct Unread {
    pub path: PathBuf,
    pub metadata: Metadata,
    pub entry: Entry,
}

/// An entry whose file is no longer under its name.
struct Stray<'a> {
    path: &'a Path,
    entry: &'a Entry,
    /// What has that name now.
    there: Option<Metadata>,
    moved_to: Option<PathBuf>,
}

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

    /// The entries whose files are no longer under their names.
    fn strays(&self, search: &mut Search<'_>) -> Result<Vec<Stray<'_>>> {
        let mut strays = Vec::new();
        for (path, entry) in &self.entries {
            let there = search.metadata(path, entry.was_moved);
            let is_held = there.as_ref().map_or(Ok(false), |metadata| entry.is_start_of(path, metadata))?;
            if is_held && there.as_ref().is_some_and(|metadata| metadata.ino() == entry.inode) {
                continue;
            }
            // One that is merely not listed keeps its entry, in case it is listed again.
            let is_displaced = there.is_some() || entry.was_moved;
            if is_displaced {
                search.include_folder_of(path);
            }
            // A copy under its name stands for it, unless the file itself is still around.
            let moved_to = search.renamed(path, entry);
            if moved_to.is_some() || (is_displaced && !is_held) {
                strays.push(Stray { path, entry, there, moved_to });
            }
        }
        let lost = strays.iter().filter(|stray| stray.moved_to.is_none()).map(|stray| (stray.path, stray.entry));
        let taken = strays.iter().filter_map(|stray| stray.moved_to.as_deref());
        let mut copies = search.copies(lost.collect(), &self.entries, taken.collect());
        for stray in &mut strays {
            stray.moved_to = stray.moved_to.take().or_else(|| copies.remove(stray.path));
        }
        Ok(strays)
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
        for stray in self.strays(&mut search)? {
            stray.check_successor(is_watching, encoding)?;
            let moved = stray.moved_to.map(|to| (to, Entry { was_moved: true, ..stray.entry.clone() }));
            moves.push((stray.path.to_owned(), moved));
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

impl Stray<'_> {
    /// Fails if the file that has its name now is an edit of it, whose rows would count twice.
    fn check_successor(&self, is_watching: bool, encoding: Option<&'static Encoding>) -> Result<()> {
        let Self { path, entry, there: Some(there), moved_to } = self else { return Ok(()) };
        let is_rewritten = there.ino() == entry.inode;
        // Beside a true rotation, one shared line may only mean that all lines are alike.
        if !is_watching && entry.shared_lines(path, encoding) > usize::from(moved_to.is_some()) {
            return Err(changed(path));
        }
        match moved_to {
            Some(_) => {}
            None if is_rewritten && is_watching => {
                tracing::warn!("{}: it was truncated, so it is read from its start", path.display())
            }
            None if entry.size == 0 || entry.was_moved || is_watching => {}
            None if is_rewritten || entry.shares_head_with(path) => return Err(changed(path)),
            None => tracing::warn!("{}: another file has taken this name, and is read from its start", path.display()),
        }
        Ok(())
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

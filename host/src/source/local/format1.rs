//! Upgrades the entries of format 1, which have hashes of a file's first and last 4 KiB and of its last lines.
//!
//! An entry is upgraded once a file is seen that has those hashes, by reading that file up to the entry's offset.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use hydrant_formats::frame::{Coding, Ending, Framer, Input, ReadPosition, Reader, decoded};
use hydrant_formats::{Chunk, InputPlan};
use serde::Deserialize;

use super::entry::{Entry, Progress};
use super::ledger::Ledger;
use super::listing::{FoundFile, Listing};
use super::names;
use super::search::{self, Neighbours};
use super::stamp::Stamp;
use super::text::{self, CompareDepth, Cursor, ListedFile, Text};

const HASHED_BYTES: u64 = 4096;
const KEYS: [&str; 5] = ["inode", "size", "hashes", "samples", "finished"];

#[derive(Deserialize)]
struct OldEntry {
    inode: u64,
    /// How many of the file's own bytes the hashes cover.
    size: u64,
    hashes: [u32; 2],
    #[serde(default)]
    samples: Vec<u32>,
}

pub fn is_old(entry: &Entry) -> bool {
    entry.unknown.contains_key("hashes")
}

fn old(entry: &Entry) -> Option<OldEntry> {
    is_old(entry).then(|| OldEntry::deserialize(&entry.unknown).ok())?
}

pub fn upgrade(listing: &Listing<'_>, listed: &[FoundFile], ledger: &mut Ledger) {
    let is_new = |file: &&ListedFile| {
        ledger
            .get(&file.path)
            .is_none_or(|entry| entry.stamp != file.stamp)
    };
    let mut files: Vec<_> = listed
        .iter()
        .map(|it| &it.file)
        .filter(is_new)
        .cloned()
        .collect();
    if files.is_empty() && !listing.is_first {
        return;
    }
    let mut waiting: HashMap<PathBuf, OldEntry> = ledger
        .entries()
        .filter_map(|(key, entry)| Some((key.into(), old(entry)?)))
        .collect();
    if waiting.is_empty() {
        return;
    }
    let mut upgrade_with =
        |key: &Path, file: &ListedFile, waiting: &mut HashMap<PathBuf, OldEntry>| {
            let entry = ledger.get(key).zip(waiting.get(key));
            if let Some(Ok(Some(mut entry))) =
                entry.map(|(entry, old)| old.upgraded(entry, key, file, listing))
            {
                let live = || {
                    listed
                        .iter()
                        .map(|it| &it.file.path)
                        .find(|live| live.parent() == key.parent() && names::are_related(live, key))
                };
                entry.listed_as = entry.was_moved.then(|| live().cloned()).flatten();
                ledger.insert(key, entry);
                waiting.remove(key);
            }
        };
    files
        .iter()
        .for_each(|file| upgrade_with(&file.path, file, &mut waiting));
    if listing.is_first {
        let neighbours = Neighbours::of(
            waiting.keys().map(PathBuf::as_path),
            &files.iter().map(|it| it.path.as_path()).collect(),
        );
        let paths: BTreeSet<_> = waiting
            .keys()
            .flat_map(|key| neighbours.related_to(key))
            .collect();
        let renamed: Vec<_> = waiting
            .values()
            .filter_map(|old| neighbours.with_inode(old.inode))
            .collect();
        files.extend(
            paths
                .into_iter()
                .filter_map(|path| search::stat(path))
                .chain(renamed),
        );
    }
    let mut by_head = HashMap::<_, Vec<_>>::new();
    waiting
        .iter()
        .for_each(|(key, old)| by_head.entry(old.head()).or_default().push(key.clone()));
    let lengths: BTreeSet<_> = by_head.keys().map(|(length, _)| *length).collect();
    for file in &files {
        if waiting.is_empty() {
            break;
        }
        let Ok(text) = file.text(&listing.settings.input_plan) else {
            continue;
        };
        for key in heads(&text, &lengths)
            .iter()
            .filter_map(|head| by_head.get(head))
            .flatten()
        {
            upgrade_with(key, file, &mut waiting);
        }
    }
}

/// A file's bytes, as they are stored and as they unpack.
fn readings(text: &Text<'_>) -> impl Iterator<Item = Reader> {
    let unpacked = decoded(text.bytes(0), None)
        .ok()
        .filter(|(_, coding)| *coding == Coding::Compressed);
    [text.bytes(0)]
        .into_iter()
        .chain(unpacked.map(|(reader, _)| reader))
}

fn heads(text: &Text<'_>, lengths: &BTreeSet<usize>) -> Vec<(usize, u32)> {
    let mut heads = Vec::new();
    for reader in readings(text) {
        let (mut start, mut hasher, mut hashed) = (Vec::new(), crc32fast::Hasher::new(), 0);
        let _ = reader.take(HASHED_BYTES).read_to_end(&mut start);
        for &length in lengths.range(..=start.len()) {
            hasher.update(&start[std::mem::replace(&mut hashed, length)..length]);
            heads.push((length, hasher.clone().finalize()));
        }
    }
    heads
}

impl OldEntry {
    fn head(&self) -> (usize, u32) {
        (self.size.min(HASHED_BYTES) as usize, self.hashes[0])
    }

    fn shares_head(&self, text: &Text<'_>) -> bool {
        heads(text, &[self.head().0].into()).contains(&self.head())
    }

    /// `None` unless the file starts with what was read.
    fn upgraded(
        &self,
        entry: &Entry,
        key: &Path,
        file: &ListedFile,
        listing: &Listing<'_>,
    ) -> io::Result<Option<Entry>> {
        let (input_plan, text) = (
            &listing.settings.input_plan,
            file.text(&listing.settings.input_plan)?,
        );
        let has_tail = |mut reader: Reader| {
            let (mut tail, before) = (Vec::new(), self.size.saturating_sub(HASHED_BYTES));
            let read = io::copy(&mut (&mut reader).take(before), &mut io::sink());
            read.and_then(|_| reader.take(self.size - before).read_to_end(&mut tail))
                .is_ok()
                && crc32fast::hash(&tail) == self.hashes[1]
        };
        if (self.size == 0 && key != file.path)
            || !self.shares_head(&text)
            || !readings(&text).any(has_tail)
        {
            return Ok(None);
        }
        let mut entry = Entry {
            read: read_up_to(&text, entry.read.position, input_plan)?,
            seen: listing.time,
            absence: None,
            ..entry.clone()
        };
        entry.unknown.retain(|key, _| !KEYS.contains(&key.as_str()));
        // The file is found again in the usual way, if it is elsewhere.
        entry.stamp = if key == file.path || file.stamp.inode == self.inode {
            file.stamp
        } else {
            Stamp::default()
        };
        if key != file.path {
            // What was rotated before this file was read before it.
            entry.seen = file.stamp.modified_millis() + entry.stamp.clock_step();
        }
        Ok(Some(entry))
    }
}

fn read_up_to(
    text: &Text<'_>,
    position: ReadPosition,
    input_plan: &InputPlan,
) -> io::Result<Progress> {
    let (reader, _, hole) = text.start()?;
    let (mut read, length) = (Progress::default(), position.offset.saturating_sub(hole));
    let ending = if position.in_array {
        Ending::Resting
    } else {
        Ending::Final
    };
    if let Some(framer) = Framer::open(
        Input {
            ending,
            ..Input::new(Box::new(reader.take(length)), Coding::Plain)
        },
        input_plan,
    )? {
        text::skim(framer, &mut read, input_plan, |_| true)?;
    }
    // What follows the last record of an array is left, as it is today.
    if read.first.is_some() && read.position.offset < length && !read.position.in_array {
        let Cursor {
            mut reader,
            mut hasher,
        } = text
            .after(&read.text, CompareDepth::Tail)?
            .ok_or_else(text::stale)?;
        hasher.read_to(length, &mut reader)?;
        read.position = ReadPosition {
            offset: length,
            ..position
        };
        read.text = hasher.fingerprint();
    }
    Ok(read)
}

/// Looks for an old entry's last lines in another file. For any other entry it finds nothing.
pub struct Comparison {
    old: Option<OldEntry>,
    shared: HashSet<u32>,
}

impl Comparison {
    pub fn of(entry: &Entry) -> Self {
        Self {
            old: old(entry).filter(|old| old.size > 0),
            shared: HashSet::new(),
        }
    }

    pub fn add(&mut self, chunk: &Chunk) {
        if let Some(old) = &self.old {
            let hashes = chunk
                .records()
                .map(|line| crc32fast::hash(line.trim_ascii()));
            self.shared
                .extend(hashes.filter(|hash| old.samples.contains(hash)));
        }
    }

    pub fn is_edit(&self, text: &Text<'_>) -> bool {
        self.old
            .as_ref()
            .is_some_and(|old| !self.shared.is_empty() || old.shares_head(text))
    }
}

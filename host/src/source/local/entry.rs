//! What the ledger knows of one file, and how that file is recognised.
//!
//! A file is known by its content: the hashes of the first and the last 4 KiB that were read. Its
//! inode only says where to look for it after a rename.

use std::collections::{BTreeSet, HashSet};
use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::{FailedAt, Result};
use crate::frame::{Coding, Place, decoded};

const HASHED_BYTES: u64 = 4096;
const SAMPLED_LINES: usize = 4;
/// A shorter line, such as a closing bracket, may well be in another file too.
const MIN_SAMPLED_BYTES: usize = 12;
/// How far past the old end an edit may have pushed the sampled lines.
const EDIT_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub inode: u64,
    /// How many of the file's own bytes the hashes cover.
    pub size: u64,
    pub hashes: [u32; 2],
    /// The hashes of the last few lines that were read, which an edited copy still has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<u32>,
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

/// Puts the last of these lines before the samples of earlier ones.
pub fn update_samples(samples: &mut Vec<u32>, lines: &[u8]) {
    let last = lines.rsplit(|&byte| byte == b'\n').take(4 * SAMPLED_LINES).filter_map(sample);
    let mut seen = HashSet::new();
    *samples = last.chain(samples.drain(..)).filter(|hash| seen.insert(*hash)).take(SAMPLED_LINES).collect();
}

fn sample(line: &[u8]) -> Option<u32> {
    Some(line.trim_ascii()).filter(|line| line.len() >= MIN_SAMPLED_BYTES).map(crc32fast::hash)
}

/// The length and the hash of a file's start. Entries and files are paired by it, so that neither is tried on all of the other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Head {
    pub length: usize,
    hash: u32,
}

impl Head {
    /// A file's head at each of these lengths, as it is stored and as it unpacks.
    /// What cannot be read has none. Reading the file will say why.
    pub fn all_of(path: &Path, lengths: &BTreeSet<usize>) -> Vec<Self> {
        let mut heads = Vec::new();
        for bytes in [File::open(path).and_then(head_of), unpacked(path).and_then(head_of)].into_iter().flatten() {
            let (mut hasher, mut hashed) = (crc32fast::Hasher::new(), 0);
            for &length in lengths.range(..=bytes.len()) {
                hasher.update(&bytes[std::mem::replace(&mut hashed, length)..length]);
                heads.push(Self { length, hash: hasher.clone().finalize() });
            }
        }
        heads
    }
}

fn head_of(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    reader.take(HASHED_BYTES).read_to_end(&mut head).map(|_| head)
}

fn unpacked(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    let (reader, coding) = decoded(File::open(path)?, None)?;
    if coding == Coding::Compressed { Ok(reader) } else { Err(io::ErrorKind::InvalidData.into()) }
}

impl Entry {
    pub fn is_finished(&self, metadata: &Metadata) -> bool {
        self.inode == metadata.ino() && self.finished == Some(stamp(metadata))
    }

    pub fn head(&self) -> Head {
        Head { length: self.size.min(HASHED_BYTES) as usize, hash: self.hashes[0] }
    }

    pub fn shares_head_with(&self, path: &Path) -> bool {
        Head::all_of(path, &[self.head().length].into()).contains(&self.head())
    }

    /// Whether a file starts with what was read. It may have been compressed since, as rotation does.
    pub fn is_start_of(&self, path: &Path, metadata: &Metadata) -> Result<bool> {
        let compare =
            || io::Result::Ok(metadata.len() >= self.size && hashes(&File::open(path)?, self.size)? == self.hashes);
        Ok(self.is_finished(metadata)
            || compare().failed_at(path.display())?
            || (self.shares_head_with(path) && self.unpacked_tail(path).is_ok_and(|tail| tail == self.hashes[1])))
    }

    fn unpacked_tail(&self, path: &Path) -> io::Result<u32> {
        let mut read = unpacked(path)?.take(self.size);
        io::copy(&mut (&mut read).take(self.size.saturating_sub(HASHED_BYTES)), &mut io::sink())?;
        Ok(crc32fast::hash(&head_of(read)?))
    }

    /// How many of the samples a file has, if that is half of them or more.
    pub fn shared_lines(&self, path: &Path, encoding: Option<&'static Encoding>) -> usize {
        let Ok((reader, _)) = File::open(path).and_then(|file| decoded(file, encoding)) else { return 0 };
        let lines = BufReader::new(reader.take(self.place.offset + EDIT_BYTES)).split(b'\n').map_while(io::Result::ok);
        let shared: HashSet<_> =
            lines.filter_map(|line| sample(&line)).filter(|hash| self.samples.contains(hash)).collect();
        if 2 * shared.len() >= self.samples.len() { shared.len() } else { 0 }
    }
}

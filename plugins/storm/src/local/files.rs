//! The spout `files`: each file is a partition, and each line a tuple. A FIX message with line breaks stays whole.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hydrant_plugin::{Error, Result};
use hydrant_topology::{Attempt, Component, Coordinator, Emitter, Output, RECORD, Topology, Value};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fix;

pub(crate) const NAME: &str = "files";
/// A range ends early past this size, so that long lines do not fill the memory.
const RANGE_BYTES: usize = 4 << 20;
const MAX_LINE_BYTES: usize = 64 << 20;
const READ_BYTES: usize = 32 << 10;
/// How much of what was last read is compared, to tell the same file from another under its name.
const TAIL_BYTES: u64 = 256;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Config {
    /// The files, or folders of them.
    paths: Vec<PathBuf>,
    /// How many lines of each file are in a batch.
    #[serde(default = "default_batch_size")]
    batch_size: std::num::NonZeroUsize,
}

fn default_batch_size() -> std::num::NonZeroUsize {
    std::num::NonZeroUsize::MIN.saturating_add(999)
}

impl Config {
    pub(crate) fn add_to<'t>(
        &self,
        topology: &'t mut Topology,
        is_fix: bool,
    ) -> Result<&'t mut Component> {
        let mut paths = Vec::new();
        for path in &self.paths {
            paths.extend(
                files_at(path).map_err(|error| {
                    Error::config(format!("paths: {}: {error}", path.display()))
                })?,
            );
        }
        if self.paths.is_empty() {
            return Err(Error::config("paths: it is empty"));
        }
        // A file that is named twice is still read once.
        paths.sort();
        paths.dedup();
        let (files, batch_size) = (Files(paths.into()), self.batch_size.get());
        let paths = files.0.clone();
        Ok(topology.spout(
            NAME,
            [RECORD]
                .into_iter()
                .chain(is_fix.then_some(fix::IS_REWRITTEN)),
            move |_| Ok(files.clone()),
            move |task| {
                Ok(LineEmitter {
                    path: paths[task.index].clone(),
                    batch_size,
                    is_fix,
                    is_rewritten: None,
                })
            },
        ))
    }

    /// Writes two partitions into the first folder.
    pub(crate) fn feed(&self, records: &[Vec<u8>]) -> Result<()> {
        let folder = self
            .paths
            .first()
            .ok_or_else(|| Error::config("paths: it is empty"))?;
        let (first, second) = records.split_at(records.len() / 3);
        for (name, records) in [("a", first), ("b", second)] {
            std::fs::write(
                folder.join(name),
                records
                    .iter()
                    .flat_map(|record| record.iter().chain(b"\n"))
                    .copied()
                    .collect::<Vec<_>>(),
            )?;
        }
        Ok(())
    }
}

fn files_at(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    let path = path.canonicalize()?;
    if path.is_file() {
        return Ok(vec![path]);
    }
    let entries = std::fs::read_dir(path)?.collect::<std::io::Result<Vec<_>>>()?;
    let visible = entries
        .into_iter()
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    visible
        .map(|entry| entry.path())
        .filter(|path| path.is_file())
        .map(|path| path.canonicalize())
        .collect()
}

#[derive(Clone)]
struct Files(Arc<[PathBuf]>);

impl Coordinator for Files {
    fn num_partitions(&self) -> usize {
        self.0.len()
    }

    fn partition_name(&self, partition: usize) -> String {
        self.0[partition].display().to_string()
    }
}

struct LineEmitter {
    path: PathBuf,
    batch_size: usize,
    is_fix: bool,
    /// Of a FIX log, once some of it has been read.
    is_rewritten: Option<bool>,
}

/// A range of bytes, and of lines.
#[derive(Serialize, Deserialize, Default)]
#[serde(rename_all = "camelCase")]
struct LineRange {
    start: u64,
    end: u64,
    lines_before: u64,
    lines: u64,
    /// The CRC-32 of the bytes just before `end`.
    tail: u32,
}

impl LineEmitter {
    /// Opens the file at the end of a range, if it still has that range. It is opened anew for each, so any number of files fit.
    fn open_after(&self, range: &LineRange) -> Result<File> {
        let mut file = File::open(&self.path)?;
        let size = file.metadata()?.len();
        if size < range.end {
            return Err(Error::stop(format!(
                "it has shrunk to {size} bytes, and {} were read; restore it, or give the new file another name",
                range.end
            )));
        }
        if crc32fast::hash(&tail(&file, range.end)?) != range.tail {
            return Err(Error::stop(
                "the part that was read has changed; restore it, or give the new file another name",
            ));
        }
        file.seek(SeekFrom::Start(range.end))?;
        Ok(file)
    }

    fn read_after(&mut self, last: &LineRange, out: &mut Output) -> Result<LineRange> {
        let mut file = self.open_after(last)?;
        let (mut bytes, mut records, mut whole, mut is_last) = (Vec::new(), 0, 0, false);
        while records < self.batch_size && whole < RANGE_BYTES {
            let pending = bytes.len() - whole;
            if let Some(length) = self.record_length(&bytes[whole..], is_last) {
                (records, whole) = (records + 1, whole + length);
            } else if is_last {
                break;
            } else if pending > MAX_LINE_BYTES {
                let line = last.lines_before + last.lines + line_breaks(&bytes[..whole]) + 1;
                return Err(Error::stop(format!("line {line} is longer than 64 MiB")));
            } else {
                // A long line is searched again after each read, so the reads double.
                let more = pending.min(MAX_LINE_BYTES - pending).max(READ_BYTES);
                bytes.reserve(more);
                is_last = (&mut file).take(more as u64).read_to_end(&mut bytes)? == 0;
            }
        }
        let mut skipped = 0;
        if whole > 0
            && tail(&file, last.end)?
                .last()
                .is_some_and(|byte| *byte != b'\n')
        {
            // An earlier run took a last line that had no end. Only that end may follow it.
            let ending = [&b"\n"[..], b"\r\n"]
                .into_iter()
                .find(|ending| bytes.starts_with(ending));
            skipped = ending
                .ok_or_else(|| {
                    Error::stop(format!(
                        "line {} has grown since it was read",
                        last.lines_before + last.lines
                    ))
                })?
                .len();
        }
        let start = last.end + skipped as u64;
        let end = last.end + whole as u64;
        let lines_before = last.lines_before + last.lines;
        let lines = self.emit(&bytes[skipped..whole], lines_before, out)?;
        Ok(LineRange {
            start,
            end,
            lines_before,
            lines,
            tail: crc32fast::hash(&tail(&file, end)?),
        })
    }

    fn read_again(&mut self, range: &LineRange, out: &mut Output) -> Result<()> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.open_after(range)?
            .read_exact_at(&mut bytes, range.start)?;
        self.emit(&bytes, range.lines_before, out).map(drop)
    }

    /// The length of the record that `bytes` starts with, with its line break. `None` if it needs more bytes, or has none.
    fn record_length(&self, bytes: &[u8], is_last: bool) -> Option<usize> {
        let unended = Some(bytes.len()).filter(|length| is_last && *length > 0);
        let line_end = |from: usize| {
            memchr::memchr(b'\n', &bytes[from..])
                .map(|at| from + at + 1)
                .or(unended)
        };
        if self.is_fix {
            fix::log::record_end(bytes, is_last, line_end)
        } else {
            line_end(0)
        }
    }

    /// Returns the number of lines.
    fn emit(&mut self, mut bytes: &[u8], lines_before: u64, out: &mut Output) -> Result<u64> {
        let is_rewritten = self.is_fix && !bytes.is_empty() && self.is_rewritten()?;
        let mut lines = 0;
        while let Some(length) = self.record_length(bytes, true) {
            let record = bytes[..length]
                .strip_suffix(b"\n")
                .unwrap_or(&bytes[..length]);
            let values = [
                Value::Bytes(record.strip_suffix(b"\r").unwrap_or(record)),
                i64::from(is_rewritten).into(),
            ];
            out.emit_at(
                lines_before + lines + 1,
                if self.is_fix { &values } else { &values[..1] },
            )?;
            lines += 1 + if self.is_fix { line_breaks(record) } else { 0 };
            bytes = &bytes[length..];
        }
        Ok(lines)
    }

    fn is_rewritten(&mut self) -> Result<bool> {
        if let Some(known) = self.is_rewritten {
            return Ok(known);
        }
        let mut sample = Vec::new();
        File::open(&self.path)?
            .take(fix::log::SAMPLE_BYTES)
            .read_to_end(&mut sample)?;
        let is_rewritten = fix::log::is_rewritten(&sample);
        if is_rewritten {
            let path = self.path.display();
            tracing::warn!(
                "{path}: no message has its right length and checksum, so it is read as an edited log, without them"
            );
        }
        Ok(*self.is_rewritten.insert(is_rewritten))
    }
}

fn tail(file: &File, end: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = vec![0; end.min(TAIL_BYTES) as usize];
    file.read_exact_at(&mut bytes, end.saturating_sub(TAIL_BYTES))
        .map(|()| bytes)
}

fn line_breaks(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

impl Emitter for LineEmitter {
    type Meta = LineRange;

    fn emit_partition_batch_new(
        &mut self,
        _: Attempt,
        _: usize,
        last: Option<&LineRange>,
        out: &mut Output,
    ) -> Result<LineRange> {
        self.read_after(last.unwrap_or(&LineRange::default()), out)
            .map_err(|error| error.context(self.path.display()))
    }

    fn emit_partition_batch(
        &mut self,
        _: Attempt,
        _: usize,
        range: &LineRange,
        out: &mut Output,
    ) -> Result<()> {
        self.read_again(range, out)
            .map_err(|error| error.context(self.path.display()))
    }
}

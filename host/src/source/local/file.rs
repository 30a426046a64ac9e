//! Reads one file from where the ledger left it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;

use super::entry::{Entry, hashes, stamp, update_samples};
use super::ledger::Unread;
use crate::frame::{Chunk, Coding, Framer, Input, Rules, decoded};
use crate::source::lanes::Piece;

#[derive(Clone, Copy)]
pub struct Manner {
    pub is_watching: bool,
    pub keeps_ledger: bool,
}

pub struct OpenFile {
    unread: Unread,
    manner: Manner,
    file: File,
    coding: Coding,
    /// `None` if the file ends before its first record.
    framer: Option<Framer>,
    reported_bytes: u64,
}

impl OpenFile {
    /// `None` if it is for a later listing.
    pub fn open(unread: Unread, rules: &Rules, manner: Manner) -> io::Result<Option<Self>> {
        let Unread { path, metadata, entry } = &unread;
        let file = match File::open(path) {
            Ok(file) if file.metadata()?.ino() == metadata.ino() => file,
            // It has been rotated since it was listed.
            _ if manner.is_watching && !path.metadata().is_ok_and(|now| now.ino() == metadata.ino()) => {
                return Ok(None);
            }
            Ok(_) => return Err(io::Error::other("it was replaced while the job ran; run the job again")),
            Err(error) => return Err(error),
        };
        // What is written from now on is for the next listing. A pipe has no size.
        let size = if metadata.is_file() { metadata.len() } else { u64::MAX };
        let (reader, coding) = decoded(file.try_clone()?.take(size), rules.encoding)?;
        if coding == Coding::Compressed
            && manner.is_watching
            && metadata.modified()?.elapsed().is_ok_and(|age| age < super::SETTLING_TIME)
        {
            return Ok(None);
        }
        let mut framer = Framer::open(Input { reader, is_live: false, may_grow: manner.is_watching }, rules)?;
        if let Some(framer) = framer.as_mut().filter(|_| entry.place.offset > 0) {
            let seek = || {
                let mut file = file.try_clone()?;
                file.seek(SeekFrom::Start(entry.place.offset))?;
                io::Result::Ok(Box::new(file.take(size.saturating_sub(entry.place.offset))) as Box<dyn Read + Send>)
            };
            framer.resume(entry.place, (coding == Coding::Plain).then_some(seek))?;
        }
        Ok(Some(Self { unread, manner, file, coding, framer, reported_bytes: 0 }))
    }

    /// Fills an empty chunk. The last piece has none.
    pub fn next(&mut self, mut chunk: Chunk) -> io::Result<Piece<Entry>> {
        let has_chunk = self.framer.as_mut().map_or(Ok(false), |framer| framer.next(&mut chunk))?;
        let chunk = has_chunk.then_some(chunk);
        // A line that waits for its end is not finished with: a one-off run would take it.
        let is_finished = !has_chunk && self.framer.as_ref().map_or(!self.manner.is_watching, Framer::has_used_all);
        let has_mark = self.manner.keeps_ledger && self.unread.metadata.is_file();
        let position = if is_finished { self.unread.metadata.len() } else { self.file.stream_position().unwrap_or(0) };
        Ok(Piece {
            mark: has_mark.then(|| self.mark(chunk.as_ref(), is_finished)).transpose()?,
            chunk,
            origin: self.unread.path.clone(),
            header: self.framer.as_ref().and_then(Framer::header),
            bytes: position.saturating_sub(std::mem::replace(&mut self.reported_bytes, position)),
        })
    }

    fn mark(&mut self, chunk: Option<&Chunk>, is_finished: bool) -> io::Result<Entry> {
        let Unread { metadata, entry, .. } = &mut self.unread;
        if let Some(lines) = chunk.filter(|chunk| chunk.ends.is_empty()) {
            update_samples(&mut entry.samples, &lines.data);
        }
        entry.place = self.framer.as_ref().map_or(entry.place, |framer| framer.place);
        entry.size = if self.coding == Coding::Plain { entry.place.offset } else { metadata.len() };
        entry.hashes = hashes(&self.file, entry.size)?;
        entry.inode = metadata.ino();
        entry.finished = is_finished.then(|| stamp(metadata));
        Ok(entry.clone())
    }
}

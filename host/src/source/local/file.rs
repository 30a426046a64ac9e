//! Reads one file from where the ledger left it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;

use super::entry::{Entry, hashes, stamp, update_samples};
use super::ledger::Unread;
use crate::frame::{Chunk, Coding, Framer, Input, Rules, decoded};
use crate::source::lanes::{Lane, Piece};

#[derive(Clone, Copy)]
pub struct Manner {
    pub is_watching: bool,
    pub keeps_ledger: bool,
}

pub fn read(
    Unread { path, metadata, entry }: Unread,
    rules: &Rules,
    manner: Manner,
    lane: &Lane<Entry>,
) -> io::Result<()> {
    let file = match File::open(&path) {
        Ok(file) if file.metadata()?.ino() == metadata.ino() => file,
        // It has been rotated since it was listed, and the next listing will find it.
        _ if manner.is_watching && !path.metadata().is_ok_and(|now| now.ino() == metadata.ino()) => return Ok(()),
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
        return Ok(());
    }
    let (mut reported, mut samples) = (0, entry.samples.clone());
    let mut report = |framer: Option<&Framer>, chunk: Option<Chunk>, is_finished: bool| {
        let place = framer.map_or(entry.place, |framer| framer.place);
        let covered = if coding == Coding::Plain { place.offset } else { metadata.len() };
        let mark = (manner.keeps_ledger && metadata.is_file()).then(|| {
            if let Some(lines) = chunk.as_ref().filter(|chunk| chunk.ends.is_empty()) {
                update_samples(&mut samples, &lines.data);
            }
            let finished = is_finished.then(|| stamp(&metadata));
            io::Result::Ok(Entry {
                inode: metadata.ino(),
                size: covered,
                hashes: hashes(&file, covered)?,
                samples: samples.clone(),
                place,
                finished,
                ..entry.clone()
            })
        });
        let position = if is_finished { metadata.len() } else { (&file).stream_position().unwrap_or(0) };
        let bytes = position.saturating_sub(std::mem::replace(&mut reported, position));
        lane.send(Piece {
            chunk,
            origin: path.clone(),
            header: framer.and_then(Framer::header),
            mark: mark.transpose()?,
            bytes,
        })
    };
    let Some(mut framer) = Framer::open(Input { reader, is_live: false, may_grow: manner.is_watching }, rules)? else {
        return report(None, None, !manner.is_watching);
    };
    if entry.place.offset > 0 {
        let seek = || {
            let mut file = file.try_clone()?;
            file.seek(SeekFrom::Start(entry.place.offset))?;
            io::Result::Ok(Box::new(file.take(size.saturating_sub(entry.place.offset))) as Box<dyn Read + Send>)
        };
        framer.resume(entry.place, (coding == Coding::Plain).then_some(seek))?;
    }
    loop {
        let mut chunk = lane.spare_chunk();
        if !framer.next(&mut chunk)? {
            // A line that waits for its end is not finished with: a one-off run would take it.
            return report(Some(&framer), None, framer.has_used_all());
        }
        report(Some(&framer), Some(chunk), false)?;
    }
}

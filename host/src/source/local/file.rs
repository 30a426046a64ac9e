//! Reads one file, from where it or any copy of it was left.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::Local;
use super::entry::{Entry, Progress};
use super::recognise::Match;
use super::stamp::Stamp;
use super::state::{End, Mark, SourceState};
use super::successor::edit_reason;
use super::survey::UnreadFile;
use super::text::{Depth, ListedFile, is_stale, stale};
use crate::source::lanes::Piece;
use hydrant_base::sync::locked;
use hydrant_formats::frame::{Chunk, Ending, Framer};

pub struct FileReader {
    local: Arc<Local>,
    file: ListedFile,
    entry: Entry,
    ending: Ending,
    /// `None` until it is known where to start.
    framer: Option<Framer>,
    /// Its first record, for which other files wait until it is done.
    reserved: Option<u32>,
    /// How far its own bytes have been read, and how far the progress bar knows of that.
    position: Arc<AtomicU64>,
    reported_bytes: u64,
}

enum Step {
    Chunk(Chunk),
    End(End),
}

impl FileReader {
    pub fn new(
        UnreadFile {
            file,
            entry,
            ending,
        }: UnreadFile,
        local: Arc<Local>,
    ) -> Self {
        let entry = Entry {
            by_replace: local.is_replace,
            ..entry
        };
        Self {
            local,
            file,
            entry,
            ending,
            framer: None,
            reserved: None,
            position: Arc::default(),
            reported_bytes: 0,
        }
    }

    /// Fills an empty chunk. The last piece has none. `wait` is called while a file that starts alike is being read.
    pub fn next(
        &mut self,
        chunk: Chunk,
        state: &Mutex<SourceState>,
        wait: &dyn Fn() -> io::Result<()>,
    ) -> io::Result<Piece<Mark>> {
        let step = match self.framer {
            Some(_) => self.frame(chunk),
            None => self.start(chunk, state, wait),
        };
        let (chunk, end) = match step {
            Ok(Step::Chunk(chunk)) => (Some(chunk), None),
            Ok(Step::End(end)) => (None, Some(end)),
            Err(error) if is_stale(&error) => (None, Some(End::Stale)),
            Err(error) if self.local.is_watching => {
                self.entry.set_aside = Some(error.to_string());
                // The system's own errors may pass, so those files are tried again.
                (
                    None,
                    Some(if error.raw_os_error().is_some() {
                        End::Deferred
                    } else {
                        End::Exhausted(self.ending)
                    }),
                )
            }
            Err(error) => return Err(error),
        };
        let position = if end.is_some() {
            self.file.stamp.size
        } else {
            self.position.load(Ordering::Relaxed)
        };
        Ok(Piece {
            chunk,
            mark: Some(Mark {
                entry: self.entry.clone(),
                end,
                reserved: self.reserved,
            }),
            bytes: position.saturating_sub(std::mem::replace(&mut self.reported_bytes, position)),
            ..Piece::empty(self.file.path.clone())
        })
    }

    fn start(
        &mut self,
        mut chunk: Chunk,
        state: &Mutex<SourceState>,
        wait: &dyn Fn() -> io::Result<()>,
    ) -> io::Result<Step> {
        let (local, own) = (self.local.clone(), self.entry.read.clone());
        let handle = self.file.handle.insert(self.file.open()?);
        // The size at which it was listed is no longer its end, and may lie within a line.
        let now = Stamp::of(&handle.metadata()?);
        if now.size != self.file.stamp.size {
            self.ending = self.ending.min(Ending::Resting);
            // It may have been truncated and filled again, and the age of a text helps to know its copy.
            self.entry.stamp.modified = now.modified;
        }
        let text = self.file.text(&local.rules)?;
        self.position = text.position.clone();
        // A file that is being packed would be unpacked anew at each listing, only to end too soon.
        if local.is_watching && !self.file.stamp.is_resting() && text.is_compressed()? {
            return Ok(Step::End(End::Deferred));
        }
        // A new file's first chunk is needed to recognise it, and is seldom read in vain.
        let (mut opening, mut ahead) = (own.clone(), None);
        if own.first.is_none() {
            let Some(mut framer) = text.framer(&own, self.ending)? else {
                return Ok(self.finish(self.file.stamp.size == 0));
            };
            while opening.first.is_none() {
                chunk.clear();
                if !framer.next(&mut chunk)? {
                    return Ok(self.finish(framer.has_used_all()));
                }
                opening.advance(&framer, &chunk, &local.rules);
            }
            ahead = Some(framer);
        }
        let first = opening.first.unwrap_or_default();
        while !locked(state).in_progress.insert(first) {
            wait()?;
        }
        self.reserved = Some(first);
        match (self.recognise(&opening, &mut locked(state))?, ahead) {
            (Some(end), _) => Ok(end),
            (None, Some(framer)) if self.entry.read == own => {
                (self.framer, self.entry.read, self.entry.set_aside) =
                    (Some(framer), opening, None);
                Ok(Step::Chunk(chunk))
            }
            (None, _) => {
                self.framer = text.framer(&self.entry.read, self.ending)?;
                chunk.clear();
                self.frame(chunk)
            }
        }
    }

    /// Moves the entry past what has been read under other names. Returns the end, if nothing is to be read now.
    fn recognise(
        &mut self,
        opening: &Progress,
        state: &mut SourceState,
    ) -> io::Result<Option<Step>> {
        let (file, own, first) = (
            &self.file,
            &self.entry.read,
            opening.first.unwrap_or_default(),
        );
        let has_relatives = state.ledger.longer(first, &[], 0).next().is_some();
        // It may be the copy of a log that is about to be truncated, which only the next listing can tell.
        if opening.is_timeless
            && own.first.is_none()
            && self.local.is_watching
            && has_relatives
            && file.stamp.is_newborn()
        {
            return Ok(Some(Step::End(End::Deferred)));
        }
        // Nothing else could be admitted, however many entries have this text.
        if opening.is_timeless && state.ledger.edits == 0 {
            return Ok(None);
        }
        let admits = |key: &Path, entry: &Entry| match entry.is_edit {
            true => {
                entry.name(key) != file.path
                    && (!opening.is_timeless || entry.stamp.id() == file.stamp.id())
            }
            false => !opening.is_timeless,
        };
        let found = state
            .recogniser(&self.local.rules)
            .recognise(file, first, own, &admits)?;
        // Otherwise the answer may be about another text than the chunk that has been read.
        if has_relatives
            && own.first.is_none()
            && !file
                .text(&self.local.rules)?
                .starts_with(&opening.text, Depth::Tail)?
        {
            return Err(stale());
        }
        let Some(Match {
            key,
            read,
            is_within,
        }) = found
        else {
            return Ok(None);
        };
        // More may come, and part from the other text.
        if is_within && self.ending == Ending::Growing {
            return Ok(Some(Step::End(End::Deferred)));
        }
        let Some(original) = state.ledger.get(&key).cloned() else {
            return Ok(None);
        };
        if own.first.is_none() && original.name(&key) != file.path {
            state.report_copy(
                &file.path,
                original.name(&key),
                is_within || read.text.length >= file.stamp.size,
            );
        }
        self.entry.read = read;
        if original.is_edit {
            if !self.local.is_watching {
                return Err(io::Error::other(edit_reason(&file.path)));
            }
            // The copy stands for the edit from now on, so that a reset of its path is enough to have it read.
            if original.absence.is_some() {
                state.ledger.remove(&key);
            }
            (self.entry.is_edit, self.entry.set_aside) = (true, Some(edit_reason(&file.path)));
            return Ok(Some(Step::End(End::Exhausted(self.ending))));
        }
        Ok(is_within.then(|| self.finish(true)))
    }

    fn frame(&mut self, mut chunk: Chunk) -> io::Result<Step> {
        let Some(framer) = &mut self.framer else {
            return Ok(self.finish(false));
        };
        if !framer.next(&mut chunk)? {
            let has_used_all = framer.has_used_all();
            return Ok(self.finish(has_used_all));
        }
        self.entry.read.advance(framer, &chunk, &self.local.rules);
        self.entry.set_aside = None;
        Ok(Step::Chunk(chunk))
    }

    /// A line that waits for its end is not finished with: a later ending may take it.
    fn finish(&mut self, has_used_all: bool) -> Step {
        (self.entry.is_finished, self.entry.set_aside) =
            (has_used_all || self.ending == Ending::Final, None);
        Step::End(End::Exhausted(self.ending))
    }
}

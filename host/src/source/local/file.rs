//! Reads one file, from where it or any copy of it was left.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hydrant_base::sync::locked;
use hydrant_formats::Chunk;
use hydrant_formats::frame::{Ending, Framer};

use super::Settings;
use super::entry::{Entry, Progress};
use super::listing::UnreadFile;
use super::recognise::Match;
use super::stamp::Stamp;
use super::state::{FileEnd, LedgerUpdate, LocalState};
use super::successor::edit_reason;
use super::text::{CompareDepth, ListedFile, is_stale, stale};
use crate::source::input_queue::{ChunkReader, ReadOutcome, StopFlag};

pub struct FileReader {
    settings: Arc<Settings>,
    state: Arc<Mutex<LocalState>>,
    file: ListedFile,
    entry: Entry,
    ending: Ending,
    /// `None` until it is known where to start.
    framer: Option<Framer>,
    /// Its first record, for which other files wait until it is done.
    locked_first_record: Option<u32>,
    /// How far its own bytes have been read, and how far the progress bar knows of that.
    position: Arc<AtomicU64>,
    reported_bytes: u64,
}

enum Step {
    /// The chunk has been filled.
    Chunk,
    End(FileEnd),
}

impl ChunkReader for FileReader {
    fn name(&self) -> &Path {
        &self.file.path
    }

    fn read(&mut self, chunk: &mut Chunk, stop: &StopFlag) -> io::Result<ReadOutcome> {
        // The next run goes on from the last chunk.
        if stop.is_set() {
            return Ok(ReadOutcome::END);
        }
        let step = if self.framer.is_some() {
            self.frame(chunk)
        } else {
            self.start(chunk, stop)
        };
        let end = match step {
            Ok(Step::Chunk) => None,
            Ok(Step::End(end)) => Some(end),
            Err(error) => Some(self.end_after(error)?),
        };
        // Not the listing's date, since the chunk may hold lines that were written after that.
        let now = self.file.handle.as_ref().and_then(|it| it.metadata().ok());
        chunk.modified = now.map(|it| Stamp::of(&it).modified_millis());
        let position = if end.is_some() {
            self.file.stamp.size
        } else {
            self.position.load(Ordering::Relaxed)
        };
        let update = LedgerUpdate {
            path: self.file.path.clone(),
            bytes: position.saturating_sub(std::mem::replace(&mut self.reported_bytes, position)),
            entry: self.entry.clone(),
            end,
            locked_first_record: self.locked_first_record,
        };
        let state = self.state.clone();
        Ok(ReadOutcome {
            is_end: end.is_some(),
            on_delivery: Some(Box::new(move || locked(&state).apply(update))),
        })
    }
}

impl FileReader {
    pub fn new(unread: UnreadFile, settings: Arc<Settings>, state: Arc<Mutex<LocalState>>) -> Self {
        let UnreadFile {
            file,
            entry,
            ending,
        } = unread;
        let entry = Entry {
            by_replace: settings.is_replace,
            ..entry
        };
        Self {
            settings,
            state,
            file,
            entry,
            ending,
            framer: None,
            locked_first_record: None,
            position: Arc::default(),
            reported_bytes: 0,
        }
    }

    /// Under `watch` a file that cannot be read is set aside. Otherwise it fails the job.
    fn end_after(&mut self, error: io::Error) -> io::Result<FileEnd> {
        if is_stale(&error) {
            return Ok(FileEnd::Stale);
        }
        if !self.settings.is_watching {
            return Err(error);
        }
        self.entry.set_aside = Some(error.to_string());
        // The system's own errors may pass, so those files are tried again.
        if error.raw_os_error().is_some() {
            Ok(FileEnd::Deferred)
        } else {
            Ok(FileEnd::Exhausted(self.ending))
        }
    }

    /// Finds where to go on, and reads the first chunk from there.
    fn start(&mut self, chunk: &mut Chunk, stop: &StopFlag) -> io::Result<Step> {
        let (settings, state) = (self.settings.clone(), self.state.clone());
        let own = self.entry.read.clone();
        let handle = self.file.handle.insert(self.file.open()?);
        // The size at which it was listed is no longer its end, and may lie within a line.
        let now = Stamp::of(&handle.metadata()?);
        if now.size != self.file.stamp.size {
            self.ending = self.ending.min(Ending::Resting);
            // It may have been truncated and filled again, and the age of a text helps to know its copy.
            self.entry.stamp.modified = now.modified;
        }
        let text = self.file.text(&settings.input_plan)?;
        self.position = text.position.clone();
        // A file that is being packed would be unpacked anew at each listing, only to end too soon.
        if settings.is_watching && !self.file.stamp.is_resting() && text.is_compressed()? {
            return Ok(Step::End(FileEnd::Deferred));
        }
        // A new file's first chunk is needed to recognise it, and is seldom read in vain.
        let (mut head, mut ahead) = (own.clone(), None);
        if own.first.is_none() {
            let Some(mut framer) = text.framer(&own, self.ending)? else {
                return Ok(self.finish(self.file.stamp.size == 0));
            };
            while head.first.is_none() {
                chunk.clear();
                if !framer.next(chunk)? {
                    return Ok(self.finish(framer.has_used_all()));
                }
                head.advance(&framer, chunk, &settings.input_plan);
            }
            ahead = Some(framer);
        }
        let first = head.first.unwrap_or_default();
        // Another thread is reading a file that starts alike, of which this one may be a copy.
        while !locked(&state).first_records_in_use.insert(first) {
            std::thread::sleep(Duration::from_millis(1));
            if stop.is_set() {
                return Err(stale());
            }
        }
        self.locked_first_record = Some(first);
        match (self.recognise(&head, &mut locked(&state))?, ahead) {
            (Some(end), _) => Ok(end),
            (None, Some(framer)) if self.entry.read == own => {
                self.framer = Some(framer);
                self.entry.read = head;
                self.entry.set_aside = None;
                Ok(Step::Chunk)
            }
            (None, _) => {
                self.framer = text.framer(&self.entry.read, self.ending)?;
                chunk.clear();
                self.frame(chunk)
            }
        }
    }

    /// Moves the entry past what has been read under other names. Returns the end, if nothing is to be read now.
    fn recognise(&mut self, head: &Progress, state: &mut LocalState) -> io::Result<Option<Step>> {
        let (file, own) = (&self.file, &self.entry.read);
        let first = head.first.unwrap_or_default();
        let has_relatives = state.ledger.longer_texts(first, &[], 0).next().is_some();
        // It may be the copy of a log that is about to be truncated, which only the next listing can tell.
        if head.is_timeless
            && own.first.is_none()
            && self.settings.is_watching
            && has_relatives
            && file.stamp.is_just_created()
        {
            return Ok(Some(Step::End(FileEnd::Deferred)));
        }
        // Nothing else could be admitted, however many entries have this text.
        if head.is_timeless && state.ledger.edits == 0 {
            return Ok(None);
        }
        let is_candidate = |key: &Path, entry: &Entry| {
            if !entry.is_edit {
                return !head.is_timeless;
            }
            entry.name(key) != file.path
                && (!head.is_timeless || entry.stamp.id() == file.stamp.id())
        };
        let found = state.recogniser(&self.settings.input_plan).recognise(
            file,
            first,
            own,
            &is_candidate,
        )?;
        // Otherwise the answer may be about another text than the chunk that has been read.
        if has_relatives
            && own.first.is_none()
            && !file
                .text(&self.settings.input_plan)?
                .starts_with(&head.text, CompareDepth::Tail)?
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
            return Ok(Some(Step::End(FileEnd::Deferred)));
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
            if !self.settings.is_watching {
                return Err(io::Error::other(edit_reason(&file.path)));
            }
            // The copy stands for the edit from now on, so that a reset of its path is enough to have it read.
            if original.absence.is_some() {
                state.ledger.remove(&key);
            }
            (self.entry.is_edit, self.entry.set_aside) = (true, Some(edit_reason(&file.path)));
            return Ok(Some(Step::End(FileEnd::Exhausted(self.ending))));
        }
        Ok(is_within.then(|| self.finish(true)))
    }

    fn frame(&mut self, chunk: &mut Chunk) -> io::Result<Step> {
        let Some(framer) = &mut self.framer else {
            return Ok(self.finish(false));
        };
        if !framer.next(chunk)? {
            let has_used_all = framer.has_used_all();
            return Ok(self.finish(has_used_all));
        }
        self.entry
            .read
            .advance(framer, chunk, &self.settings.input_plan);
        self.entry.set_aside = None;
        Ok(Step::Chunk)
    }

    /// A line that waits for its end is not finished with: a later ending may take it.
    fn finish(&mut self, has_used_all: bool) -> Step {
        self.entry.is_finished = has_used_all || self.ending == Ending::Final;
        self.entry.set_aside = None;
        Step::End(FileEnd::Exhausted(self.ending))
    }
}

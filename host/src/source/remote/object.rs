//! Reads one object, from where it or any copy of it was left.
//!
//! A version says only that an object has not changed. If it has, the text itself tells whether it has merely grown.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hydrant_base::sync::locked;
use hydrant_base::text::printable;
use hydrant_formats::Chunk;
use hydrant_formats::frame::{Coding, Framer, Input};
use hydrant_remote::{Download, Failure, Object};
use hydrant_values::time;

use super::Settings;
use super::ledger::{Entry, Ledger};
use super::recognise::{Earlier, Finding, Version};
use crate::source::edit_reason;
use crate::source::input_queue::{ChunkReader, ReadOutcome, StopFlag};

pub struct ObjectReader {
    object: Object,
    /// All objects, by their names.
    listing: Arc<HashMap<String, Object>>,
    settings: Arc<Settings>,
    ledger: Arc<Mutex<Ledger>>,
    entry: Entry,
    /// `None` until it is known where to start.
    framer: Option<Framer>,
    /// Its first record, for which other objects wait until it is done.
    locked_first: Option<u32>,
}

/// The start of an object, of which a chunk has been read.
struct Head {
    framer: Framer,
    first: u32,
    /// Its records have no time, so another object may well have the same ones.
    is_timeless: bool,
    coding: Coding,
}

/// The version of which nothing is left to read. A one-off run looks at what was set aside again, and fails on it.
pub fn finished_version<'e>(entry: &'e Entry, settings: &Settings) -> Option<&'e str> {
    let is_done =
        entry.is_finished && (entry.set_aside.is_none() || settings.watch_period.is_some());
    if is_done {
        entry.version.as_deref()
    } else {
        None
    }
}

impl ChunkReader for ObjectReader {
    fn name(&self) -> &Path {
        Path::new(&self.object.name)
    }

    fn read(&mut self, chunk: &mut Chunk, stop: &StopFlag) -> io::Result<ReadOutcome> {
        let outcome = match self.framer.take() {
            Some(framer) => self.frame(framer, chunk),
            None => self.start(chunk, stop),
        };
        let has_chunk = outcome.or_else(|error| self.set_aside(error).map(|()| false))?;
        chunk.modified = self.object.listed.as_ref().map(|it| it.modified);
        let (ledger, name, entry) = (
            self.ledger.clone(),
            self.object.name.clone(),
            self.entry.clone(),
        );
        let (first, size) = (
            self.locked_first,
            self.object.listed.as_ref().map_or(0, |it| it.size),
        );
        let record = move || {
            let mut ledger = locked(&ledger);
            ledger.insert(&name, entry);
            if !has_chunk {
                ledger.read_bytes += size;
                if let Some(first) = first {
                    ledger.firsts_in_use.remove(&first);
                }
            }
        };
        Ok(ReadOutcome {
            is_end: !has_chunk,
            on_delivery: Some(Box::new(record)),
        })
    }
}

impl ObjectReader {
    pub fn new(
        object: Object,
        listing: Arc<HashMap<String, Object>>,
        settings: Arc<Settings>,
        ledger: Arc<Mutex<Ledger>>,
    ) -> Self {
        let entry = locked(&ledger)
            .get(&object.name)
            .cloned()
            .unwrap_or_default();
        Self {
            object,
            listing,
            settings,
            ledger,
            entry,
            framer: None,
            locked_first: None,
        }
    }

    /// Under `watch` the others go on. Otherwise it fails the job.
    fn set_aside(&mut self, error: io::Error) -> io::Result<()> {
        if self.settings.watch_period.is_none() || error.kind() == io::ErrorKind::Interrupted {
            return Err(error);
        }
        let failure = error
            .get_ref()
            .and_then(|cause| cause.downcast_ref::<Failure>());
        // What the server has caused is tried again at the next listing, and what the content has, once that changes.
        self.entry.is_finished = failure.is_none();
        let is_normal = failure == Some(&Failure::Changed)
            || (failure == Some(&Failure::Missing) && self.object.listed.is_some());
        if !is_normal && self.entry.set_aside.replace(error.to_string()).is_none() {
            tracing::warn!("{} is set aside: {error}", printable(&self.object.name));
        }
        Ok(())
    }

    /// Finds where to go on, and reads the first chunk from there. False if there is none.
    fn start(&mut self, chunk: &mut Chunk, stop: &StopFlag) -> io::Result<bool> {
        let known = finished_version(&self.entry, &self.settings);
        let Some(download) = self.object.open(known).map_err(io::Error::other)? else {
            return Ok(false);
        };
        let is_same_version = download.version.is_some()
            && download.version == self.entry.version
            && self.entry.set_aside.is_none();
        (self.entry.version, self.entry.is_finished) = (download.version.clone(), false);
        let Some(mut head) = self.read_head(download, chunk)? else {
            return Ok(self.finish());
        };
        let finding = self.recognise(&head, is_same_version, stop)?;
        let tell = |other: &str| {
            let [own, other] = [&self.object.name, other].map(printable);
            tracing::info!("{own} starts with what was read of {other}, so that is passed over");
        };
        match finding {
            Finding::Edited => return Err(io::Error::other(printable(&edit_reason(self.name())))),
            Finding::New => {
                self.entry.first = Some(head.first);
                return Ok(self.advance(head.framer));
            }
            Finding::Within(other) => {
                tell(&other);
                while head.framer.next(&mut Chunk::default())? {}
            }
            Finding::Continues(earlier, rest, hasher) => {
                if earlier.entry.text != self.entry.text {
                    tell(&earlier.name);
                }
                head.framer.resume(earlier.entry.position, rest, hasher)?;
            }
        }
        self.entry.first = Some(head.first);
        if head.framer.position() != self.entry.position {
            self.note_position(&head.framer);
        }
        chunk.clear();
        self.frame(head.framer, chunk)
    }

    fn recognise(
        &mut self,
        head: &Head,
        is_same_version: bool,
        stop: &StopFlag,
    ) -> io::Result<Finding> {
        if self.entry.first.is_some_and(|first| first != head.first) {
            return Ok(Finding::Edited);
        }
        let mut texts = self.earlier_texts(head, stop)?;
        let version = Version {
            object: &self.object,
            version: &self.entry.version,
            plan: &self.settings.input_plan,
        };
        if is_same_version
            && head.coding == Coding::Plain
            && matches!(&texts[..], [only] if only.name == self.object.name)
            && let Some((rest, hasher)) = version.skip(&self.entry)?
        {
            return Ok(Finding::Continues(texts.remove(0).into(), rest, hasher));
        }
        if texts.is_empty() {
            Ok(Finding::New)
        } else {
            version.compare(texts)
        }
    }

    /// Fills the chunk that has the first record. `None` if there is no record.
    fn read_head(&self, download: Download, chunk: &mut Chunk) -> io::Result<Option<Head>> {
        let plan = &self.settings.input_plan;
        let input = Input::decoded(download, plan)?;
        let coding = input.coding;
        let Some(mut framer) = Framer::open(input, plan)? else {
            return Ok(None);
        };
        while framer.next(chunk)? {
            if let Some(first) = framer.first_record_crc(chunk) {
                let is_timeless = !plan.finds_times(framer.header().as_deref(), &chunk.data);
                return Ok(Some(Head {
                    framer,
                    first,
                    is_timeless,
                    coding,
                }));
            }
            chunk.clear();
        }
        Ok(None)
    }

    /// The texts that this one may start with: its own as it was, and those that it may be a copy of.
    fn earlier_texts(&mut self, head: &Head, stop: &StopFlag) -> io::Result<Vec<Earlier>> {
        let earlier = |(name, entry): (&String, &Entry)| Earlier {
            name: name.clone(),
            entry: entry.clone(),
            object: self.listing.get(name).cloned(),
        };
        if head.is_timeless {
            return Ok(Vec::from_iter(
                self.entry
                    .first
                    .map(|_| earlier((&self.object.name, &self.entry))),
            ));
        }
        while !locked(&self.ledger).firsts_in_use.insert(head.first) {
            if stop.is_set() {
                return Err(io::ErrorKind::Interrupted.into());
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        self.locked_first = Some(head.first);
        Ok(locked(&self.ledger)
            .starting_with(head.first)
            .map(earlier)
            .collect())
    }

    fn frame(&mut self, mut framer: Framer, chunk: &mut Chunk) -> io::Result<bool> {
        Ok(if framer.next(chunk)? {
            self.advance(framer)
        } else {
            self.finish()
        })
    }

    /// Past the chunk that the framer has just given. It returns that there is one.
    fn advance(&mut self, framer: Framer) -> bool {
        self.note_position(&framer);
        self.framer = Some(framer);
        true
    }

    fn note_position(&mut self, framer: &Framer) {
        let entry = &mut self.entry;
        (entry.position, entry.text) = (framer.position(), framer.hasher().fingerprint());
        (entry.seen, entry.by_replace, entry.set_aside) =
            (time::now(), self.settings.is_replace, None);
    }

    /// It returns that there is no chunk.
    fn finish(&mut self) -> bool {
        (self.entry.is_finished, self.entry.set_aside) = (true, None);
        false
    }
}

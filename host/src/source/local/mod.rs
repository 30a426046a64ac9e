//! The source `local`: files on this machine, read one after another.

mod selection;

use std::fs::File;
use std::io::Seek;
use std::path::PathBuf;
use std::time::Duration;

use hydrant_abi::message::{Advance, Connect};
use hydrant_abi::{Batch, flag, framing};
use selection::Selection;

use super::{Connector, Source, Traits};
use crate::error::{FailedAt, Result};
use crate::frame::{LineChunks, decoded};
use crate::plugin::{Services, State};
use crate::spec::{Node, WriteMode};

struct Local {
    selection: Selection,
    traits: Traits,
}

struct Reading {
    /// With their sizes, last first.
    unopened: Vec<(PathBuf, u64)>,
    open: Option<OpenFile>,
    finished_bytes: u64,
    total_bytes: u64,
}

struct OpenFile {
    name: String,
    size: u64,
    /// Shares its offset with the handle that is being read.
    handle: File,
    chunks: LineChunks,
}

pub fn prepare(config: &Node<'_>, mode: WriteMode) -> Option<Box<dyn Connector>> {
    let selection = Selection::read(&config.object()?)?;
    if mode == WriteMode::Append {
        return config.refuse("appending from local files; use an index_parallel task without appendToExisting");
    }
    Some(Box::new(Local {
        selection,
        traits: Traits { type_name: "local".into(), is_finite: true, ..Traits::default() },
    }))
}

impl Connector for Local {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn connect(&self, _: Connect, _: Services) -> Result<Box<dyn Source>> {
        let mut unopened = self.selection.files()?;
        unopened.reverse();
        let total_bytes = unopened.iter().map(|(_, size)| size).sum();
        Ok(Box::new(Reading { unopened, open: None, finished_bytes: 0, total_bytes }))
    }
}

impl OpenFile {
    fn open((path, size): (PathBuf, u64)) -> Result<Self> {
        let name = path.display().to_string();
        let handle = File::open(&path).failed_at(&name)?;
        let chunks = LineChunks::new(handle.try_clone().and_then(decoded).failed_at(&name)?);
        Ok(Self { name, size, handle, chunks })
    }
}

impl Source for Reading {
    fn fill(&mut self, batch: &mut Batch, _: Duration) -> Result<State> {
        batch.flags = flag::BOUNDARY;
        if self.open.is_none() {
            self.open = self.unopened.pop().map(OpenFile::open).transpose()?;
        }
        let Some(file) = &mut self.open else { return Ok(State::Ended) };
        let mut chunk = std::mem::take(&mut batch.data).into_vec();
        let first_line = file.chunks.next(&mut chunk).failed_at(format!("cannot read {}", file.name))?;
        batch.data = chunk.into();
        if let Some(first_line) = first_line {
            batch.framing = framing::LINES;
            batch.origin.push_str(&file.name);
            batch.positions.push(first_line);
        } else {
            self.finished_bytes += file.size;
            self.open = None;
        }
        Ok(State::Ready)
    }

    fn commit(&mut self, _: u64) -> Result<Advance> {
        Ok(Advance::default())
    }

    fn deactivate(&mut self) -> Result<()> {
        self.unopened.clear();
        self.open = None;
        Ok(())
    }

    fn extent(&self) -> Option<(u64, u64)> {
        let offset = self.open.as_ref().and_then(|file| (&file.handle).stream_position().ok());
        Some((self.finished_bytes + offset.unwrap_or(0), self.total_bytes))
    }
}

//! The safe side of one connection. Every error names the type, and every batch is validated.

use std::time::Duration;

use hydrant_abi::message::{Advance, Connect};
use hydrant_abi::{Failure, FirehoseBox, Outcome, remedy, state};
use hydrant_base::error::{Error, FailedAt, Kind, Result};
use hydrant_base::secrets::mask;
use hydrant_base::text::printable;
use hydrant_formats::Chunk;

use super::stored_urls::StoredUrls;
use super::{Library, Services, batch};

/// What a source says of itself after a fill, whether or not the chunk holds records.
#[derive(serde::Serialize, serde::Deserialize, Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Ready,
    Idle,
    Ended,
}

/// A connected plugin.
pub struct Firehose {
    inner: FirehoseBox,
    type_name: String,
    urls: StoredUrls,
}

impl Firehose {
    pub fn connect(library: &Library, request: &Connect, services: Services) -> Result<Self> {
        let mut request = request.clone();
        let urls = StoredUrls::restoring(&mut request);
        let payload = serde_json::to_vec(&request).map_err(Error::failed)?;
        let connected = library.interface.connect(&payload, services);
        let type_name = request.type_name;
        Ok(Self {
            inner: into_result(connected, &type_name)?,
            type_name,
            urls,
        })
    }

    /// Fills a cleared chunk.
    pub fn fill(&mut self, chunk: &mut Chunk, timeout: Duration) -> Result<State> {
        let millis = timeout
            .as_micros()
            .div_ceil(1000)
            .try_into()
            .unwrap_or(u32::MAX);
        let mut batch = batch::from_buffers(chunk);
        let reported = into_result(self.inner.fill(&mut batch, millis), &self.type_name)?;
        *chunk = batch::into_chunk(batch).failed_at(format!(
            "{}: the plugin gave a broken batch",
            self.type_name
        ))?;
        match reported {
            state::READY => Ok(State::Ready),
            state::IDLE => Ok(State::Idle),
            state::ENDED => Ok(State::Ended),
            other => Err(Error::failed(format!(
                "{}: the plugin reported the unknown state {other}",
                self.type_name
            ))),
        }
    }

    pub fn commit(&mut self, sequence: u64) -> Result<Advance> {
        let advance = into_result(self.inner.commit(sequence), &self.type_name)?;
        let location = format!("{}: the plugin's position cannot be read", self.type_name);
        Ok(self
            .urls
            .masked(serde_json::from_slice(&advance).failed_at(location)?))
    }

    pub fn committed(&mut self, sequence: u64) -> Result<()> {
        into_result(self.inner.committed(sequence), &self.type_name)
    }

    pub fn deactivate(&mut self) -> Result<()> {
        into_result(self.inner.deactivate(), &self.type_name)
    }

    pub fn close(&mut self) -> Result<()> {
        into_result(self.inner.close(), &self.type_name)
    }
}

fn into_result<T>(outcome: Outcome<T>, type_name: &str) -> Result<T> {
    outcome
        .into_result()
        .map_err(|failure| from_failure(failure).at(type_name))
}

pub(crate) fn from_failure(failure: Failure) -> Error {
    let kind = match failure.remedy {
        remedy::FIX_CONFIG => Kind::Usage,
        remedy::RETRY => Kind::Retry,
        remedy::FENCED => Kind::Fenced,
        _ => Kind::Failed,
    };
    Error::new(kind, printable(&mask(&failure.message)))
}

//! The sources that are one stream of bytes: `inline`, which is in the spec itself, and `stdin`.

use std::io::Cursor;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hydrant_abi::message::{Advance, Connect};
use hydrant_formats::Chunk;

use super::lanes::{Lane, Lanes, Taken};
use super::{Connector, Source, SourceInfo, pipe};
use hydrant_base::error::Result;
use hydrant_base::text::sha256;
use hydrant_config::Node;
use hydrant_formats::frame::{Ending, Input, Rules};
use hydrant_loader::{Services, State};
use hydrant_spec::Job;

struct Stream {
    /// `None` is standard input.
    data: Option<String>,
    rules: Arc<Rules>,
    info: SourceInfo,
    was_connected: AtomicBool,
}

struct Reading {
    lanes: Option<Lanes<()>>,
    /// Inline data is one transaction, after which the checkpoint has its hash. So appending it again adds nothing.
    key: Option<String>,
    advance: Advance,
}

pub fn inline(config: &Node<'_>, job: &Job) -> Option<Box<dyn Connector>> {
    Some(stream(
        "inline",
        Some(config.object()?.require("data")?.text()?.into()),
        job,
    ))
}

/// A pipe cannot be read again, so it has no position.
pub fn stdin(config: &Node<'_>, job: &Job) -> Option<Box<dyn Connector>> {
    config.object().map(|_| stream("stdin", None, job))
}

fn stream(type_name: &str, data: Option<String>, job: &Job) -> Box<dyn Connector> {
    Box::new(Stream {
        data,
        rules: Rules::of(job),
        was_connected: false.into(),
        info: SourceInfo {
            type_name: type_name.into(),
            is_finite: true,
            ..SourceInfo::default()
        },
    })
}

impl Connector for Stream {
    fn info(&self) -> &SourceInfo {
        &self.info
    }

    fn connect(&self, request: Connect, _: Services) -> Result<Box<dyn Source>> {
        let (key, rules) = (self.data.as_ref().map(sha256), self.rules.clone());
        let name = if key.is_some() {
            "the inline data"
        } else {
            "standard input"
        };
        if key.is_none() && self.was_connected.swap(true, Ordering::Relaxed) {
            return Err(pipe::spent(name));
        }
        let read = move |data: Option<String>, lane: &Lane<()>| match data {
            Some(data) => {
                let input = Input {
                    reader: Box::new(Cursor::new(data)),
                    is_live: false,
                    ending: Ending::Final,
                };
                pipe::send_chunks(input, name.as_ref(), &rules, lane, &|| false)
            }
            None => pipe::read(
                std::io::stdin().as_fd().try_clone_to_owned()?.into(),
                name.as_ref(),
                &rules,
                lane,
            ),
        };
        let is_new = key
            .as_ref()
            .is_none_or(|key| !request.checkpoint.contains_key(key));
        let lanes = is_new
            .then(|| Lanes::start(vec![(name.into(), self.data.clone())], 1, read))
            .transpose()?;
        Ok(Box::new(Reading {
            lanes,
            key,
            advance: Advance::default(),
        }))
    }
}

impl Source for Reading {
    fn fill(&mut self, chunk: &mut Chunk, timeout: Duration) -> Result<State> {
        let state = match self
            .lanes
            .as_ref()
            .map_or(Ok(Taken::End), |lanes| lanes.fill(chunk, timeout))?
        {
            Taken::NothingYet => State::Idle,
            Taken::Piece(_) => State::Ready,
            Taken::End => {
                self.advance
                    .changes
                    .extend(self.key.take().map(|key| (key, "read".into())));
                State::Ended
            }
        };
        chunk.is_boundary = self.key.is_none();
        Ok(state)
    }

    fn commit(&mut self, _: u64) -> Result<Advance> {
        Ok(std::mem::take(&mut self.advance))
    }

    /// Inline data is read to its end, which is never far.
    fn deactivate(&mut self) -> Result<()> {
        if let (Some(lanes), None) = (&self.lanes, &self.key) {
            lanes.stop.ask();
        }
        Ok(())
    }
}

//! The source `inline`, whose data is in the spec itself.
//!
//! The data is one transaction, after which the checkpoint has its hash. So appending it again adds nothing.

use std::io::{self, Cursor};
use std::sync::Arc;
use std::time::Duration;

use hydrant_abi::message::{Advance, Connect};
use hydrant_base::error::{FailedAt, Result};
use hydrant_base::text::sha256;
use hydrant_config::Node;
use hydrant_formats::frame::{Coding, Framer, Input};
use hydrant_formats::{Chunk, InputPlan};
use hydrant_spec::Job;

use super::{Connector, Services, Source, SourceInfo, SourceType, State};

const ORIGIN: &str = "the inline data";

pub struct Inline;

struct InlineConnector {
    data: String,
    input_plan: Arc<InputPlan>,
    info: SourceInfo,
}

struct Connection {
    /// `None` once it is in the framer, or if an earlier run has stored it.
    data: Option<String>,
    input_plan: Arc<InputPlan>,
    framer: Option<Framer>,
    /// The data's hash, until it has gone into `advance`.
    key: Option<String>,
    advance: Advance,
}

impl SourceType for Inline {
    fn name(&self) -> &str {
        "inline"
    }

    fn configure(&self, config: &Node<'_>, job: &Job) -> Result<Option<Box<dyn Connector>>> {
        let Some(data) = config
            .object()
            .and_then(|config| config.require("data")?.text())
        else {
            return Ok(None);
        };
        Ok(Some(Box::new(InlineConnector {
            data: data.into(),
            input_plan: job.input_plan(),
            info: SourceInfo {
                type_name: self.name().into(),
                is_finite: true,
                ..SourceInfo::default()
            },
        })))
    }
}

impl Connector for InlineConnector {
    fn info(&self) -> &SourceInfo {
        &self.info
    }

    fn connect(&self, request: Connect, _: Services) -> Result<Box<dyn Source>> {
        let key = sha256(&self.data);
        let is_new = !request.checkpoint.contains_key(&key);
        Ok(Box::new(Connection {
            data: is_new.then(|| self.data.clone()),
            input_plan: self.input_plan.clone(),
            framer: None,
            key: Some(key),
            advance: Advance::default(),
        }))
    }
}

impl Connection {
    /// False at the end.
    fn read(&mut self, chunk: &mut Chunk) -> io::Result<bool> {
        if let Some(data) = self.data.take() {
            let input = Input::new(Box::new(Cursor::new(data)), Coding::Plain);
            self.framer = Framer::open(input, &self.input_plan)?;
        }
        self.framer
            .as_mut()
            .map_or(Ok(false), |framer| framer.next(chunk))
    }
}

impl Source for Connection {
    fn fill(&mut self, chunk: &mut Chunk, _: Duration) -> Result<State> {
        if self
            .read(chunk)
            .failed_at(format!("cannot read {ORIGIN}"))?
        {
            chunk.origin = ORIGIN.into();
            return Ok(State::Ready);
        }
        if let Some(key) = self.key.take() {
            self.advance.changes.insert(key, "read".into());
        }
        chunk.clear();
        chunk.is_boundary = true;
        Ok(State::Ended)
    }

    fn commit(&mut self, _: u64) -> Result<Advance> {
        Ok(std::mem::take(&mut self.advance))
    }

    /// The data is read to its end, which is never far.
    fn deactivate(&mut self) -> Result<()> {
        Ok(())
    }
}

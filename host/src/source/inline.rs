//! The source `inline`: records in the spec itself. Appending the same data again adds nothing.

use std::time::Duration;

use hydrant_abi::message::{Advance, Connect};
use hydrant_abi::{Batch, flag, framing};

use super::{Connector, Source, Traits};
use crate::error::Result;
use crate::plugin::{Services, State};
use crate::spec::Node;
use crate::text::sha256;

struct Inline {
    data: String,
    traits: Traits,
}

struct Reading {
    unread: Option<String>,
    /// The checkpoint has a key for each text that was read: its hash.
    key: String,
    advance: Advance,
}

pub fn prepare(config: &Node<'_>) -> Option<Box<dyn Connector>> {
    let data = config.object()?.require("data")?.text()?.into();
    Some(Box::new(Inline { data, traits: Traits { type_name: "inline".into(), is_finite: true, ..Traits::default() } }))
}

impl Connector for Inline {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn connect(&self, request: Connect, _: Services) -> Result<Box<dyn Source>> {
        let key = sha256(&self.data);
        let unread = (!request.checkpoint.contains_key(&key)).then(|| self.data.clone());
        Ok(Box::new(Reading { unread, key, advance: Advance::default() }))
    }
}

impl Source for Reading {
    fn fill(&mut self, batch: &mut Batch, _: Duration) -> Result<State> {
        batch.flags = flag::BOUNDARY;
        if let Some(data) = self.unread.take().filter(|data| !data.is_empty()) {
            self.advance.changes.insert(self.key.clone(), data.len().into());
            batch.framing = framing::LINES;
            batch.origin.push_str("the inline data");
            batch.positions.push(1);
            batch.data = data.into_bytes().into();
        }
        Ok(State::Ended)
    }

    fn commit(&mut self, _: u64) -> Result<Advance> {
        Ok(std::mem::take(&mut self.advance))
    }

    fn deactivate(&mut self) -> Result<()> {
        self.unread = None;
        Ok(())
    }
}

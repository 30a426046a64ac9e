//! A plugin's type as a source.

use std::sync::Arc;
use std::time::Duration;

use hydrant_abi::message::{Advance, Checked, Connect, TypeCall, call, capability};
use hydrant_abi::{Batch, framing};
use serde_json::Value;

use super::{Connector, Source, Traits};
use crate::error::{Error, FailedAt, Kind, Result};
use crate::frame::{Header, Rules};
use crate::plugin::{Firehose, Library, Provider, Services, State, prepare_config, secrets};
use crate::spec::{Findings, Job, Node, Syntax, substitute};

struct PluginType {
    library: Arc<Library>,
    config: Value,
    rules: Arc<Rules>,
    traits: Traits,
}

/// `None` if the config is wrong, which the findings then say.
pub fn prepare(
    provider: &Provider,
    node: &Node<'_>,
    job: &Job,
    findings: &Findings,
) -> Result<Option<Box<dyn Connector>>> {
    let Some(config) = substitute(node) else { return Ok(None) };
    let config =
        prepare_config(&Node::new(&config, &node.path, findings), &provider.info.schema, &mut secrets::remember);
    let library = Library::load(&provider.image).map_err(|error| error.at(provider.image.path.display()))?;
    let request = TypeCall { type_name: provider.info.name.clone(), config, argument: Value::Null };
    let checked: Checked = match library.call(call::CHECK, &request) {
        Ok(Some(reply)) => serde_json::from_slice(&reply).failed_at(&request.type_name)?,
        Ok(None) => Checked::default(),
        Err(error) if error.kind == Kind::Usage => return Ok(node.error(error)),
        Err(error) => return Err(error.at(&request.type_name)),
    };
    let traits = Traits {
        type_name: request.type_name,
        identity: checked.identity.as_deref().map(secrets::mask),
        is_finite: checked.finite,
        needs_spool: provider.requires(capability::SPOOL),
        is_decoded: false,
        has_ledger: false,
    };
    Ok(Some(Box::new(PluginType { library, config: request.config, rules: Rules::of(job), traits })))
}

impl Connector for PluginType {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn connect(&self, request: Connect, services: Services) -> Result<Box<dyn Source>> {
        let request = Connect { type_name: self.traits.type_name.clone(), config: self.config.clone(), ..request };
        let firehose = Firehose::connect(&self.library, &request, services)?;
        Ok(Box::new(Connection { firehose, rules: self.rules.clone(), last_header: None, header: None }))
    }
}

struct Connection {
    firehose: Firehose,
    rules: Arc<Rules>,
    /// That of the last block of lines that began an origin.
    last_header: Option<(String, Arc<Header>)>,
    header: Option<Arc<Header>>,
}

impl Connection {
    /// A message, or a block of lines that begins its origin, has its own header. A later block needs that of the first.
    fn header_for(&mut self, batch: &Batch) -> Result<Option<Arc<Header>>> {
        let Syntax::Delimited(format) = &self.rules.syntax else { return Ok(None) };
        if batch.framing != framing::LINES
            || batch.is_empty()
            || (!format.columns.is_empty() && format.skipped_rows == 0)
        {
            return Ok(None);
        }
        if batch.positions.first().is_none_or(|&line| line <= 1) {
            let text = self.rules.encoding.unwrap_or(encoding_rs::UTF_8).decode(&batch.data).0;
            let found = self.rules.find_header(format, text.as_bytes(), true).ok().flatten();
            self.last_header = found.map(|(header, _)| (batch.origin.to_string(), header));
            return Ok(None);
        }
        let header =
            self.last_header.as_ref().filter(|(origin, _)| batch.origin == *origin).map(|(_, header)| header.clone());
        header.map(Some).ok_or_else(|| {
            Error::failed(format!(
                "{}: these lines came apart from their header; give inputFormat.columns",
                batch.origin
            ))
        })
    }
}

impl Source for Connection {
    fn fill(&mut self, batch: &mut Batch, timeout: Duration) -> Result<State> {
        let state = self.firehose.fill(batch, timeout)?;
        self.header = self.header_for(batch)?;
        Ok(state)
    }

    fn header(&self) -> Option<Arc<Header>> {
        self.header.clone()
    }

    fn commit(&mut self, sequence: u64) -> Result<Advance> {
        self.firehose.commit(sequence)
    }

    fn deactivate(&mut self) -> Result<()> {
        self.firehose.deactivate()
    }

    fn committed(&mut self, sequence: u64) -> Result<()> {
        self.firehose.committed(sequence)
    }

    fn close(&mut self) -> Result<()> {
        self.firehose.close()
    }
}

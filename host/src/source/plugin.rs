//! A plugin's type as a source.

use std::sync::Arc;
use std::time::Duration;

use hydrant_abi::Batch;
use hydrant_abi::message::{Advance, Checked, Connect, TypeCall, call, capability};
use serde_json::Value;

use super::{Connector, Source, Traits};
use crate::error::{FailedAt, Kind, Result};
use crate::plugin::{Firehose, Library, Provider, Services, State, prepare_config, secrets};
use crate::spec::{Findings, Node, substitute};

struct PluginType {
    library: Arc<Library>,
    config: Value,
    traits: Traits,
}

/// `None` if the config is wrong, which the findings then say.
pub fn prepare(provider: &Provider, node: &Node<'_>, findings: &Findings) -> Result<Option<Box<dyn Connector>>> {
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
    };
    Ok(Some(Box::new(PluginType { library, config: request.config, traits })))
}

impl Connector for PluginType {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn connect(&self, request: Connect, services: Services) -> Result<Box<dyn Source>> {
        let request = Connect { type_name: self.traits.type_name.clone(), config: self.config.clone(), ..request };
        Ok(Box::new(Firehose::connect(&self.library, &request, services)?))
    }
}

impl Source for Firehose {
    fn fill(&mut self, batch: &mut Batch, timeout: Duration) -> Result<State> {
        Firehose::fill(self, batch, timeout)
    }

    fn commit(&mut self, sequence: u64) -> Result<Advance> {
        Firehose::commit(self, sequence)
    }

    fn deactivate(&mut self) -> Result<()> {
        Firehose::deactivate(self)
    }

    fn committed(&mut self, sequence: u64) -> Result<()> {
        Firehose::committed(self, sequence)
    }

    fn close(&mut self) -> Result<()> {
        Firehose::close(self)
    }
}

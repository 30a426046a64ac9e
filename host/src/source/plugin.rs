//! A plugin's type as a source. This is the only step of a job that calls the loader.

use std::sync::Arc;
use std::time::Duration;

use hydrant_abi::message::{Advance, Connect, Reset, ResetPlan, TypeCall, call, capability};
use hydrant_base::error::{Error, FailedAt, Result};
use hydrant_base::secrets;
use hydrant_config::Node;
use hydrant_formats::delimited::BlockHeaders;
use hydrant_formats::{Chunk, InputPlan};
use hydrant_loader::{Catalog, Configured, Firehose, Library, Provider, Services, State, TypeKind};
use hydrant_spec::Job;
use serde_json::{Value, json};

use super::calls::{Call, Calls};
use super::{Connector, Source, SourceInfo, SourceType};

/// Kafka may wait a minute for its brokers.
const CONNECT_LIMIT: Duration = Duration::from_secs(120);
/// For a call that has no timeout of its own.
const CALL_LIMIT: Duration = Duration::from_secs(10);
/// Past a call's own timeout, for a machine that is busy.
const GRACE: Duration = Duration::from_secs(3);

pub struct Plugin {
    provider: Provider,
    name: String,
}

struct PluginConnector {
    library: Arc<Library>,
    config: Value,
    input_plan: Arc<InputPlan>,
    info: SourceInfo,
    calls: Calls,
}

impl Plugin {
    pub fn in_spec(name: &str, catalog: &Catalog) -> Result<Self> {
        let provider = catalog.resolve_as(name, TypeKind::Firehose)?;
        Ok(Self {
            name: provider.info.name.clone(),
            provider,
        })
    }

    /// A table knows a type by its plugin's own name for it, which the registry may have changed.
    pub fn in_table(name: &str, catalog: &Catalog) -> Result<Self> {
        let renamed = |error| {
            let mut providers = catalog.list().types.into_values();
            providers
                .find(|provider| provider.info.name == name)
                .ok_or(error)
        };
        Ok(Self {
            provider: catalog.resolve(name).or_else(renamed)?,
            name: name.into(),
        })
    }
}

impl SourceType for Plugin {
    fn name(&self) -> &str {
        &self.name
    }

    fn configure(&self, node: &Node<'_>, job: &Job) -> Result<Option<Box<dyn Connector>>> {
        let provider = &self.provider;
        let Some(Configured {
            library,
            config,
            checked,
        }) = provider.configure(node)?
        else {
            return Ok(None);
        };
        let info = SourceInfo {
            type_name: self.name.clone(),
            identity: checked.identity.as_deref().map(secrets::mask_identity),
            is_finite: checked.finite,
            needs_spool: provider.requires(capability::SPOOL),
            has_ledger: false,
            plugin: Some((provider.plugin.clone(), provider.version.clone())),
        };
        Ok(Some(Box::new(PluginConnector {
            library,
            config,
            input_plan: job.input_plan(),
            info,
            calls: Calls::default(),
        })))
    }

    fn plan_reset(&self, request: Reset, services: Services) -> Result<Option<ResetPlan>> {
        let request = TypeCall {
            type_name: self.name.clone(),
            config: Value::Null,
            argument: json!(request),
        };
        let reply =
            Library::load(&self.provider.image)?.call_with(call::RESET, &request, services)?;
        reply
            .map(|reply| serde_json::from_slice(&reply).failed_at(&self.name))
            .transpose()
    }
}

impl Connector for PluginConnector {
    fn info(&self) -> &SourceInfo {
        &self.info
    }

    fn connect(&self, request: Connect, services: Services) -> Result<Box<dyn Source>> {
        let request = Connect {
            type_name: self.info.type_name.clone(),
            config: self.config.clone(),
            ..request
        };
        let firehose = self.calls.during("connect", CONNECT_LIMIT, || {
            Firehose::connect(&self.library, &request, services)
        })?;
        let headers = BlockHeaders::new(self.input_plan.clone(), !request.checkpoint.is_empty());
        Ok(Box::new(Connection {
            firehose: Some(firehose),
            calls: self.calls.clone(),
            headers,
        }))
    }

    fn current_call(&self) -> Option<Call> {
        self.calls.current()
    }
}

struct Connection {
    /// `None` only while it is dropped.
    firehose: Option<Firehose>,
    calls: Calls,
    headers: BlockHeaders,
}

impl Connection {
    fn call<T>(
        &mut self,
        name: &'static str,
        limit: Duration,
        call: impl FnOnce(&mut Firehose) -> Result<T>,
    ) -> Result<T> {
        let firehose = self
            .firehose
            .as_mut()
            .ok_or_else(|| Error::failed("the connection is closed"))?;
        self.calls.during(name, limit, || call(firehose))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.calls
            .during("drop", CALL_LIMIT, || self.firehose = None);
    }
}

impl Source for Connection {
    fn fill(&mut self, chunk: &mut Chunk, timeout: Duration) -> Result<State> {
        let state = self.call("has_more or next_row", timeout + GRACE, |it| {
            it.fill(chunk, timeout)
        })?;
        chunk.header = self.headers.of(chunk);
        Ok(state)
    }

    fn commit(&mut self, sequence: u64) -> Result<Advance> {
        self.call("commit", CALL_LIMIT, |it| it.commit(sequence))
    }

    fn deactivate(&mut self) -> Result<()> {
        self.call("deactivate", CALL_LIMIT, Firehose::deactivate)
    }

    fn committed(&mut self, sequence: u64) -> Result<()> {
        self.call("committed", CALL_LIMIT, |it| it.committed(sequence))
    }

    fn close(&mut self) -> Result<()> {
        self.call("close", CALL_LIMIT, Firehose::close)
    }
}

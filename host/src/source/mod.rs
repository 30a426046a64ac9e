//! One interface for the built-in sources and for plugins. It is the firehose contract, a batch at a time.

mod block_headers;
mod calls;
mod lanes;
mod local;
mod pipe;
mod plugin;
mod stream;

use std::sync::Arc;
use std::time::Duration;

use hydrant_abi::message::{Advance, Connect};
use hydrant_spec::BUILT_IN;
use hydrant_table::SourceInfo;

use hydrant_base::error::Result;
use hydrant_config::Findings;
use hydrant_config::Node;
use hydrant_formats::Chunk;
use hydrant_loader::{Catalog, Services, State};
use hydrant_spec::{Job, WriteMode};

pub use calls::Call;
pub use local::{check_positions as check_local_positions, set_aside as files_set_aside};

/// A source whose config has been checked. Nothing is connected or written yet.
pub trait Connector: Send + Sync {
    fn info(&self) -> &SourceInfo;
    /// The request's type and config are the connector's to fill in.
    fn connect(&self, request: Connect, services: Services) -> Result<Box<dyn Source>>;

    /// The call to a plugin that is under way, if any.
    fn current_call(&self) -> Option<Call> {
        None
    }
}

pub trait Source {
    /// Fills a cleared batch, and never blocks past the timeout.
    fn fill(&mut self, chunk: &mut Chunk, timeout: Duration) -> Result<State>;
    /// How far the source has moved, with every record handed over so far.
    fn commit(&mut self, sequence: u64) -> Result<Advance>;
    /// Takes no new input, so that `fill` soon reports the end.
    fn deactivate(&mut self) -> Result<()>;

    /// While there is one, the next batches may be drawn from it in place of `fill`. All draws must end before a `commit`.
    fn tap(&self) -> Option<Arc<dyn Tap>> {
        None
    }

    fn committed(&mut self, _sequence: u64) -> Result<()> {
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        Ok(())
    }

    /// The bytes read and the bytes in all, if the source knows.
    fn extent(&self) -> Option<(u64, u64)> {
        None
    }
}

/// Lets a worker read a batch on the core that will parse it.
pub trait Tap: Send + Sync {
    /// Fills a cleared batch up to a boundary, or leaves it empty.
    fn draw(&self, chunk: &mut Chunk) -> Result<()>;
}

/// Finds the job's source and checks its config.
pub fn prepare(job: &Job, catalog: &Catalog) -> Result<Box<dyn Connector>> {
    let spec = &job.source;
    let findings = Findings::new(&spec.file);
    let config = Node::new(&spec.config, &spec.path, &findings);
    let name = spec.type_name.as_str();
    let connector = match name {
        "inline" if !catalog.is_registered(name) => stream::inline(&config, job),
        "stdin" if !catalog.is_registered(name) => stream::stdin(&config, job),
        "local" if !catalog.is_registered(name) => local::prepare(&config, job),
        _ => {
            let provider = catalog.resolve(name, &BUILT_IN);
            plugin::prepare(
                &provider
                    .map_err(|error| error.at(format!("{}: {}.type", spec.file, spec.path)))?,
                &config,
                job,
                &findings,
            )?
        }
    };
    if job.mode == WriteMode::Replace
        && connector
            .as_ref()
            .is_some_and(|connector| !connector.info().is_finite)
    {
        config.error::<()>(format!(
            "\"{name}\" never ends, so it cannot replace segments; set appendToExisting to true"
        ));
    }
    findings.conclude(connector)
}

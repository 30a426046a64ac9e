//! A plugin's type as a format.

mod cutter;
mod decoder;

use std::sync::Arc;
use std::{fmt, io};

use cutter::PluginCutter;
use decoder::PluginDecoder;
use hydrant_abi::format::DecoderBox;
use hydrant_abi::message::{ALL_FIELDS, Files, Open, TypeInfo};
use hydrant_abi::{Failure, Outcome, remedy};
use hydrant_base::error::{Error, Result};
use hydrant_base::sync::catch_panic;
use hydrant_formats::arrow::Binary;
use hydrant_formats::frame::{Cutter, WholeFile};
use hydrant_formats::{Decoder, Format, InputPlan, Projection};
use serde_json::Value;

use crate::Library;
use crate::firehose::from_failure;

/// One type of a library, with a config.
#[derive(Clone)]
pub struct PluginFormat {
    library: Arc<Library>,
    type_name: String,
    files: Files,
    config: Value,
    binary: Binary,
}

impl PluginFormat {
    pub fn new(library: Arc<Library>, info: &TypeInfo, config: Value, binary: Binary) -> Self {
        Self {
            library,
            type_name: info.name.clone(),
            files: info.files,
            config,
            binary,
        }
    }

    fn open(&self, plan: &InputPlan) -> Result<DecoderBox> {
        let names = |projection: &Projection| match projection {
            Projection::All => vec![ALL_FIELDS.into()],
            Projection::Only(names) => names.clone(),
        };
        let request = Open {
            type_name: self.type_name.clone(),
            config: self.config.clone(),
            fields: names(&plan.decoded),
            flattened: names(&plan.flattened),
        };
        let request = serde_json::to_vec(&request).map_err(Error::failed)?;
        let opened = self.library.interface.open_decoder(&request).into_result();
        opened.map_err(|failure| from_failure(failure).at(&self.type_name))
    }
}

/// Without the config, which may hold a secret.
impl fmt::Debug for PluginFormat {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.type_name)
    }
}

impl Format for PluginFormat {
    fn decoder(&self, plan: &Arc<InputPlan>) -> Box<dyn Decoder> {
        Box::new(PluginDecoder::new(self.clone(), plan.clone()))
    }

    fn is_binary(&self) -> bool {
        self.files != Files::Lines
    }

    fn cutter(&self, plan: &InputPlan) -> io::Result<Box<dyn Cutter>> {
        Ok(match self.files {
            Files::Split => Box::new(PluginCutter(self.open(plan).map_err(io::Error::other)?)),
            Files::Lines | Files::Whole => Box::new(WholeFile),
        })
    }

    fn plugin(&self) -> Option<(&str, &str)> {
        let manifest = &self.library.manifest;
        Some((&manifest.name, &manifest.version))
    }

    fn is_nested(&self) -> bool {
        true
    }
}

/// The host's first failure while a plugin was calling it. It counts, whatever the plugin makes of it.
struct CallbackFailure<E>(Option<E>);

impl<E: fmt::Display> CallbackFailure<E> {
    /// A panic must not unwind into the plugin. `of_panic` makes a failure of it.
    fn guard<T>(
        &mut self,
        of_panic: fn(Error) -> E,
        callback: impl FnOnce() -> std::result::Result<T, E>,
    ) -> Outcome<T> {
        let result = match self.0.take() {
            Some(earlier) => Err(earlier),
            None => catch_panic(|| Ok(callback())).unwrap_or_else(|panic| Err(of_panic(panic))),
        };
        let to_failure = |error| Failure {
            remedy: remedy::STOP,
            message: self.0.insert(error).to_string().into(),
        };
        result.map_err(to_failure).into()
    }
}

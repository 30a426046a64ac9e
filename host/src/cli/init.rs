//! `hydrant init`.

use std::path::PathBuf;

use clap::Args;
use encoding_rs::Encoding;
use hydrant_base::error::{Error, Result};

use super::Global;
use super::output::write_json;
use crate::format_plugins::InstalledFormats;
use crate::propose::{Hints, propose};

#[derive(Args)]
pub struct Arguments {
    /// JSON, CSV, TSV, a log, Parquet or Avro, compressed or not
    file: PathBuf,
    /// The file's encoding, if it is not UTF-8 and has no byte order mark
    #[arg(long, value_name = "NAME", value_parser = |name: &str| Encoding::for_label_no_replacement(name.as_bytes()).ok_or("it is not an encoding such as windows-1252"))]
    encoding: Option<&'static Encoding>,
    /// How times are spelt, if the data leaves that open
    #[arg(long, value_name = "PATTERN")]
    time_format: Option<String>,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let hints = Hints {
        encoding: arguments.encoding,
        time_format: arguments.time_format.clone(),
    };
    let plugins = InstalledFormats {
        catalog: &global.catalog()?,
        may_build: true,
    };
    let spec = propose(&arguments.file, &hints, &plugins)
        .map_err(|error| error.at(arguments.file.display()))?;
    write_json(&serde_json::to_string_pretty(&spec).map_err(Error::failed)?)
}

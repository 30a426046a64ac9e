//! `hydrant init`.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use clap::Args;
use encoding_rs::Encoding;
use hydrant_base::error::{Error, FailedAt, Result};
use hydrant_base::text::printable;
use hydrant_spec::is_data_source;
use hydrant_values::time::Zone;

use super::Global;
use super::output::write_json;
use crate::format_plugins::InstalledFormats;
use crate::propose::{Hints, Origin, propose};

#[derive(Args)]
pub struct Arguments {
    /// Files or one folder of JSON, CSV, TSV, a log, Parquet or Avro, compressed or not [default: standard input]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The table's name [default: after the files]
    #[arg(long, value_name = "NAME", value_parser = |name: &str| is_data_source(name).then(|| name.to_owned()).ok_or("it cannot be a folder's name"))]
    name: Option<String>,
    /// The data's encoding, if it is not UTF-8 and has no byte order mark
    #[arg(long, value_name = "NAME", value_parser = |name: &str| Encoding::for_label_no_replacement(name.as_bytes()).ok_or("it is not an encoding such as windows-1252"))]
    encoding: Option<&'static Encoding>,
    /// How times are spelt, if the data leaves that open
    #[arg(long, value_name = "PATTERN")]
    time_format: Option<String>,
    /// The zone of times that name none, such as Europe/Berlin
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true, value_parser = Zone::parse)]
    time_zone: Option<Zone>,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let origin = Origin::of(&arguments.paths)?;
    let has_terminal = std::io::stdin().is_terminal();
    if has_terminal && arguments.paths.is_empty() {
        return Err(Error::usage(
            "name a file or a folder of data, or pipe some in",
        ));
    }
    let can_ask =
        has_terminal && std::io::stderr().is_terminal() && !matches!(origin, Origin::Stdin);
    let hints = Hints {
        encoding: arguments.encoding,
        time_format: arguments.time_format.clone(),
        data_source: arguments.name.clone(),
        zone_of: &|field| {
            let question = format!("the times in \"{}\" have no zone", printable(field));
            match arguments.time_zone {
                None if can_ask => {
                    return ask_for_zone(&question).failed_at("cannot ask for the zone");
                }
                None => tracing::warn!(
                    "{question}, so they are taken for UTC; if they are local, say where with --time-zone, such as Europe/Berlin"
                ),
                Some(_) => {}
            }
            Ok(arguments.time_zone)
        },
    };
    let plugins = InstalledFormats {
        catalog: &global.catalog()?,
        may_build: true,
    };
    write_json(&format!("{:#}", propose(&origin, &hints, &plugins)?))
}

fn ask_for_zone(question: &str) -> std::io::Result<Option<Zone>> {
    let mut terminal = std::io::stderr();
    writeln!(terminal, "{question}.")?;
    loop {
        write!(
            terminal,
            "Which are they in, such as Europe/Berlin or +05:30? [UTC] "
        )?;
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer)?;
        match Zone::parse(answer.trim()) {
            _ if answer.trim().is_empty() => return Ok(None),
            Ok(zone) => return Ok(Some(zone)),
            Err(problem) => writeln!(terminal, "{}", printable(&problem))?,
        }
    }
}

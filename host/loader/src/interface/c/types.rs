//! Reads and checks the tables that a library returns.

use hydrant_abi::message::{FIREHOSE, FORMAT, Files, Manifest, TypeInfo};
use serde_json::{Map, Value};

use super::header::{Firehose, Format, Plugin};
use super::pointers::{Checked, Text};

pub enum Table {
    Firehose(Firehose),
    Format(Format),
}

// SAFETY: beside functions it holds only a pointer to a string, which lives as long as the process and is only read.
unsafe impl Send for Firehose {}
// SAFETY: as above.
unsafe impl Sync for Firehose {}
// SAFETY: as above.
unsafe impl Send for Format {}
// SAFETY: as above.
unsafe impl Sync for Format {}

/// The manifest, and the table of each of its types.
pub fn read(plugin: &Plugin) -> Checked<(Manifest, Vec<Table>)> {
    let firehoses = plugin.firehoses.read()?.into_iter().map(Table::Firehose);
    let formats = plugin.formats.read()?.into_iter().map(Table::Format);
    let tables: Vec<_> = firehoses.chain(formats).collect();
    let manifest = Manifest {
        abi: hydrant_abi::LEVEL,
        name: plugin.name.exact("hydrant_plugin.name")?.into(),
        version: plugin.version.exact("hydrant_plugin.version")?.into(),
        types: tables.iter().map(describe).collect::<Checked<_>>()?,
    };
    if manifest.name.is_empty() {
        return Err("hydrant_plugin.name is empty".into());
    }
    for (index, info) in manifest.types.iter().enumerate() {
        if manifest.types[..index]
            .iter()
            .any(|other| other.name == info.name)
        {
            return Err(format!("it has two types named \"{}\"", info.name));
        }
    }
    Ok((manifest, tables))
}

fn describe(table: &Table) -> Checked<TypeInfo> {
    let (info, missing) = match table {
        Table::Firehose(table) => {
            let missing = vec![
                ("connect", table.connect.is_none()),
                ("fill", table.fill.is_none()),
                ("commit", table.commit.is_none()),
            ];
            (parse_info(table.info, FIREHOSE)?, missing)
        }
        Table::Format(table) => {
            let info = parse_info(table.info, FORMAT)?;
            let missing = vec![
                ("decode", table.decode.is_none()),
                ("split", table.split.is_none() && info.files == Files::Split),
            ];
            (info, missing)
        }
    };
    match missing.iter().find(|(_, is_missing)| *is_missing) {
        Some((function, _)) => Err(format!(
            "the {} \"{}\" lacks the function {function}",
            info.kind, info.name
        )),
        None => Ok(info),
    }
}

fn parse_info(text: Text<'_>, kind: &str) -> Checked<TypeInfo> {
    let what = format!("hydrant_{kind}.info");
    let mut info: Map<_, _> = serde_json::from_str(text.exact(&what)?)
        .map_err(|error| format!("{what} is no JSON object: {error}"))?;
    info.insert("kind".into(), kind.into());
    let info: TypeInfo = serde_path_to_error::deserialize(Value::Object(info))
        .map_err(|error| format!("{what} cannot be read: {error}"))?;
    if info.schema.is_object() {
        Ok(info)
    } else {
        Err(format!("{what} has a schema that is no object"))
    }
}

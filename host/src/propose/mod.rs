//! Proposes a spec from the start of a file.

mod columns;
pub mod format;
mod logs;
mod sample;
mod times;

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use encoding_rs::Encoding;
use format::Guess;
use hydrant_abi::message::SOURCE_TIME;
use hydrant_base::error::{Error, Result};
use hydrant_formats::InputPlan;
use hydrant_formats::frame::{Coding, Ending, Input, MemberReader, binary_format, decoded};
use sample::{Sample, Sampled};
use serde_json::json;

use crate::format_plugins::InstalledFormats;

const SAMPLED_BYTES: u64 = 4 << 20;
const SAMPLED_BINARY_RECORDS: usize = 20_000;

pub struct Hints {
    pub encoding: Option<&'static Encoding>,
    pub time_format: Option<String>,
}

pub fn propose(
    file: &Path,
    hints: &Hints,
    plugins: &InstalledFormats<'_>,
) -> Result<serde_json::Value> {
    let binary = File::open(file).and_then(|file| binary_format(Box::new(file)));
    let (
        Guess {
            mut format,
            time_format,
            ..
        },
        mut sample,
    ) = match binary.map_err(Error::usage)? {
        Some(name) => sample_binary(file, name, plugins)?,
        None => sample_text(file, hints)?,
    };
    if sample.records == 0 {
        return Err(Error::failed(
            sample
                .first_problem
                .map_or("it holds no record".into(), |problem| {
                    format!("its first record cannot be read: {problem}")
                }),
        ));
    }
    let time = times::take_time_field(&mut sample, hints.time_format.as_deref().or(time_format))?;
    if !sample.is_typed && time["column"] == SOURCE_TIME && sample.is_log() {
        return Err(Error::failed(
            "it is a log in a layout that init does not know, and no table; write an inputFormat of the type regex for it",
        ));
    }
    let (dimensions, metrics) = columns::propose(&sample, &mut format);
    if time["column"] == SOURCE_TIME {
        tracing::warn!(
            "no field holds a time, so rows are stamped with the time at which they are read; see --time-format"
        );
    }
    if let Some(encoding) = hints.encoding {
        format["encoding"] = encoding.name().into();
    }
    let name = file
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .replace(|c: char| c.is_control() || c == '\\', "_");
    let schema = json!({
        "dataSource": name.split('.').find(|part| !part.is_empty()).unwrap_or("data"),
        "timestampSpec": time,
        "dimensionsSpec": {"dimensions": dimensions},
        "metricsSpec": metrics,
        "granularitySpec": {"queryGranularity": "minute", "segmentGranularity": "day"},
    });
    Ok(
        json!({"dataSchema": schema, "ioConfig": {"firehose": {"type": "local", "files": [file.to_string_lossy()]}, "inputFormat": format}}),
    )
}

fn sample_binary(
    file: &Path,
    name: &str,
    plugins: &InstalledFormats<'_>,
) -> Result<(Guess, Sample)> {
    let plan = InputPlan {
        format: plugins.named(name)?,
        ..InputPlan::default()
    };
    let open = || {
        let opened = File::open(file)?;
        let (length, input) = (
            opened.metadata()?.len(),
            Input::decoded(opened.try_clone()?, &plan)?,
        );
        let file = (input.coding == Coding::Plain).then(|| (opened.into(), length));
        std::io::Result::Ok(Input { file, ..input })
    };
    let sample = Sample::read(
        open().map_err(Error::usage)?,
        &plan.into(),
        SAMPLED_BINARY_RECORDS,
    )?;
    let guess = Guess {
        format: json!({"type": name}),
        fields: Vec::new(),
        time_format: None,
    };
    // A column keeps its type to the end of the file.
    Ok((
        guess,
        Sample {
            is_typed: true,
            shows_all_kinds: true,
            ..sample
        },
    ))
}

fn sample_text(file: &Path, hints: &Hints) -> Result<(Guess, Sample)> {
    let mut start = Vec::new();
    let read = File::open(file).and_then(|file| {
        let (text, coding) = decoded(file, hints.encoding)?;
        MemberReader::new(text, coding == Coding::Archive)
            .take(SAMPLED_BYTES)
            .read_to_end(&mut start)
    });
    let is_cut = read.map_err(Error::usage)? as u64 == SAMPLED_BYTES;
    if std::str::from_utf8(&start).is_err_and(|error| error.error_len().is_some()) {
        let what = hints.encoding.map_or("UTF-8", Encoding::name);
        return Err(Error::usage(format!(
            "it is not {what}; name its encoding with --encoding, such as windows-1252"
        )));
    }
    let guess = format::guess(&String::from_utf8_lossy(&start));
    let plan = InputPlan {
        format: format::read(&guess.format)?,
        fields: guess.fields.clone(),
        ..InputPlan::default()
    };
    let input = Input {
        ending: if is_cut {
            Ending::Resting
        } else {
            Ending::Final
        },
        ..Input::new(Box::new(Cursor::new(start)), Coding::Plain)
    };
    let sample = Sample {
        is_typed: guess.format["type"] == "json",
        shows_all_kinds: !is_cut,
        ..Sample::read(input, &plan.into(), usize::MAX)?
    };
    Ok((guess, sample))
}

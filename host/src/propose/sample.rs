//! The values of a file's first records, by field.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use encoding_rs::Encoding;
use hydrant_base::error::{Error, Result};
use hydrant_formats::frame::{Coding, Ending, Framer, Input, MemberReader, binary_format, decoded};
use hydrant_formats::{Chunk, FieldId, FieldNames, InputPlan, Records};
use hydrant_values::value::Value;
use serde_json::json;

use super::format::{self, Guess};
use super::logs;
use crate::format_plugins::InstalledFormats;

const SAMPLED_BYTES: u64 = 4 << 20;
const SAMPLED_BINARY_RECORDS: usize = 20_000;

/// A field, and its values that are not null.
#[derive(Default)]
pub struct Sampled {
    pub name: String,
    pub values: Vec<Value<'static>>,
    /// The number of each value's record.
    pub rows: Vec<usize>,
}

impl Sampled {
    pub fn push(&mut self, row: usize, value: Value<'_>) {
        if !value.is_null() {
            self.values.push(value.into_owned());
            self.rows.push(row);
        }
    }

    pub fn distinct_count(&self) -> usize {
        HashSet::<_>::from_iter(self.values.iter().map(|it| it.cell().text())).len()
    }
}

#[derive(Default)]
pub struct Sample {
    pub fields: Vec<Sampled>,
    /// Those that could be read.
    pub records: usize,
    /// With those that could not.
    row_count: usize,
    pub first_problem: Option<String>,
    /// The format tells numbers from texts.
    pub is_typed: bool,
    /// No value further on is of another kind than its field's here.
    pub shows_all_kinds: bool,
}

impl Sample {
    /// Takes about `limit` records, if there are that many.
    pub fn read(input: Input, plan: &Arc<InputPlan>, limit: usize) -> Result<Self> {
        let (mut sample, mut indices) = (Self::default(), HashMap::new());
        let Some(mut framer) = Framer::open(input, plan).map_err(Error::failed)? else {
            return Ok(sample);
        };
        let mut decoder = plan.format.decoder(plan);
        let (mut fields, mut chunk) = (FieldNames::default(), Chunk::default());
        fields.keeps_all = true;
        while sample.records < limit && framer.next(&mut chunk).map_err(Error::failed)? {
            decoder.decode(&chunk, &mut fields, &mut |records| {
                if sample.records < limit {
                    sample.add(records, &mut indices);
                }
                Ok(())
            })?;
            chunk.clear();
        }
        Ok(sample)
    }

    /// Adds another file's records.
    pub fn append(&mut self, other: Self) {
        let known =
            HashMap::<_, _>::from_iter(self.fields.iter().map(|it| it.name.clone()).zip(0..));
        for mut field in other.fields {
            field.rows.iter_mut().for_each(|row| *row += self.row_count);
            match known
                .get(&field.name)
                .map(|index: &usize| &mut self.fields[*index])
            {
                Some(same) => {
                    same.values.append(&mut field.values);
                    same.rows.append(&mut field.rows);
                }
                None => self.fields.push(field),
            }
        }
        self.records += other.records;
        self.row_count += other.row_count;
        self.shows_all_kinds &= other.shows_all_kinds;
    }

    /// Whether some column is a piece of a log's lines, with their times in it.
    pub fn is_log(&self) -> bool {
        let has_times = |field: &Sampled| {
            let timed = field.values.iter().filter(|value| {
                value
                    .cell()
                    .text()
                    .is_some_and(|text| logs::has_buried_time(&text))
            });
            logs::has_buried_time(&field.name) || 2 * timed.count() > self.records
        };
        self.fields.iter().any(has_times)
    }

    /// `indices` has the place of each name in `fields`.
    fn add(&mut self, records: Records<'_>, indices: &mut HashMap<String, usize>) {
        let names: Vec<_> = records.fields.iter().map(|(_, name)| name).collect();
        for row in 0..records.columns.row_count {
            for field in records
                .fields_of(row as u32)
                .iter()
                .filter(|field| **field != FieldId::UNREAD)
            {
                let name = names[field.index() - 1];
                let index = *indices.entry(name.into()).or_insert_with(|| {
                    self.fields.push(Sampled {
                        name: name.into(),
                        ..Sampled::default()
                    });
                    self.fields.len() - 1
                });
                let value = Value::from(records.columns.columns[field.index()].cell(row));
                self.fields[index].push(self.row_count + row, value);
            }
        }
        self.row_count += records.columns.row_count;
        self.records += records.columns.row_count - records.failures.len();
        if let Some((_, problem)) = records.failures.into_iter().next() {
            self.first_problem.get_or_insert(problem.reason);
        }
    }
}

/// It gets one `share` of what is read in all.
pub fn of_file(
    file: &Path,
    encoding: Option<&'static Encoding>,
    share: usize,
    plugins: &InstalledFormats<'_>,
) -> Result<(Guess, Sample)> {
    let open = || File::open(file).map_err(Error::usage);
    match binary_format(Box::new(open()?)).map_err(Error::usage)? {
        Some(name) => of_binary(file, name, share, plugins),
        None => of_text(open()?, encoding, share),
    }
}

fn of_binary(
    file: &Path,
    name: &str,
    share: usize,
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
        SAMPLED_BINARY_RECORDS / share,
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

pub fn of_text(
    input: impl Read + Send + 'static,
    encoding: Option<&'static Encoding>,
    share: usize,
) -> Result<(Guess, Sample)> {
    let (mut start, most) = (Vec::new(), SAMPLED_BYTES / share as u64);
    let read = decoded(input, encoding).and_then(|(text, coding)| {
        MemberReader::new(text, coding == Coding::Archive)
            .take(most)
            .read_to_end(&mut start)
    });
    let is_cut = read.map_err(Error::usage)? as u64 == most;
    if std::str::from_utf8(&start).is_err_and(|error| error.error_len().is_some()) {
        let what = encoding.map_or("UTF-8", Encoding::name);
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

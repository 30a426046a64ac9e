//! The format `parquet`.
//!
//! A file is cut at its row groups. Each becomes a small Parquet file of its own, with only the columns that the spec
//! reads, so a worker decodes a part just as it does a whole file that came as a message.

mod example;
mod read;
mod row_groups;
mod types;

use hydrant_plugin::format::{Fields, File, Files, Format, Messages, Output, Part, catch_panic};
use hydrant_plugin::{Error, Result};
use parquet::schema::types::SchemaDescriptor;
use read::Batches;
use row_groups::RowGroups;
use serde_json::{Value, json};

/// Apache Parquet files.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Config {}

struct Parquet {
    fields: Fields,
    /// Of the file that it cuts.
    row_groups: Option<RowGroups>,
}

impl Format for Parquet {
    const TYPE: &str = "parquet";
    const FILES: Files = Files::Split;
    type Config = Config;

    fn open(_: Config, fields: Fields) -> Result<Self> {
        Ok(Self {
            fields,
            row_groups: None,
        })
    }

    fn decode(&mut self, messages: Messages<'_>, output: &mut Output<'_>) -> Result<()> {
        for (index, message) in messages.iter() {
            // Rows cannot be taken back, so a message is tried first. A file's damage stops the job instead.
            let try_all =
                || Batches::open(message, &self.fields)?.try_for_each(|batch| batch.map(drop));
            if !messages.are_parts()
                && let Err(error) = catch_panic(try_all)
            {
                output.reject(
                    index,
                    format_args!("it is not a whole Parquet file: {error}"),
                )?;
                continue;
            }
            let mut batches =
                catch_panic(|| Batches::open(message, &self.fields)).map_err(damaged)?;
            output.skipped_fields(&batches.skipped)?;
            while let Some(batch) = catch_panic(|| batches.next().transpose()).map_err(damaged)? {
                let origins = vec![index; batch.num_rows()];
                output.records(batch, &origins)?;
            }
        }
        Ok(())
    }

    fn split(&mut self, file: &mut File<'_>) -> Result<Part> {
        if let Some(row_groups) = &self.row_groups {
            return row_groups.next_part(file);
        }
        self.row_groups = Some(RowGroups::read(file, &self.fields)?);
        Ok(Part::empty())
    }

    fn self_test() -> Option<Value> {
        Some(json!({}))
    }

    fn examples() -> Result<Vec<Vec<u8>>> {
        [0..250, 250..251].into_iter().map(example::file).collect()
    }
}

fn damaged(error: Error) -> Error {
    error.context("the row group is damaged")
}

/// The indices of the top-level columns to decode. There is always one, so that rows are counted in the data.
fn wanted_roots(schema: &SchemaDescriptor, fields: &Fields) -> Vec<usize> {
    let roots = schema.root_schema().get_fields();
    let mut wanted =
        Vec::from_iter((0..roots.len()).filter(|&root| fields.contains(roots[root].name())));
    if wanted.is_empty() && !roots.is_empty() {
        wanted.push(0);
    }
    wanted
}

hydrant_plugin::export!(formats: Parquet);

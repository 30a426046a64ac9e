//! The format `avro_stream`: each message is one record, whose schema is in the spec or in a registry.

use std::collections::{BTreeMap, HashMap};

use hydrant_plugin::format::{Fields, Files, Format, Messages, Output};
use hydrant_plugin::{Error, Result};
use hydrant_schema_registry::{Registry, Schema, SchemaType, Unusable};
use serde_json::{Value, json};

use crate::datums::{BATCH_RECORDS, Decoder};
use crate::example;
use crate::schema::{self, Options};

/// Apache Avro messages, of one record each.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    /// Where the messages' schemas are.
    avro_bytes_decoder: BytesDecoder,
    #[serde(flatten)]
    options: Options,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum BytesDecoder {
    /// Each message is a bare record.
    SchemaInline {
        /// The schema that they were written with.
        schema: Value,
    },
    /// Each message starts with the byte 1 and, in four bytes, the id of its schema.
    MultipleSchemasInline {
        /// The schemas, by their ids.
        schemas: BTreeMap<String, Value>,
    },
    SchemaRegistry(Box<hydrant_schema_registry::Config>),
}

pub struct AvroStream {
    schemas: Schemas,
    options: Options,
    fields: Fields,
}

enum Schemas {
    One(Box<Decoder>),
    Several(HashMap<u32, Decoder>),
    Registry(Box<Registry<Decoder>>),
}

/// Neighbouring messages with one schema: their indices, and their records' bytes.
type Run<'m> = [(u32, &'m [u8])];

impl Format for AvroStream {
    const TYPE: &str = "avro_stream";
    const FILES: Files = Files::Whole;
    type Config = Config;

    fn open(
        Config {
            avro_bytes_decoder,
            options,
        }: Config,
        fields: Fields,
    ) -> Result<Self> {
        let inline = |key: &str, given: &Value| {
            let decoder = || {
                Decoder::new(
                    &schema::adapted(&schema::parse(given)?, &[], options)?,
                    None,
                    &fields,
                )
            };
            decoder()
                .map_err(|error| Error::config(error).context(format!("avroBytesDecoder.{key}")))
        };
        let numbered = |(id, given): (&String, _)| {
            let number = id
                .parse::<i32>()
                .map_err(|_| Error::config(format!("avroBytesDecoder.schemas: {id} is no id")))?;
            Ok((
                number.cast_unsigned(),
                inline(&format!("schemas.{id}"), given)?,
            ))
        };
        let schemas = match avro_bytes_decoder {
            BytesDecoder::SchemaInline { schema } => {
                Schemas::One(inline("schema", &schema)?.into())
            }
            BytesDecoder::MultipleSchemasInline { schemas } => {
                Schemas::Several(schemas.iter().map(numbered).collect::<Result<_>>()?)
            }
            BytesDecoder::SchemaRegistry(config) => {
                let registry = Registry::new(*config, SchemaType::Avro);
                Schemas::Registry(
                    registry
                        .map_err(|error| error.context("avroBytesDecoder"))?
                        .into(),
                )
            }
        };
        Ok(Self {
            schemas,
            options,
            fields,
        })
    }

    fn decode(&mut self, messages: Messages<'_>, output: &mut Output<'_>) -> Result<()> {
        let (mut run, mut run_id) = (Vec::with_capacity(BATCH_RECORDS), 0);
        for (index, message) in messages.iter() {
            let (id, record) = match self.unframe(message) {
                Ok(unframed) => unframed,
                Err(reason) => {
                    output.reject(index, reason)?;
                    continue;
                }
            };
            if id != run_id || run.len() == BATCH_RECORDS {
                self.decode_run(run_id, &run, output)?;
                run.clear();
            }
            run.push((index, record));
            run_id = id;
        }
        self.decode_run(run_id, &run, output)
    }

    fn self_test() -> Option<Value> {
        Some(json!({"avroBytesDecoder": {"type": "schema_inline", "schema": example::schema()}}))
    }

    fn examples() -> Result<Vec<Vec<u8>>> {
        Ok((0..20).map(example::record).collect())
    }
}

impl AvroStream {
    fn unframe<'m>(&self, message: &'m [u8]) -> std::result::Result<(u32, &'m [u8]), &'static str> {
        match (&self.schemas, message) {
            (Schemas::One(_), _) => Ok((0, message)),
            (Schemas::Several(_), &[1, a, b, c, d, ref record @ ..]) => {
                Ok((u32::from_be_bytes([a, b, c, d]), record))
            }
            (Schemas::Several(_), _) => {
                Err("it does not start with the byte 1 and the id of a schema")
            }
            (Schemas::Registry(_), _) => hydrant_schema_registry::unframe(message),
        }
    }

    fn decoder(&mut self, id: u32) -> Result<std::result::Result<&mut Decoder, Unusable>> {
        let compile = |schema: &Schema| {
            let references = schema
                .references
                .iter()
                .map(|(_, text)| serde_json::from_str(text));
            let references = references.collect::<serde_json::Result<Vec<_>>>()?;
            let writer = schema::adapted(
                &schema::parse(&schema.text.as_str().into())?,
                &references,
                self.options,
            )?;
            Decoder::new(&writer, None, &self.fields)
        };
        match &mut self.schemas {
            Schemas::One(decoder) => Ok(Ok(decoder)),
            Schemas::Several(all) => Ok(all
                .get_mut(&id)
                .ok_or_else(|| format!("the spec has no schema with its id, {id}"))),
            Schemas::Registry(registry) => registry.get(id, compile),
        }
    }

    fn decode_run(&mut self, id: u32, run: &Run<'_>, output: &mut Output<'_>) -> Result<()> {
        if run.is_empty() {
            return Ok(());
        }
        match self.decoder(id)? {
            Ok(decoder) => decode_or_halve(decoder, run, output),
            Err(reason) => run
                .iter()
                .try_for_each(|(index, _)| output.reject(*index, &reason)),
        }
    }
}

/// Some faults show only when a batch is finished, so the bad messages of a run are found by halving it.
fn decode_or_halve(decoder: &mut Decoder, run: &Run<'_>, output: &mut Output<'_>) -> Result<()> {
    let batch = decoder.batch(|datums| {
        run.iter().try_for_each(|&(_, mut record)| {
            datums.take(&mut record)?;
            match record.len() {
                0 => Ok(()),
                left => Err(Error::stop(format!(
                    "{left} of its bytes are left over, so it may have another"
                ))),
            }
        })
    });
    match (batch, run) {
        (Ok(batch), _) => decoder.hand_over(
            batch,
            &Vec::from_iter(run.iter().map(|(index, _)| *index)),
            output,
        ),
        (Err(error), [(index, _)]) => output.reject(
            *index,
            format_args!("it does not fit its Avro schema: {error}"),
        ),
        (Err(_), _) => run
            .chunks(run.len().div_ceil(2))
            .try_for_each(|half| decode_or_halve(decoder, half, output)),
    }
}

//! The child's side of a format. It goes through the host's own framer and decoder, so all that they validate counts.

use std::io::{self, Cursor, Read};
use std::sync::{Arc, Barrier};

use hydrant_base::error::{Error, FailedAt, Result};
use hydrant_formats::arrow::Binary;
use hydrant_formats::frame::{Framer, Hasher, Input, ReadPosition};
use hydrant_formats::{Chunk, Content, FieldNames, InputPlan, Projection, Records};
use serde_json::{Map, Value};

use super::wire::{Decoded, Instance, Opening, Part, SplitReply};
use crate::conformance::wire::RecordBytes;
use crate::{Library, PluginFormat};

pub fn split(
    library: &Arc<Library>,
    opening: &Opening,
    file: &RecordBytes,
    from: Option<ReadPosition>,
) -> Result<SplitReply> {
    let plan = plan(library, opening)?;
    let mut parts = Vec::new();
    let mut cut = || {
        let input = || Input::decoded(Cursor::new(file.bytes()), &plan);
        // For a live input, each chunk is one part.
        let Some(mut framer) = Framer::open(
            Input {
                is_live: true,
                ..input()?
            },
            &plan,
        )?
        else {
            return Ok(());
        };
        if let Some(position) = from {
            let mut rest = input()?.reader;
            io::copy(&mut rest.by_ref().take(position.offset), &mut io::sink())?;
            framer.resume(position, rest, Hasher::default())?;
        }
        let mut chunk = Chunk::default();
        while framer.next(&mut chunk)? {
            parts.push(Part {
                message: RecordBytes::new(&chunk.data),
                records: chunk.part_records,
                end: framer.position(),
            });
            chunk.clear();
        }
        io::Result::Ok(())
    };
    let error = cut()
        .err()
        .map(|error| error.downcast().unwrap_or_else(Error::failed));
    Ok(SplitReply { parts, error })
}

pub fn decode(library: &Arc<Library>, instances: &[Instance]) -> Result<Vec<Vec<Decoded>>> {
    let start = Barrier::new(instances.len());
    std::thread::scope(|scope| {
        let spawn = |instance| {
            let start = &start;
            scope.spawn(move || {
                start.wait();
                run(library, instance)
            })
        };
        let threads: Vec<_> = instances.iter().map(spawn).collect();
        let results = threads.into_iter().map(|thread| thread.join());
        results
            .map(|result| {
                result.unwrap_or_else(|_| Err(Error::failed("a decoder's thread panicked")))
            })
            .collect()
    })
}

fn run(library: &Arc<Library>, instance: &Instance) -> Result<Vec<Decoded>> {
    let plan = plan(library, &instance.opening)?;
    let mut decoder = plan.format.decoder(&plan);
    let mut fields = FieldNames::default();
    fields.keeps_all = instance.opening.fields.is_none();
    for name in instance.opening.fields.iter().flatten() {
        fields.keep(name);
    }
    let mut results = Vec::new();
    for batch in &instance.batches {
        let mut chunk = Chunk {
            content: if instance.are_parts {
                Content::Parts
            } else {
                Content::Raw
            },
            ..Chunk::default()
        };
        for message in batch {
            chunk.data.extend(message.bytes());
            chunk.ends.push(
                chunk
                    .data
                    .len()
                    .try_into()
                    .failed_at("the input is too large")?,
            );
        }
        let mut decoded = vec![Decoded::default(); batch.len()];
        decoder.decode(&chunk, &mut fields, &mut |records| {
            gather(&records, &mut decoded)
        })?;
        results.extend(decoded);
    }
    Ok(results)
}

fn gather(records: &Records<'_>, decoded: &mut [Decoded]) -> Result<()> {
    for (row, location) in (0..).zip(records.locations) {
        let message = &mut decoded[location.entry as usize];
        if let Some((_, problem)) = records.failures.iter().find(|(failed, _)| *failed == row) {
            message.reject = Some(problem.reason.clone());
            continue;
        }
        let json = records.json(row);
        // To a job, a null and a missing field are the same. Which one a row has may depend on its batch.
        let without_nulls = |mut object: Map<String, Value>| {
            object.retain(|_, value| !value.is_null());
            Value::Object(object)
        };
        // Damage can make a row that is too deep for this parser, or holds too large a number.
        let as_text = |_| String::from_utf8_lossy(&json).into();
        message
            .rows
            .push(serde_json::from_slice(&json).map_or_else(as_text, without_nulls));
    }
    Ok(())
}

fn plan(library: &Arc<Library>, opening: &Opening) -> Result<Arc<InputPlan>> {
    let mut types = library.manifest.types.iter();
    let info = types
        .find(|info| info.name == opening.type_name)
        .ok_or_else(|| Error::failed("the library no longer has the type"))?;
    let format = PluginFormat::new(
        library.clone(),
        info,
        opening.config.clone(),
        Binary::Base64,
    );
    Ok(Arc::new(InputPlan {
        format: Arc::new(format),
        decoded: opening
            .fields
            .clone()
            .map_or(Projection::All, Projection::Only),
        ..InputPlan::default()
    }))
}

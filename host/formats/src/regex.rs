//! Lines that a regular expression cuts into cells, one for each of its groups.

use std::sync::Arc;

use hydrant_base::error::Result;
use hydrant_config::Object;
use hydrant_values::expr::java_regex;
use regex::{CaptureLocations, Regex};

use crate::delimited::{CellWriter, Delimited, Header, RawCell};
use crate::{Chunk, ChunkText, Consume, Decoder, FieldNames, Format, InputPlan, KeyPart};

#[derive(Debug)]
struct RegexFormat {
    regex: Regex,
    /// Its cells have the options that CSV's have.
    cells: Delimited,
}

pub fn read(spec: &Object<'_>) -> Option<Arc<dyn Format>> {
    let mut cells = Delimited::read(spec, ",")?.0;
    let pattern = spec.require("pattern")?;
    let text = pattern.text()?;
    // Alone first, so that an error shows the pattern as it was given.
    let regex =
        pattern.checked(java_regex(text).and_then(|_| java_regex(&format!("^(?:{text})$"))))?;
    let unnamed = cells.columns.len() + 1..regex.captures_len();
    cells
        .columns
        .extend(unnamed.map(|number| format!("column_{number}")));
    Some(Arc::new(RegexFormat { regex, cells }))
}

impl Format for RegexFormat {
    fn decoder(&self, plan: &Arc<InputPlan>) -> Box<dyn Decoder> {
        Box::new(RegexDecoder {
            plan: plan.clone(),
            regex: self.regex.clone(),
            groups: self.regex.capture_locations(),
            writer: CellWriter::new(&self.cells),
        })
    }

    fn has_field(&self, name: &str, _: Option<&Header>, _: &[u8]) -> bool {
        self.cells.columns.iter().any(|column| column == name)
    }

    fn key_part(&self) -> Option<KeyPart> {
        Some(KeyPart::FirstGroup(self.regex.clone()))
    }
}

struct RegexDecoder {
    plan: Arc<InputPlan>,
    regex: Regex,
    groups: CaptureLocations,
    writer: CellWriter,
}

impl Decoder for RegexDecoder {
    fn decode(
        &mut self,
        chunk: &Chunk,
        fields: &mut FieldNames,
        consume: Consume<'_>,
    ) -> Result<()> {
        let mut cells = Vec::new();
        ChunkText::new(chunk, self.plan.encoding).parse(fields, consume, |entry, records| {
            self.writer
                .start(self.writer.header.clone(), entry.clone(), records)?;
            records.for_each_line(entry, |records, range, line| {
                if self
                    .regex
                    .captures_read(&mut self.groups, &records.text[range.clone()])
                    .is_none()
                {
                    return records.reject(range, line, "it does not match inputFormat.pattern");
                }
                cells.clear();
                cells.extend((1..self.groups.len()).map(|group| {
                    let found = self.groups.get(group);
                    let (start, end) = found.unwrap_or_default();
                    // An empty match is the empty string, as `""` is, and a group that took no part is null.
                    RawCell {
                        start: range.start + start,
                        end: range.start + end,
                        is_quoted: found == Some((end, end)),
                    }
                }));
                self.writer.write(&cells, range, line, records)
            })
        })
    }
}

//! Lines that a regular expression cuts into cells, one for each of its groups.

mod first_try;

use std::ops::Range;
use std::sync::Arc;

use first_try::FirstTry;
use hydrant_base::error::Result;
use hydrant_base::vector::{Vectors, vectorized};
use hydrant_config::Object;
use hydrant_values::expr::java_regex;
use regex::{CaptureLocations, Regex};

use crate::delimited::{CellWriter, Delimited, Header, RawCell};
use crate::{Chunk, ChunkText, Consume, Decoder, FieldNames, Format, InputPlan, KeyPart};

/// The offset of a group that took no part.
const UNSET: usize = usize::MAX;

#[derive(Debug)]
struct RegexFormat {
    regex: Regex,
    first_try: Option<Arc<FirstTry>>,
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
    let first_try = FirstTry::new(regex.as_str()).map(Arc::new);
    Some(Arc::new(RegexFormat {
        regex,
        first_try,
        cells,
    }))
}

impl Format for RegexFormat {
    fn decoder(&self, plan: &Arc<InputPlan>) -> Box<dyn Decoder> {
        Box::new(RegexDecoder {
            plan: plan.clone(),
            matcher: Matcher {
                regex: self.regex.clone(),
                first_try: self.first_try.clone(),
                groups: self.regex.capture_locations(),
                marks: vec![UNSET; 2 * self.regex.captures_len()],
            },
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
    matcher: Matcher,
    writer: CellWriter,
}

struct Matcher {
    regex: Regex,
    first_try: Option<Arc<FirstTry>>,
    groups: CaptureLocations,
    /// The start and the end of each group.
    marks: Vec<usize>,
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
            vectorized(
                #[inline(always)]
                |vectors| {
                    records.for_each_line(
                        entry,
                        #[inline(always)]
                        |records, range, line| {
                            if !self.matcher.matches(vectors, records.text, range.clone()) {
                                return records.reject(
                                    range,
                                    line,
                                    "it does not match inputFormat.pattern",
                                );
                            }
                            cells.clear();
                            cells.extend(self.matcher.marks[2..].as_chunks().0.iter().map(
                                |marks| match *marks {
                                    // An empty match is the empty string, as `""` is, and a group that took no part is null.
                                    [UNSET, _] => RawCell {
                                        start: range.start,
                                        end: range.start,
                                        is_quoted: false,
                                    },
                                    [start, end] => RawCell {
                                        start,
                                        end,
                                        is_quoted: start == end,
                                    },
                                },
                            ));
                            self.writer.write(&cells, range, line, records)
                        },
                    )
                },
            )
        })
    }
}

impl Matcher {
    #[inline(always)]
    fn matches(&mut self, vectors: Vectors, text: &str, line: Range<usize>) -> bool {
        self.marks.fill(UNSET);
        match &self.first_try {
            Some(first_try)
                if first_try.matches(vectors, text.as_bytes(), line.clone(), &mut self.marks) =>
            {
                true
            }
            _ => self.matches_in_any_way(text, line),
        }
    }

    fn matches_in_any_way(&mut self, text: &str, line: Range<usize>) -> bool {
        let found = self
            .regex
            .captures_read(&mut self.groups, &text[line.clone()]);
        for (group, marks) in self.marks.as_chunks_mut().0.iter_mut().enumerate() {
            let in_text = |(start, end)| [line.start + start, line.start + end];
            *marks = self.groups.get(group).map_or([UNSET; 2], in_text);
        }
        found.is_some()
    }
}

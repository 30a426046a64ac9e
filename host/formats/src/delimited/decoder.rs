//! Walks a chunk of delimited text, record by record.

use std::ops::Range;
use std::sync::Arc;

use hydrant_base::error::Result;

use super::cells::Flaw;
use super::run_reader::{RunReader, undouble_quotes};
use super::{CellWriter, Delimited, Header, RawCell, Title};
use crate::frame::lines;
use crate::run::{Line, Run};
use crate::{Chunk, ChunkText, Consume, Decoder, FieldNames, InputPlan, Numerals, RecordBuilder};

pub struct DelimitedDecoder {
    plan: Arc<InputPlan>,
    format: Delimited,
    writer: CellWriter,
    cells: Vec<RawCell>,
    run: Run,
    run_reader: RunReader,
}

impl Decoder for DelimitedDecoder {
    fn decode(
        &mut self,
        chunk: &Chunk,
        fields: &mut FieldNames,
        consume: Consume<'_>,
    ) -> Result<()> {
        ChunkText::new(chunk, self.plan.encoding).parse(fields, consume, |entry, records| {
            match &chunk.header {
                Some(header) => {
                    if chunk.positions.first() == Some(&header.first_line) {
                        records.passed_over.push(header.title.clone());
                    }
                    self.read_rows(header.clone(), entry, 0, records)
                }
                None => self.read_with_own_header(entry, records),
            }
        })
    }
}

impl DelimitedDecoder {
    pub fn new(format: &Delimited, plan: &Arc<InputPlan>) -> Self {
        Self {
            plan: plan.clone(),
            format: format.clone(),
            writer: CellWriter::new(format),
            cells: Vec::new(),
            run: Run::new(undouble_quotes),
            run_reader: RunReader::new(),
        }
    }

    /// The entry starts with its header, if the format has headers.
    fn read_with_own_header(
        &mut self,
        entry: Range<usize>,
        records: &mut RecordBuilder<'_>,
    ) -> Result<()> {
        let bytes = &records.bytes()[entry.clone()];
        let has_header = self.format.columns.is_empty() || self.format.skipped_rows > 0;
        if !has_header || lines::unpadded(bytes).trim_ascii().is_empty() {
            return self.read_rows(self.writer.header.clone(), entry, 0, records);
        }
        match self.plan.find_header(&self.format, bytes, true) {
            // Such a header is a reject too, like each row under it.
            Some((header, _)) if header.problem.is_some() => {
                self.read_rows(header, entry, 0, records)
            }
            Some((header, body)) if !bytes[body..].trim_ascii().is_empty() => {
                records.passed_over.push(header.title.clone());
                let first_line = lines::count_breaks(&bytes[..body]) as u32;
                self.read_rows(header, entry.start + body..entry.end, first_line, records)
            }
            // A stream of single rows would otherwise vanish, each taken for a header.
            _ => {
                records.set_header(None, Numerals::default())?;
                let reason = "it has no row after its header; if messages have no header, give inputFormat.columns";
                records.reject(entry, 0, reason)
            }
        }
    }

    fn read_rows(
        &mut self,
        header: Arc<Header>,
        rows: Range<usize>,
        line: u32,
        records: &mut RecordBuilder<'_>,
    ) -> Result<()> {
        self.writer.start(header, rows.clone(), records)?;
        let (bytes, writer) = (&records.bytes()[..rows.end], &self.writer);
        let text = records
            .is_utf8(rows.clone())
            .then(|| &records.text[..rows.end]);
        records.read_in_runs(
            &mut self.run,
            (
                Line {
                    start: rows.start,
                    number: line,
                },
                rows.end,
            ),
            |run, start, records| match text {
                Some(text) => self.run_reader.read(run, (text, start), writer, records),
                None => run.start(std::iter::empty()),
            },
            |line, records| read_record(bytes, line, writer, &mut self.cells, records),
        )
    }
}

/// Returns the line after it.
fn read_record(
    bytes: &[u8],
    Line {
        start,
        number: line,
    }: Line,
    writer: &CellWriter,
    cells: &mut Vec<RawCell>,
    records: &mut RecordBuilder<'_>,
) -> Result<Line> {
    let header = &writer.header;
    let header_line = if header.columns.len() > 1 {
        header.text.as_deref().map(str::as_bytes)
    } else {
        None
    };
    let start = lines::after_padding(bytes, start);
    let record = header.dialect.split(bytes, start, cells);
    let (range, raw) = (start..record.end, &bytes[start..record.end]);
    match (&header.problem, record.flaw) {
        (Some(_), _) if header.dialect.is_blank(raw) => {}
        (Some(problem), _) => records.reject(range, line, problem)?,
        // Files were joined.
        _ if Some(raw) == header_line => records.passed_over.push(Title {
            rows: 1,
            unexpected: None,
        }),
        _ if !records.is_utf8(range.clone()) => records.reject_encoding(range, line)?,
        (_, Some(Flaw::UnclosedQuote)) => {
            records.reject(range, line, "a quote in it is never closed")?
        }
        (_, Some(Flaw::TooManyCells)) => {
            records.reject(range, line, "it has more than the limit of 100,000 cells")?
        }
        _ if cells.iter().all(|cell| cell.is_blank(bytes)) => {}
        _ => writer.write(cells, range, line, records)?,
    }
    let inner_breaks = if record.has_quotes {
        lines::count_breaks(raw) as u32
    } else {
        0
    };
    Ok(Line {
        start: record.next,
        number: line + 1 + inner_breaks,
    })
}

//! The ABI's `Batch`, which only the loader sees: how one is validated, and how it trades buffers with a [`Chunk`].

use std::mem::take;

use hydrant_abi::{Batch, flag, framing};
use hydrant_base::secrets::mask;
use hydrant_formats::{Chunk, Content, Framing, SideField, Unreadable};

/// An empty batch for a plugin to fill, made of a cleared chunk's buffers.
pub fn from_buffers(chunk: &mut Chunk) -> Batch {
    Batch {
        data: take(&mut chunk.data).into(),
        ends: take(&mut chunk.ends).into(),
        positions: take(&mut chunk.positions).into(),
        times: take(&mut chunk.times).into(),
        ..Batch::default()
    }
}

/// Fails with what is wrong with the batch. Buffers that the host lent come back without a copy.
pub fn into_chunk(batch: Batch) -> Result<Chunk, &'static str> {
    validate(&batch)?;
    let has_flag = |flag: u32| batch.flags & flag != 0;
    // The origin and the reasons may be stored with a reject, so secrets are masked in them.
    let unreadable = batch.unreadable.iter().map(|record| Unreadable {
        entry: record.record,
        reason: mask(&record.reason),
    });
    let side_fields = batch.side.into_iter().map(|column| SideField {
        name: column.name.into(),
        entries: column.records.into(),
        ends: column.ends.into(),
        text: column.text.into(),
    });
    Ok(Chunk {
        modified: None,
        lacks_lone_returns: false,
        room: Vec::new(),
        part_records: 0,
        data: batch.data.into(),
        framing: if batch.framing == framing::LINES {
            Framing::Lines
        } else {
            Framing::Messages
        },
        content: if has_flag(flag::JSON) {
            Content::Json
        } else {
            Content::Raw
        },
        ends: batch.ends.into(),
        origin: mask(&batch.origin),
        positions: batch.positions.into(),
        times: batch.times.into(),
        unreadable: unreadable.collect(),
        side_fields: side_fields.collect(),
        header: None,
        is_boundary: has_flag(flag::BOUNDARY),
        wants_commit: has_flag(flag::COMMIT_NOW),
    })
}

fn validate(batch: &Batch) -> Result<(), &'static str> {
    let require = |holds: bool, problem| if holds { Ok(()) } else { Err(problem) };
    let divides = |ends: &[u32], length: usize| {
        ends.is_sorted() && ends.last().map_or(0, |&end| end as usize) == length
    };
    require(batch.data.len() <= Batch::MAX_BYTES, "it is over 1 GiB")?;
    match batch.framing {
        framing::RECORDS => require(
            divides(&batch.ends, batch.data.len()),
            "its record ends do not divide its bytes",
        )?,
        framing::LINES => require(batch.ends.is_empty(), "it holds both lines and record ends")?,
        _ => return Err("its framing is unknown"),
    }
    let count = batch.len();
    require(
        [0, count].contains(&batch.positions.len()),
        "only some records have a position",
    )?;
    require(
        [0, count].contains(&batch.times.len()),
        "only some records have a time",
    )?;
    let are_records = |indices: &[u32]| {
        indices.is_sorted_by(|a, b| a < b)
            && indices.last().is_none_or(|&last| (last as usize) < count)
    };
    let unreadable: Vec<_> = batch.unreadable.iter().map(|mark| mark.record).collect();
    require(
        are_records(&unreadable),
        "it marks records that it does not hold",
    )?;
    batch.side.iter().try_for_each(|column| {
        let is_whole =
            column.records.len() == column.ends.len() && divides(&column.ends, column.text.len());
        require(
            is_whole && are_records(&column.records),
            "a side column does not match its records",
        )
    })
}

#[cfg(test)]
#[test]
fn a_batch_that_passes_validation_can_be_read_without_a_panic() {
    let mut random = fastrand::Rng::with_seed(4);
    let mut passed = 0;
    for _ in 0..20_000 {
        let mut numbers = || (0..random.usize(..3)).map(|_| random.u32(..4)).collect();
        let side = hydrant_abi::SideColumn {
            records: numbers(),
            ends: numbers(),
            text: "é".into(),
            ..Default::default()
        };
        let mut batch = Batch {
            ends: numbers(),
            framing: random.u32(..3),
            data: vec![0; random.usize(..4)].into(),
            ..Batch::default()
        };
        batch.side.extend(random.bool().then_some(side));
        let length = batch.data.len();
        if let Ok(chunk) = into_chunk(batch) {
            let bytes: usize = (0..chunk.entry_count())
                .map(|entry| chunk.entry(entry).len())
                .sum();
            assert_eq!(bytes, length);
            for field in &chunk.side_fields {
                assert!(field.value(0).is_none_or(|text| "é".contains(text)));
            }
            passed += 1;
        }
    }
    assert!((1000..10_000).contains(&passed), "{passed}");
}

#[cfg(test)]
#[test]
fn a_chunk_gets_back_the_buffer_that_it_lent() {
    let mut chunk = Chunk::default();
    chunk.data.reserve(64);
    let address = chunk.data.as_ptr();
    let mut batch = from_buffers(&mut chunk);
    batch.data.extend_from_copy_slice(b"{}");
    batch.ends.push(2);
    let chunk = into_chunk(batch).unwrap();
    assert_eq!((chunk.data.as_ptr(), chunk.entry(0)), (address, &b"{}"[..]));
}

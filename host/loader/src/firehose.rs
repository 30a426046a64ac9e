//! The safe side of one connection. Every error names the type, and every batch is validated.

use std::time::Duration;

use abi_stable::sabi_trait::TD_Opaque;
use hydrant_abi::message::{Advance, Connect};
use hydrant_abi::{Batch, Failure, FirehoseBox, HostBox, Outcome, framing, remedy, state};

use super::stored_urls::StoredUrls;
use super::{Library, Services};
use hydrant_base::error::{Error, FailedAt, Kind, Result};
use hydrant_base::secrets::mask;
use hydrant_base::text::printable;

/// What a source says of itself after a fill, whether or not the batch holds records.
#[derive(serde::Serialize, serde::Deserialize, Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Ready,
    Idle,
    Ended,
}

pub struct Firehose {
    inner: FirehoseBox,
    type_name: String,
    urls: StoredUrls,
}

impl Firehose {
    pub fn connect(library: &Library, request: &Connect, services: Services) -> Result<Self> {
        let mut request = request.clone();
        let urls = StoredUrls::restoring(&mut request);
        let payload = serde_json::to_vec(&request).map_err(Error::failed)?;
        let connected = library.root.connect()(
            payload.as_slice().into(),
            HostBox::from_value(services, TD_Opaque),
        );
        let type_name = request.type_name;
        Ok(Self {
            inner: named(connected, &type_name)?,
            type_name,
            urls,
        })
    }

    pub fn fill(&mut self, batch: &mut Batch, timeout: Duration) -> Result<State> {
        let millis = timeout
            .as_micros()
            .div_ceil(1000)
            .try_into()
            .unwrap_or(u32::MAX);
        let reported = named(self.inner.fill(batch, millis), &self.type_name)?;
        validate(batch).failed_at(format!(
            "{}: the plugin gave a broken batch",
            self.type_name
        ))?;
        // These texts may be stored with a reject.
        for text in batch
            .unreadable
            .iter_mut()
            .map(|mark| &mut mark.reason)
            .chain([&mut batch.origin])
        {
            *text = mask(text).into();
        }
        match reported {
            state::READY => Ok(State::Ready),
            state::IDLE => Ok(State::Idle),
            state::ENDED => Ok(State::Ended),
            other => Err(Error::failed(format!(
                "{}: the plugin reported the unknown state {other}",
                self.type_name
            ))),
        }
    }

    pub fn commit(&mut self, sequence: u64) -> Result<Advance> {
        let advance = named(self.inner.commit(sequence), &self.type_name)?;
        let place = format!("{}: the plugin's position cannot be read", self.type_name);
        Ok(self
            .urls
            .masked(serde_json::from_slice(&advance).failed_at(place)?))
    }

    pub fn committed(&mut self, sequence: u64) -> Result<()> {
        named(self.inner.committed(sequence), &self.type_name)
    }

    pub fn deactivate(&mut self) -> Result<()> {
        named(self.inner.deactivate(), &self.type_name)
    }

    pub fn close(&mut self) -> Result<()> {
        named(self.inner.close(), &self.type_name)
    }
}

fn named<T>(outcome: Outcome<T>, type_name: &str) -> Result<T> {
    outcome
        .into_result()
        .map_err(|failure| from_failure(failure).at(type_name))
}

pub(crate) fn from_failure(failure: Failure) -> Error {
    let kind = match failure.remedy {
        remedy::FIX_CONFIG => Kind::Usage,
        remedy::RETRY => Kind::Retry,
        remedy::FENCED => Kind::Fenced,
        _ => Kind::Failed,
    };
    Error::new(kind, printable(&mask(&failure.message)))
}

fn validate(batch: &Batch) -> std::result::Result<(), &'static str> {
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
        if validate(&batch).is_ok() {
            let bytes: usize = (0..batch.len())
                .map(|index| batch.record(index).len())
                .sum();
            assert_eq!(bytes, batch.data.len());
            batch
                .side
                .iter()
                .for_each(|column| assert!(column.value(0).is_none_or(|text| "é".contains(text))));
            passed += 1;
        }
    }
    assert!((1000..10_000).contains(&passed), "{passed}");
}

//! Reads request bodies within limits of size, time and total memory.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::body::{Body, Incoming};
use tokio::time::{Instant, timeout, timeout_at};

use crate::{Reply, Settings};

/// The bodies of all unanswered requests together may be this large, or two of the largest if that is more.
const MAX_BUFFERED_BYTES: usize = 256 << 20;
/// A length that is only announced does not count towards that, so it reserves no more than this.
const MAX_RESERVED_BYTES: u64 = 256 << 10;
/// A sender that pauses this long within a body is taken for dead.
const MAX_PAUSE: Duration = Duration::from_secs(30);
/// A sender that dribbles must not keep its share of the memory for ever.
const MAX_TIME: Duration = Duration::from_secs(120);
/// Most clients read the reply only after they have sent the whole body.
const DISCARD_TIME: Duration = Duration::from_secs(5);

/// One request's share of the bytes that the listener holds, given back on drop.
pub(crate) struct MemoryReservation<'a> {
    total: &'a AtomicUsize,
    bytes: usize,
}

impl<'a> MemoryReservation<'a> {
    pub(crate) fn of(total: &'a AtomicUsize) -> Self {
        Self { total, bytes: 0 }
    }

    /// Returns the new total.
    fn grow(&mut self, bytes: usize) -> usize {
        self.bytes += bytes;
        self.total.fetch_add(bytes, Ordering::Relaxed) + bytes
    }
}

impl Drop for MemoryReservation<'_> {
    fn drop(&mut self) {
        self.total.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

pub(crate) async fn read(
    body: &mut Incoming,
    settings: &Settings,
    reservation: &mut MemoryReservation<'_>,
) -> Result<Bytes, Reply> {
    let limit = settings.max_body_bytes;
    let stalled = |_| {
        Reply::error(
            StatusCode::REQUEST_TIMEOUT,
            "timeout",
            "the body arrives too slowly",
        )
    };
    let mut whole = Vec::with_capacity(body.size_hint().lower().min(MAX_RESERVED_BYTES) as usize);
    let deadline = Instant::now() + MAX_TIME;
    while let Some(frame) = timeout_at(deadline.min(Instant::now() + MAX_PAUSE), body.frame())
        .await
        .map_err(stalled)?
    {
        let frame = frame.map_err(|error| {
            Reply::malformed(format!("the body is cut short or broken: {error}"))
        })?;
        let Some(data) = frame.data_ref() else {
            continue;
        };
        if whole.len() + data.len() > limit {
            return Err(settings.too_large());
        }
        if reservation.grow(data.len()) > MAX_BUFFERED_BYTES.max(limit.saturating_mul(2)) {
            return Err(Reply::try_later(
                "busy",
                "too many bytes are arriving at once",
            ));
        }
        whole.extend_from_slice(data);
    }
    Ok(whole.into())
}

/// Lets the sender of a refused body finish, so that it sees the refusal and not a reset connection.
pub(crate) async fn discard(body: &mut Incoming) {
    let _ = timeout(DISCARD_TIME, async {
        while let Some(Ok(_)) = body.frame().await {}
    })
    .await;
}

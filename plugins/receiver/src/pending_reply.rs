//! The answer to a request, which goes out once every data source that it names has stored its part.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use hydrant_listener::{Reply, Responder};
use serde_json::json;

/// Whose reply the sender expects.
#[derive(Clone, Copy)]
pub(crate) enum Api {
    Tranquility { is_async: bool },
    EventReceiver,
}

/// It answers when it is dropped: 200 if every part was settled, and else 503.
pub(crate) struct PendingReply {
    responder: Option<Responder>,
    api: Api,
    received: u64,
    stored: AtomicU64,
    unsettled: AtomicUsize,
    was_skipped: AtomicBool,
}

impl PendingReply {
    pub(crate) fn new(responder: Responder, api: Api, received: u64, parts: usize) -> Self {
        Self {
            responder: Some(responder),
            api,
            received,
            stored: 0.into(),
            unsettled: parts.into(),
            was_skipped: false.into(),
        }
    }

    /// `None` for a part that an earlier request has stored.
    pub(crate) fn settle(&self, stored: Option<u64>) {
        self.stored
            .fetch_add(stored.unwrap_or(0), Ordering::Relaxed);
        self.was_skipped
            .fetch_or(stored.is_none(), Ordering::Relaxed);
        self.unsettled.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Drop for PendingReply {
    fn drop(&mut self) {
        if *self.unsettled.get_mut() > 0 {
            return;
        }
        let Some(responder) = self.responder.take() else {
            return;
        };
        let stored = *self.stored.get_mut();
        let mut body = match self.api {
            Api::EventReceiver => json!({"eventCount": stored}),
            Api::Tranquility { is_async } => {
                json!({"result": {"received": self.received, "sent": if is_async { 0 } else { stored }}})
            }
        };
        if *self.was_skipped.get_mut() {
            body["skipped"] = true.into();
        }
        responder.send(Reply::ok(body));
    }
}

//! Answers, which are always JSON.

use std::fmt::Display;

use axum::response::{IntoResponse, Response};
use hyper::StatusCode;
use hyper::header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use serde_json::{Value, json};
use tokio::sync::oneshot;

/// A status and a JSON body.
#[derive(Debug)]
pub struct Reply {
    status: StatusCode,
    body: Value,
}

impl Reply {
    /// 200.
    pub fn ok(body: Value) -> Self {
        Self {
            status: StatusCode::OK,
            body,
        }
    }

    /// A refusal: a `kind` for programs, and a message for people.
    pub fn error(status: StatusCode, kind: &str, message: impl Display) -> Self {
        Self {
            status,
            body: json!({"error": kind, "message": message.to_string()}),
        }
    }

    /// 400.
    pub fn malformed(message: impl Display) -> Self {
        Self::error(StatusCode::BAD_REQUEST, "malformed", message)
    }

    /// 503, with `Retry-After`.
    pub fn try_later(kind: &str, message: impl Display) -> Self {
        Self::error(StatusCode::SERVICE_UNAVAILABLE, kind, message)
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let mut response = (self.status, self.body.to_string()).into_response();
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        match self.status {
            StatusCode::SERVICE_UNAVAILABLE => {
                headers.insert(RETRY_AFTER, HeaderValue::from_static("1"))
            }
            StatusCode::UNAUTHORIZED => {
                headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            _ => None,
        };
        response
    }
}

/// The way back to one client, from any thread. Dropping it answers 503, so nothing is ever acknowledged by accident.
pub struct Responder(oneshot::Sender<Reply>);

impl Responder {
    /// Sends the reply. A client that has gone away will ask again.
    pub fn send(self, reply: Reply) {
        let _ = self.0.send(reply);
    }
}

/// Waits for the reply of whoever `pass_on` gives the responder to.
pub async fn reply_from(pass_on: impl FnOnce(Responder)) -> Reply {
    let (sender, reply) = oneshot::channel();
    pass_on(Responder(sender));
    reply.await.unwrap_or_else(|_| {
        Reply::try_later("stopping", "the host is stopping or cannot store input")
    })
}

/// The same for `work` that blocks or computes. It runs in the listener's small pool of threads.
pub async fn reply_from_pool(work: impl FnOnce(Responder) + Send + 'static) -> Reply {
    reply_from(|responder| drop(tokio::task::spawn_blocking(|| work(responder)))).await
}

//! Answers, which are always JSON.

use std::fmt::Display;

use bytes::Bytes;
use http_body_util::Full;
use hyper::header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use hyper::{Response, StatusCode};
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

    pub(crate) fn into_response(self) -> Response<Full<Bytes>> {
        let mut response = Response::new(Full::from(self.body.to_string()));
        *response.status_mut() = self.status;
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

/// The way back to one client.
pub struct Responder(pub(crate) oneshot::Sender<Reply>);

impl Responder {
    /// Sends the reply. A client that has gone away will ask again.
    pub fn send(self, reply: Reply) {
        let _ = self.0.send(reply);
    }
}

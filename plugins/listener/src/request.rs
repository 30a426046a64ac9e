//! A request as a route's handler gets it.

use axum::body::Body;
use axum::extract::FromRequestParts;
use bytes::Bytes;
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::Reply;

/// All but the characters that the fixed parts of routes are spelled with.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');

/// An authorised request, read to its end.
#[derive(Clone)]
pub struct Request {
    /// The method, URI and headers.
    pub head: Parts,
    /// The whole body.
    pub body: Bytes,
    /// When the body's end arrived, in epoch milliseconds.
    pub received: i64,
}

impl Request {
    /// A 405 for any other method. Routes take `any` method and call this, since axum's own 405 has no JSON body.
    pub fn require(&self, method: Method) -> Result<(), Reply> {
        let refusal = format_args!("{} takes {method}", self.head.uri.path());
        if self.head.method == method {
            Ok(())
        } else {
            Err(Reply::error(
                StatusCode::METHOD_NOT_ALLOWED,
                "method",
                refusal,
            ))
        }
    }

    /// The `Content-Type` without its parameters, in lower case.
    pub fn content_type(&self) -> Option<String> {
        let value = self.header("content-type")?;
        Some(
            value
                .split_once(';')
                .map_or(value, |(kind, _)| kind)
                .trim()
                .to_ascii_lowercase(),
        )
    }

    /// A header's value, if it is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    /// The 404 for a path that no route has. `advice` says where to send requests.
    pub fn no_route(&self, advice: &str) -> Reply {
        let message = format!("no route {}; {advice}", self.head.uri.path());
        Reply::error(StatusCode::NOT_FOUND, "route", message)
    }

    /// What the router is given: a path to match, with this request attached for the handler.
    pub(crate) fn into_routable(self) -> hyper::Request<Body> {
        let mut routable = hyper::Request::new(Body::empty());
        // A path that is too long once it is escaped stays `/`, which no route has.
        if let Ok(path) = normalized(self.head.uri.path()).parse() {
            *routable.uri_mut() = path;
        }
        routable.extensions_mut().insert(self);
        routable
    }
}

impl<S: Sync> FromRequestParts<S> for Request {
    type Rejection = StatusCode;

    async fn from_request_parts(routable: &mut Parts, _: &S) -> Result<Self, StatusCode> {
        let request = routable.extensions.remove();
        request.ok_or(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

/// Spells a path in one way: with no slashes to spare at its ends, and with valid UTF-8 behind its escapes. So the
/// extractor `Path` never refuses one.
fn normalized(path: &str) -> String {
    let mut normalized = String::new();
    for segment in path.trim_matches('/').split('/') {
        let text = percent_decode_str(segment).decode_utf8_lossy();
        normalized.push('/');
        normalized.extend(utf8_percent_encode(&text, ESCAPED));
    }
    normalized
}

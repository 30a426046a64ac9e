//! The HTTP listener that push plugins share: who may call, the limits and a thread to run on.
//!
//! A handler gets each request with its whole body, and must not block. It answers through the
//! [`Responder`], from any thread. A responder that is dropped answers 503, so nothing is ever
//! acknowledged by accident.

mod body;
pub mod client;
mod connections;
mod framing;
mod reply;
mod server;

use std::net::{SocketAddr, ToSocketAddrs};

use bytes::Bytes;
use hydrant_plugin::{Error, Result, Secret};
pub use hyper::{Method, StatusCode};

pub use framing::{Framing, LENGTH_PREFIXED, RecordCursor};
pub use reply::{Reply, Responder};
pub use server::Listener;

/// Where to listen, and what to let in.
#[derive(Clone)]
pub struct Settings {
    /// `host:port`.
    pub listen: String,
    /// What requests must send as a bearer token.
    pub token: Option<Secret>,
    /// The largest body.
    pub max_body_bytes: usize,
    /// The config key that sets `max_body_bytes`, which a 413 names.
    pub max_body_setting: &'static str,
}

impl Settings {
    /// Checks the settings and resolves `listen`. Any address but loopback needs a token.
    pub fn checked_address(&self) -> Result<SocketAddr> {
        if !(1..=1 << 30).contains(&self.max_body_bytes) {
            return Err(Error::config(format!(
                "{}: it must be between 1 byte and 1 GiB",
                self.max_body_setting
            )));
        }
        let listen = &self.listen;
        let address = listen
            .to_socket_addrs()
            .ok()
            .and_then(|mut found| found.next())
            .ok_or_else(|| {
                Error::config(format!(
                    "listen: \"{listen}\" is not a host and port, such as \"127.0.0.1:8210\""
                ))
            })?;
        match &self.token {
            Some(token) if token.expose().is_empty() => Err(Error::config("token: it is empty")),
            None if !address.ip().is_loopback() => Err(Error::config(format!(
                "token: other machines can reach {listen}, so it needs a token, such as \"${{env:HYDRANT_TOKEN}}\""
            ))),
            _ => Ok(address),
        }
    }

    /// The 413 for a body past the limit.
    pub fn too_large(&self) -> Reply {
        let (limit, setting) = (self.max_body_bytes, self.max_body_setting);
        let message = format!("the body is over {limit} bytes; send less or raise \"{setting}\"");
        Reply::error(StatusCode::PAYLOAD_TOO_LARGE, "too-large", message)
    }
}

/// An authorised request, read to its end.
pub struct Request {
    /// The method, URI and headers.
    pub head: hyper::http::request::Parts,
    /// The whole body.
    pub body: Bytes,
    /// When the body's end arrived, in epoch milliseconds.
    pub received: i64,
}

impl Request {
    /// A 405 for any other method.
    pub fn require(&self, method: Method) -> std::result::Result<(), Reply> {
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
}

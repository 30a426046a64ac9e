//! Errors in the shape that Druid's clients take apart.

use std::fmt::Display;

use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use hydrant_base::error::{Error, Kind};
use hydrant_base::secrets;
use serde_json::json;

use super::JSON;
use crate::query::Interruption;

pub struct Failure {
    status: StatusCode,
    /// Druid's words for those that a client may want to tell apart.
    class: Option<(&'static str, &'static str)>,
    message: String,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self {
            status,
            class: None,
            message: secrets::mask(&message.to_string()),
        }
    }

    pub fn of(error: &Error, interruption: Option<Interruption>) -> Self {
        let (status, class) = match interruption {
            Some(Interruption::TimedOut) => (
                StatusCode::GATEWAY_TIMEOUT,
                ("Query timeout", "QueryTimeoutException"),
            ),
            Some(Interruption::Cancelled) => (
                StatusCode::INTERNAL_SERVER_ERROR,
                ("Query cancelled", "QueryInterruptedException"),
            ),
            Some(Interruption::OutOfMemory) => (
                StatusCode::BAD_REQUEST,
                ("Resource limit exceeded", "ResourceLimitExceededException"),
            ),
            None if error.kind == Kind::Usage => return Self::new(StatusCode::BAD_REQUEST, error),
            None => return Self::new(StatusCode::INTERNAL_SERVER_ERROR, error),
        };
        Self {
            class: Some(class),
            ..Self::new(status, error)
        }
    }

    pub fn too_many(message: impl Display) -> Self {
        let class = Some(("Query capacity exceeded", "QueryCapacityExceededException"));
        Self {
            class,
            ..Self::new(StatusCode::TOO_MANY_REQUESTS, message)
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let (persona, category, code) = match self.status {
            StatusCode::GATEWAY_TIMEOUT => ("OPERATOR", "TIMEOUT", "legacyQueryException"),
            StatusCode::TOO_MANY_REQUESTS => {
                ("OPERATOR", "CAPACITY_EXCEEDED", "legacyQueryException")
            }
            StatusCode::INTERNAL_SERVER_ERROR if self.class.is_some() => {
                ("OPERATOR", "CANCELED", "legacyQueryException")
            }
            StatusCode::INTERNAL_SERVER_ERROR => ("OPERATOR", "RUNTIME_FAILURE", "general"),
            StatusCode::UNAUTHORIZED => ("USER", "UNAUTHORIZED", "general"),
            StatusCode::NOT_FOUND => ("USER", "NOT_FOUND", "notFound"),
            _ => ("USER", "INVALID_INPUT", "invalidInput"),
        };
        let (error, class) = self.class.unwrap_or(("druidException", "QueryException"));
        let body = json!({
            "error": error,
            "errorCode": code,
            "persona": persona,
            "category": category,
            "errorMessage": self.message,
            "errorClass": format!("org.apache.druid.query.{class}"),
            "host": null,
            "context": {},
        });
        (self.status, [(CONTENT_TYPE, JSON)], body.to_string()).into_response()
    }
}

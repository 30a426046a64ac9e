//! Asks an identity provider for a token, and tells its outage from its refusal.

use std::error::Error as _;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use hydrant_plugin::{Error, Result};
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use reqwest::{Certificate, Client, Identity, RequestBuilder, StatusCode};
use serde_json::Value;
use url::Url;
use url::form_urlencoded::byte_serialize;

use super::{Assertion, Token};
use crate::stores::{Stores, pem};

/// A token has a few kB.
const MAX_ANSWER_BYTES: usize = 1 << 20;

/// The codes of RFC 6749 that say what to change. Other words of an answer may repeat the request, and are not shown.
const REFUSALS: [&str; 7] = [
    "access_denied",
    "invalid_client",
    "invalid_grant",
    "invalid_request",
    "invalid_scope",
    "unauthorized_client",
    "unsupported_grant_type",
];

pub(crate) struct Provider {
    pub(crate) url: Url,
    pub(crate) grant: Grant,
    pub(crate) scope: Option<String>,
    pub(crate) stores: Stores,
    pub(crate) timeout: Duration,
}

pub(crate) enum Grant {
    Credentials {
        id: String,
        secret: String,
        /// Whether these and the scope are URL-encoded. Java leaves that to the user, as providers differ.
        is_encoded: bool,
    },
    Assertion(Assertion),
}

impl Provider {
    pub(super) fn fetch(&self) -> Result<Token> {
        let request = self.request(&self.client()?)?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        runtime
            .map_err(Error::retry)?
            .block_on(send(request))
            .and_then(|(status, body)| self.judge(status, &body))
            .map_err(|error| {
                error.context(format!(
                    "the identity provider at {}",
                    self.url.origin().ascii_serialization()
                ))
            })
    }

    fn client(&self) -> Result<Client> {
        let unusable = |error: reqwest::Error| {
            Error::config(format!(
                "cannot use the certificates for the identity provider: {}",
                causes(&error)
            ))
        };
        // A redirect could lead the credentials anywhere.
        let mut builder = Client::builder()
            .timeout(self.timeout)
            .redirect(reqwest::redirect::Policy::none());
        if self.url.scheme() == "http" {
            // A proxy would read the secret. And the system need have no certificates for this.
            return builder
                .no_proxy()
                .tls_certs_only([])
                .build()
                .map_err(unusable);
        }
        let trusted = pem::of_certificates(&self.stores.trusted_certificates()?)?;
        if !trusted.is_empty() {
            builder = builder.tls_certs_only(
                Certificate::from_pem_bundle(trusted.as_bytes()).map_err(unusable)?,
            );
        }
        let own = self.stores.own.read()?;
        if let Some(key) = &own.key {
            let both = pem::of_key(key)? + &pem::of_certificates(&own.certificates)?;
            builder = builder.identity(Identity::from_pem(both.as_bytes()).map_err(unusable)?);
        }
        builder.build().map_err(unusable)
    }

    fn request(&self, client: &Client) -> Result<RequestBuilder> {
        let mut request = client
            .post(self.url.clone())
            .header(ACCEPT, "application/json")
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let is_encoded = !matches!(
            self.grant,
            Grant::Credentials {
                is_encoded: false,
                ..
            }
        );
        let encoded = |text: &str| match is_encoded {
            true => String::from_iter(byte_serialize(text.as_bytes())),
            false => text.into(),
        };
        let mut form = match &self.grant {
            Grant::Credentials { id, secret, .. } => {
                let both = BASE64_STANDARD.encode(format!("{}:{}", encoded(id), encoded(secret)));
                request = request.header(AUTHORIZATION, format!("Basic {both}"));
                "grant_type=client_credentials".into()
            }
            Grant::Assertion(assertion) => {
                format!(
                    "grant_type={}&assertion={}",
                    encoded(Assertion::GRANT_TYPE),
                    encoded(&assertion.text()?)
                )
            }
        };
        if let Some(scope) = &self.scope {
            form = format!("{form}&scope={}", encoded(scope));
        }
        Ok(request.body(form))
    }

    fn judge(&self, status: StatusCode, body: &[u8]) -> Result<Token> {
        let answer: Value = serde_json::from_slice(body).unwrap_or_default();
        let code = answer["error"].as_str().unwrap_or_default();
        let refusal = REFUSALS.iter().find(|known| **known == code);
        if status.is_server_error()
            || matches!(status.as_u16(), 408 | 425 | 429)
            || ["server_error", "temporarily_unavailable"].contains(&code)
        {
            return Err(Error::retry(format!("it answers {status}")));
        }
        if refusal.is_some() || matches!(status.as_u16(), 400 | 401 | 403) {
            let code = refusal.map(|code| format!(", {code}")).unwrap_or_default();
            let keys = match self.grant {
                Grant::Credentials { .. } => "the client's id and secret",
                Grant::Assertion(_) => "sasl.oauthbearer.assertion.*",
            };
            return Err(Error::config(format!(
                "it refuses the client ({status}{code}); check {keys} and the scope in consumerProperties"
            )));
        }
        let no_token = format!(
            "it answers {status}, with no token; check sasl.oauthbearer.token.endpoint.url"
        );
        if !status.is_success() {
            return Err(Error::config(no_token));
        }
        let text = ["access_token", "id_token"]
            .into_iter()
            .find_map(|key| {
                answer[key]
                    .as_str()
                    .map(str::trim)
                    .filter(|text| !text.is_empty())
            })
            // It may be a page that is shown during maintenance.
            .ok_or_else(|| Error::retry(no_token))?;
        let expires_in = match &answer["expires_in"] {
            // As Microsoft's older endpoint gives it.
            Value::String(digits) => digits.parse::<u32>().ok().map(f64::from),
            other => other.as_f64(),
        };
        Token::new(
            text,
            expires_in.filter(|seconds| *seconds > 0.0),
            SystemTime::now(),
        )
    }
}

async fn send(request: RequestBuilder) -> Result<(StatusCode, Vec<u8>)> {
    let mut response = request.send().await.map_err(request_error)?;
    let mut body = Vec::new();
    while let Some(piece) = response.chunk().await.map_err(request_error)? {
        body.extend_from_slice(&piece);
        if body.len() > MAX_ANSWER_BYTES {
            return Err(Error::retry("its answer is over the limit of 1 MiB"));
        }
    }
    Ok((response.status(), body))
}

/// A certificate that either side refuses does not mend itself, as an outage does.
fn request_error(error: reqwest::Error) -> Error {
    match causes(&error.without_url()) {
        causes if causes.to_lowercase().contains("certificate") || causes.contains("UnknownCA") => {
            Error::config(format!(
                "{causes}; check ssl.truststore.location and ssl.keystore.location inside sasl.jaas.config, or https.ca.location"
            ))
        }
        causes => Error::retry(causes),
    }
}

fn causes(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.fold(error.to_string(), |all, cause| format!("{all}: {cause}"))
}

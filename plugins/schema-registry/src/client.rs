//! Asks a registry's servers in turn, and says what each kind of failure calls for.

use std::error::Error as _;
use std::path::Path;
use std::time::Duration;

use hydrant_plugin::{Error, ErrorKind, Result};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Identity, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::runtime::Runtime;
use url::Url;

use crate::config::{Config, Properties};

const TIMEOUT: Duration = Duration::from_secs(10);
/// A registry takes schemas of up to 1 MB.
const MAX_ANSWER_BYTES: usize = 16 << 20;
/// The registry's own codes for a subject, a version and a schema that it does not have.
const NOT_FOUND: std::ops::RangeInclusive<u64> = 40401..=40403;

pub struct Client {
    /// The one that answered last comes first.
    servers: Vec<Url>,
    name: String,
    properties: Properties,
    /// `None` once it has been built, at the first request. That takes milliseconds, which few instances need to spend.
    builder: Option<reqwest::ClientBuilder>,
    connected: Option<(reqwest::Client, Runtime)>,
}

impl Client {
    pub fn new(config: Config) -> Result<Self> {
        let given = config
            .url
            .iter()
            .chain(&config.urls)
            .flat_map(|urls| urls.split(','));
        let servers = given.map(server).collect::<Result<Vec<_>>>()?;
        if servers.is_empty() {
            return Err(Error::config("url: this key is required"));
        }
        let properties = config.properties()?;
        let mut builder = reqwest::Client::builder()
            .timeout(TIMEOUT)
            .default_headers(headers(&config)?)
            // It would hand the headers on to another server.
            .redirect(reqwest::redirect::Policy::none());
        if servers.iter().any(|server| server.scheme() == "http") {
            // A proxy would read the credentials.
            builder = builder.no_proxy();
        }
        if let Some(trusted) = trusted_certificates(&properties)? {
            builder = builder.tls_certs_only(trusted);
        }
        if let Some(path) = &properties.keystore {
            let identity = Identity::from_pem(&read(path)?);
            builder = builder.identity(identity.map_err(|_| {
                not_pem(
                    "ssl.keystore.location",
                    "an unencrypted key and its certificates",
                )
            })?);
        }
        let name = Vec::from_iter(servers.iter().map(Url::as_str)).join(",");
        Ok(Self {
            servers,
            name,
            properties,
            builder: Some(builder),
            connected: None,
        })
    }

    /// Tells registries apart. It may hold a password.
    pub fn name(&self) -> String {
        self.name.clone()
    }

    /// `None` if the registry says that there is no such thing.
    pub fn get<T: DeserializeOwned>(&mut self, path: &str) -> Result<Option<T>> {
        if let Some(builder) = self.builder.take() {
            for key in self.properties.ignored() {
                tracing::warn!("the schema registry's setting {key} is ignored");
            }
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()?;
            self.connected = Some((
                builder
                    .build()
                    .map_err(|error| Error::stop(causes(&error)))?,
                runtime,
            ));
        }
        let Some((client, runtime)) = &self.connected else {
            return Err(Error::stop("the registry's client could not be made"));
        };
        let mut tries = 1..self.servers.len();
        loop {
            let server = &self.servers[0];
            let place = format!(
                "the schema registry at {}",
                server.origin().ascii_serialization()
            );
            match runtime.block_on(self.ask(client, server.join(path)?)) {
                Err(error) if error.kind() == ErrorKind::Retry && tries.next().is_some() => {
                    self.servers.rotate_left(1)
                }
                outcome => return outcome.map_err(|error| error.context(place)),
            }
        }
    }

    async fn ask<T: DeserializeOwned>(
        &self,
        client: &reqwest::Client,
        url: Url,
    ) -> Result<Option<T>> {
        let mut request = client.get(url);
        if let Some(user_info) = &self.properties.user_info {
            let (user, password) = user_info
                .expose()
                .split_once(':')
                .unwrap_or((user_info.expose(), ""));
            request = request.basic_auth(user, Some(password));
        } else if let Some(token) = &self.properties.token {
            request = request.bearer_auth(token.expose());
        }
        let mut response = request.send().await.map_err(request_error)?;
        let mut body = Vec::new();
        while let Some(piece) = response.chunk().await.map_err(request_error)? {
            body.extend_from_slice(&piece);
            if body.len() > MAX_ANSWER_BYTES {
                return Err(Error::stop("its answer is over the limit of 16 MiB"));
            }
        }
        let (status, answer) = (
            response.status(),
            serde_json::from_slice::<Value>(&body).unwrap_or_default(),
        );
        let is_unknown = answer["error_code"]
            .as_u64()
            .is_some_and(|code| NOT_FOUND.contains(&code));
        let no_registry = || {
            Error::config(format!(
                "it answers {status}, and not as a registry does; check its url"
            ))
        };
        match status {
            StatusCode::OK => T::deserialize(answer).map(Some).map_err(|_| no_registry()),
            StatusCode::NOT_FOUND if is_unknown => Ok(None),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(Error::config(format!(
                "it answers {status}; check basic.auth.user.info or bearer.auth.token"
            ))),
            StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => {
                Err(Error::retry(format!("it answers {status}")))
            }
            _ if status.is_server_error() => Err(Error::retry(format!("it answers {status}"))),
            _ => Err(no_registry()),
        }
    }
}

/// With a slash at its end, so that paths are joined to all of it. An error does not repeat it, as it may hold a password.
fn server(url: &str) -> Result<Url> {
    let url = Url::parse(&format!("{}/", url.trim().trim_end_matches('/'))).ok();
    url.filter(|url| ["http", "https"].contains(&url.scheme()))
        .ok_or_else(|| Error::config("url: it must be like http://HOST:8081 or https://HOST"))
}

fn headers(config: &Config) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, value) in config.headers()? {
        let header = HeaderName::try_from(&name)
            .ok()
            .zip(HeaderValue::try_from(value.expose()).ok());
        let (name, value) = header
            .ok_or_else(|| Error::config(format!("headers: {name} cannot be sent as a header")))?;
        headers.insert(name, value);
    }
    Ok(headers)
}

/// `None` leaves it to the system.
fn trusted_certificates(properties: &Properties) -> Result<Option<Vec<Certificate>>> {
    let (key, pem) = match (&properties.truststore, &properties.certificates) {
        (Some(path), _) => ("ssl.truststore.location", read(path)?),
        (None, Some(pem)) => ("ssl.truststore.certificates", pem.clone().into()),
        (None, None) => return Ok(None),
    };
    let certificates = Certificate::from_pem_bundle(&pem)
        .ok()
        .filter(|all| !all.is_empty());
    certificates
        .map(Some)
        .ok_or_else(|| not_pem(key, "certificates"))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path)
        .map_err(|error| Error::config(format!("config: cannot read {}: {error}", path.display())))
}

fn not_pem(key: &str, what: &str) -> Error {
    Error::config(format!(
        "config: {key} must have {what} as PEM; export a JKS or PKCS12 store with keytool or openssl"
    ))
}

/// A certificate that either side refuses does not mend itself, as an outage does.
fn request_error(error: reqwest::Error) -> Error {
    match causes(&error.without_url()) {
        causes if causes.to_lowercase().contains("certificate") || causes.contains("UnknownCA") => {
            Error::config(format!(
                "{causes}; check ssl.truststore.location and ssl.keystore.location"
            ))
        }
        causes => Error::retry(causes),
    }
}

fn causes(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.fold(error.to_string(), |all, cause| format!("{all}: {cause}"))
}

//! The properties of OAUTHBEARER, in Java's spelling and librdkafka's. A property wins over an option of the JAAS entry.

use std::time::Duration;

use hydrant_plugin::Result;
use url::{Host, Url};

use super::given::{Given, problem};
use super::{classes, jaas, tls};
use crate::oauth::{Algorithm, Assertion, Grant, Login, Provider, Schedule, Signer, TokenSource};
use crate::stores::{Content, KeyStore, Store};

const ENDPOINT: &str = "sasl.oauthbearer.token.endpoint.url";
/// Hydrant's own. Java passes over a key that it does not know, so the spec still suits Druid.
const ALLOW_HTTP: &str = "sasl.oauthbearer.token.endpoint.allow.http";
const CLIENT_ID: [&str; 2] = [
    "sasl.oauthbearer.client.credentials.client.id",
    "sasl.oauthbearer.client.id",
];
const CLIENT_SECRET: [&str; 2] = [
    "sasl.oauthbearer.client.credentials.client.secret",
    "sasl.oauthbearer.client.secret",
];
const RETRIEVERS: [&str; 4] = [
    "DefaultJwtRetriever",
    "ClientCredentialsJwtRetriever",
    "JwtBearerJwtRetriever",
    "FileJwtRetriever",
];

/// librdkafka logs in again after 0.9 of a session, which ends with its token. The next token must be there by then.
const LATEST_REFRESH: f64 = 0.8;
/// To connect, and again to get the answer.
const DEFAULT_TIMEOUT_MS: i64 = 5000;
const MIN_TIMEOUT_MS: i64 = 1000;
/// A stop waits for a request that is under way.
const MAX_WAIT_MS: i64 = 60_000;

pub(super) fn login(given: &mut Given, mut options: Given) -> Result<Login> {
    options.trim();
    classes::take_own(
        given,
        "sasl.oauthbearer.jwt.validator.class",
        &["DefaultJwtValidator", "ClientJwtValidator"],
    )?;
    let retriever = classes::take_own(given, "sasl.oauthbearer.jwt.retriever.class", &RETRIEVERS)?;
    let metadata = "sasl.oauthbearer.metadata.authentication.type";
    if let Some(kind) = given
        .take(metadata)
        .filter(|kind| !kind.eq_ignore_ascii_case("none"))
    {
        return Err(problem(
            metadata,
            format!("{kind} is not supported; give a client's credentials, or a token in a file"),
        ));
    }
    let url = endpoint(given)?;
    let source = if url.scheme() == "file" {
        TokenSource::File(
            url.to_file_path()
                .map_err(|()| problem(ENDPOINT, "write a file as file:///PATH"))?,
        )
    } else {
        let is_assertion = retriever == Some("JwtBearerJwtRetriever") || asks_for_assertion(given)?;
        TokenSource::Provider(provider(url, is_assertion, given, &mut options)?.into())
    };
    Ok(Login::new(
        source,
        extensions(given, &mut options)?,
        schedule(given)?,
    ))
}

fn endpoint(given: &mut Given) -> Result<Url> {
    let text = given.take(ENDPOINT).ok_or_else(|| {
        problem(
            ENDPOINT,
            "OAUTHBEARER needs it, as Java's unsecured tokens are not supported",
        )
    })?;
    let url = Url::parse(&text)
        .ok()
        .filter(|url| ["https", "http", "file"].contains(&url.scheme()))
        .ok_or_else(|| problem(ENDPOINT, "give https://HOST/PATH, or file:///PATH"))?;
    let is_loopback = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    };
    if !given.take_flag(ALLOW_HTTP)? && url.scheme() == "http" && !is_loopback {
        return Err(problem(
            ENDPOINT,
            format!(
                "http would send the secret and the token in the clear; use https, or set {ALLOW_HTTP} to true"
            ),
        ));
    }
    Ok(url)
}

fn asks_for_assertion(given: &mut Given) -> Result<bool> {
    let key = "sasl.oauthbearer.grant.type";
    match given.take(key).map(|kind| kind.to_lowercase()).as_deref() {
        None | Some("client_credentials") => Ok(false),
        Some(Assertion::GRANT_TYPE) => Ok(true),
        Some(_) => Err(problem(
            key,
            format!("give client_credentials or {}", Assertion::GRANT_TYPE),
        )),
    }
}

fn provider(
    url: Url,
    is_assertion: bool,
    given: &mut Given,
    options: &mut Given,
) -> Result<Provider> {
    let grant = if is_assertion {
        Grant::Assertion(assertion(given)?)
    } else {
        let mut required = |keys: [&str; 2], option| {
            let found = given.take_any(&keys).or(options.take(option));
            found.ok_or_else(|| problem(keys[0], format!("give it, or {option} in {}", jaas::KEY)))
        };
        Grant::Credentials {
            id: required(CLIENT_ID, "clientId")?,
            secret: required(CLIENT_SECRET, "clientSecret")?,
            is_encoded: given.take_flag("sasl.oauthbearer.header.urlencode")?,
        }
    };
    let mut stores = tls::stores(options)?;
    // librdkafka's word for the system's certificates.
    if given.get("https.ca.location") != Some("probe") {
        stores.trusted.extend(file(given, "https.ca.location"));
    }
    stores.trusted.extend(tls::inline(given, "https.ca.pem"));
    let mut timeout = Duration::ZERO;
    for key in [
        "sasl.login.connect.timeout.ms",
        "sasl.login.read.timeout.ms",
    ] {
        timeout += millis(match given.take_number(key, 0..=MAX_WAIT_MS)? {
            // To Java, that is no limit.
            Some(0) => MAX_WAIT_MS,
            other => other.unwrap_or(DEFAULT_TIMEOUT_MS).max(MIN_TIMEOUT_MS),
        });
    }
    Ok(Provider {
        url,
        grant,
        scope: given
            .take("sasl.oauthbearer.scope")
            .or(options.take("scope")),
        stores,
        timeout,
    })
}

fn file(given: &mut Given, key: &str) -> Option<Store> {
    given.take(key).map(|path| Store {
        property: key.into(),
        content: Content::File(path.into()),
        password: None,
    })
}

fn assertion(given: &mut Given) -> Result<Assertion> {
    let key = |name: &str| format!("sasl.oauthbearer.assertion.{name}");
    if let Some(path) = given.take(&key("file")) {
        return Ok(Assertion::File(path.into()));
    }
    let private_key = file(given, &key("private.key.file"))
        .or_else(|| tls::inline(given, &key("private.key.pem")))
        .ok_or_else(|| {
            problem(
                &key("private.key.file"),
                format!("give it, or {}", key("file")),
            )
        })?;
    let algorithm = match given
        .take(&key("algorithm"))
        .map(|it| it.to_uppercase())
        .as_deref()
    {
        None | Some("RS256") => Algorithm::Rs256,
        Some("ES256") => Algorithm::Es256,
        Some(_) => return Err(problem(&key("algorithm"), "give RS256 or ES256")),
    };
    let claims = ["aud", "iss", "sub"]
        .into_iter()
        .filter_map(|claim| {
            Some((
                claim.into(),
                given.take(&key(&format!("claim.{claim}")))?.into(),
            ))
        })
        .collect();
    let seconds = 0..=i64::from(i32::MAX);
    Ok(Assertion::Signed(Signer {
        key: KeyStore {
            parts: vec![private_key],
            key_password: given.take(&key("private.key.passphrase")),
        },
        algorithm,
        claims,
        template: given
            .take_any(&[&key("template.file"), &key("jwt.template.file")])
            .map(Into::into),
        seconds_after: given
            .take_number(&key("claim.exp.seconds"), seconds.clone())?
            .unwrap_or(300),
        seconds_before: given
            .take_number(&key("claim.nbf.seconds"), seconds)?
            .unwrap_or(60),
        has_id: given.take_flag(&key("claim.jti.include"))?,
    }))
}

/// Checked here, as librdkafka would refuse them only with the first token.
fn extensions(given: &mut Given, options: &mut Given) -> Result<Vec<(String, String)>> {
    const PREFIX: &str = "extension_";
    const LIST: &str = "sasl.oauthbearer.extensions";
    let (mut all, listed) = (Vec::new(), given.take_list(LIST));
    let of_entry = options.take_all(PREFIX);
    let of_entry = of_entry
        .iter()
        .map(|(name, value)| (jaas::KEY, (&name[PREFIX.len()..], value.as_str())));
    let of_list = listed
        .iter()
        .map(|pair| (LIST, pair.split_once('=').unwrap_or_default()));
    for (key, (name, value)) in of_entry.chain(of_list) {
        let is_name =
            !["", "auth"].contains(&name) && name.bytes().all(|byte| byte.is_ascii_alphabetic());
        let is_value = value
            .bytes()
            .all(|byte| byte.is_ascii_graphic() || b" \t\r\n".contains(&byte));
        if !is_name || !is_value {
            return Err(problem(
                key,
                "an extension needs a name of letters, other than auth, and a value in ASCII",
            ));
        }
        all.retain(|(earlier, _)| earlier != name);
        all.push((name.into(), value.into()));
    }
    Ok(all)
}

fn schedule(given: &mut Given) -> Result<Schedule> {
    let key = "sasl.login.refresh.window.factor";
    // Java takes a number's suffix too.
    let factor = given
        .take(key)
        .map(|text| text.trim_end_matches(['d', 'D', 'f', 'F']).parse::<f64>());
    let factor = factor
        .unwrap_or(Ok(LATEST_REFRESH))
        .ok()
        .filter(|factor| factor.is_finite());
    let mut backoff = |key, default| -> Result<_> {
        Ok(millis(
            given
                .take_number(key, 100..=MAX_WAIT_MS)?
                .unwrap_or(default),
        ))
    };
    Ok(Schedule {
        refresh_factor: factor
            .ok_or_else(|| problem(key, "give a number such as 0.8"))?
            .clamp(0.5, LATEST_REFRESH),
        first_backoff: backoff("sasl.login.retry.backoff.ms", 100)?,
        longest_backoff: backoff("sasl.login.retry.backoff.max.ms", 10_000)?,
    })
}

fn millis(count: i64) -> Duration {
    Duration::from_millis(count.unsigned_abs())
}

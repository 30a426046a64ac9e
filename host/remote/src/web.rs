//! The source `http`. `object_store`'s own HTTP store is for WebDAV: it needs ranges and lengths, and takes no query.

use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryStreamExt};
use http::header::{
    ACCEPT_RANGES, AUTHORIZATION, CONTENT_LENGTH, CONTENT_RANGE, DATE, ETAG, IF_NONE_MATCH,
    LAST_MODIFIED, RANGE,
};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Uri};
use hydrant_base::{secrets, urls};
use hydrant_config::{Node, Object as Config};
use object_store::client::{HttpRequest, HttpRequestBody, HttpResponse};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::client::{Client, is_http};
use crate::download::{Fetch, Reply, Request};
use crate::{Failure, Object, Remote, password};

/// A query with one of these is signed, by AWS, Google, Azure or CloudFront.
const SIGNATURES: [&str; 4] = ["x-amz-signature", "x-goog-signature", "sig", "signature"];
/// These come with a signature, and differ each time that one is made.
const SIGNED_PREFIXES: [&str; 2] = ["x-amz-", "x-goog-"];
const SIGNED: [&str; 20] = [
    "awsaccesskeyid",
    "expires",
    "googleaccessid",
    "key-pair-id",
    "policy",
    "se",
    "si",
    "sip",
    "ske",
    "skoid",
    "sks",
    "skt",
    "sktid",
    "skv",
    "sp",
    "spr",
    "sr",
    "srt",
    "st",
    "sv",
];

struct Files(Vec<Object>);

struct File {
    client: Client,
    uri: Uri,
    headers: HeaderMap,
}

pub fn read(config: &Config<'_>) -> Option<Box<dyn Remote>> {
    let user = config.or("httpAuthenticationUsername", None, |node| {
        node.scalar().map(Some)
    });
    let password = password::read(config, "httpAuthenticationPassword");
    let headers = config.or("requestHeaders", HeaderMap::new(), read_headers);
    let list = config.require("uris")?;
    let (urls, mut headers) = (list.each(read_url)?, headers?);
    if let Some(user) = user? {
        headers.insert(
            AUTHORIZATION,
            basic(user.as_bytes(), password?.unwrap_or_default().as_bytes())?,
        );
    }
    let (client, mut objects, mut by_name) = (Client::default(), Vec::new(), HashMap::new());
    for (mut url, node) in urls.into_iter().zip(list.items()?) {
        let mut headers = headers.clone();
        if !url.username().is_empty() || url.password().is_some() {
            let [user, password] = [url.username(), url.password().unwrap_or_default()]
                .map(|it| Vec::from_iter(percent_decode_str(it)));
            headers.insert(AUTHORIZATION, basic(&user, &password)?);
            url.set_username("").and(url.set_password(None)).ok()?;
        }
        let (name, uri) = (name_of(&url), node.checked(url.as_str().parse())?);
        match by_name.insert(name.clone(), url.clone()) {
            Some(earlier) if earlier == url => {}
            Some(_) => return node.error("it differs from another only in a token or a signature, which a table does not hold; add a parameter that tells them apart"),
            None => {
                let fetch = Arc::new(File { client: client.clone(), uri, headers });
                objects.push(Object { name, listed: None, fetch });
            }
        }
    }
    if objects.is_empty() {
        return list.expected("at least one URL");
    }
    Some(Box::new(Files(objects)))
}

fn read_url(node: &Node<'_>) -> Option<Url> {
    let text = password::text(node)?;
    secrets::remember_urls(&text);
    let url = Url::parse(&text).ok().filter(is_http);
    let mut url =
        url.or_else(|| node.error("expected a URL that starts with http:// or https://"))?;
    url.set_fragment(None);
    Some(url)
}

/// Any of them may be a token.
fn read_headers(node: &Node<'_>) -> Option<HeaderMap> {
    let by_name = node
        .value
        .as_object()
        .or_else(|| node.error("expected an object"))?;
    let header = |(name, value): (&String, _)| {
        let node = node.child(name, value);
        let value = node.checked(HeaderValue::try_from(password::text(&node)?))?;
        Some((node.checked(HeaderName::try_from(name))?, value))
    };
    by_name.iter().map(header).collect()
}

fn basic(user: &[u8], password: &[u8]) -> Option<HeaderValue> {
    let encoded = BASE64_STANDARD.encode([user, b":", password].concat());
    secrets::remember(&encoded);
    format!("Basic {encoded}").try_into().ok()
}

/// Without the parameters that are secret, so that a new signature or token also makes no new file of it.
fn name_of(url: &Url) -> String {
    let parameters = Vec::from_iter(
        url.query()
            .unwrap_or_default()
            .split('&')
            .filter(|it| !it.is_empty()),
    );
    let key_of = |parameter: &str| {
        parameter
            .split('=')
            .next()
            .unwrap_or_default()
            .to_lowercase()
    };
    let is_signed = parameters
        .iter()
        .any(|it| SIGNATURES.contains(&&*key_of(it)));
    let is_secret = |parameter: &str| {
        let key = key_of(parameter);
        let is_of_signature = SIGNATURES.contains(&&*key)
            || SIGNED.contains(&&*key)
            || SIGNED_PREFIXES.iter().any(|it| key.starts_with(it));
        (is_signed && is_of_signature) || urls::is_password_parameter(&key)
    };
    let kept = Vec::from_iter(parameters.iter().copied().filter(|it| !is_secret(it))).join("&");
    let mut name = url.clone();
    name.set_query(Some(&*kept).filter(|query| !query.is_empty()));
    name.into()
}

impl Remote for Files {
    fn list(&self) -> Result<Vec<Object>, Failure> {
        Ok(self.0.clone())
    }
}

impl Fetch for File {
    fn client(&self) -> &Client {
        &self.client
    }

    fn get(
        &self,
        Request {
            range,
            known_version,
        }: Request,
    ) -> BoxFuture<'_, Result<Option<Reply>, Failure>> {
        let mut request = HttpRequest::new(HttpRequestBody::empty());
        (*request.uri_mut(), *request.headers_mut()) = (self.uri.clone(), self.headers.clone());
        let conditions = [
            (
                RANGE,
                range.map(|it| format!("bytes={}-{}", it.start, it.end - 1)),
            ),
            (IF_NONE_MATCH, known_version.filter(|it| it.ends_with('"'))),
        ];
        let conditions = conditions
            .into_iter()
            .filter_map(|(name, value)| Some((name, HeaderValue::try_from(value?).ok()?)));
        request.headers_mut().extend(conditions);
        Box::pin(async move {
            let response = self
                .client
                .send(request)
                .await
                .map_err(|error| Failure::of(&error))?;
            match response.status() {
                StatusCode::OK
                | StatusCode::NO_CONTENT
                | StatusCode::PARTIAL_CONTENT
                | StatusCode::NON_AUTHORITATIVE_INFORMATION => Ok(Some(reply_of(response))),
                StatusCode::NOT_MODIFIED => Ok(None),
                StatusCode::NOT_FOUND => Err(Failure::Missing),
                status => Err(Failure::Refused(format!("the server answered {status}"))),
            }
        })
    }
}

fn reply_of(response: HttpResponse) -> Reply {
    let (head, body) = response.into_parts();
    let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
    let length = header(CONTENT_LENGTH).and_then(|it| it.parse().ok());
    let range = header(CONTENT_RANGE).and_then(|it| {
        let (start, rest) = it.strip_prefix("bytes ")?.split_once('-')?;
        Some((start.parse().ok()?, rest.split_once('/')?.1.parse().ok()))
    });
    let (start, size) = range.unwrap_or((0, length));
    // Within the second that it was modified, a file may change again under the same date.
    let modified = header(LAST_MODIFIED).filter(|it| Some(*it) != header(DATE));
    let version = (header(ETAG).map(String::from)).or(modified
        .zip(size)
        .map(|(date, size): (_, u64)| format!("{date}, {size} bytes")));
    Reply {
        has_ranges: header(ACCEPT_RANGES) == Some("bytes")
            && version.as_ref().is_some_and(|it| !it.starts_with("W/")),
        version,
        start,
        length,
        body: body
            .bytes_stream()
            .map_err(|error| Failure::of(&error))
            .boxed(),
    }
}

#[cfg(test)]
#[test]
fn a_name_keeps_what_says_which_file_it_is_and_no_secret() {
    for (query, expected) in [
        ("?day=1&st=CA", "?day=1&st=CA"),
        ("?day=1&access_token=abc", "?day=1"),
        (
            "?versionId=7&X-Amz-Date=20260101&X-Amz-Credential=k&X-Amz-Signature=s",
            "?versionId=7",
        ),
        ("?sv=2024&st=2026&se=2027&sp=r&sig=s", ""),
    ] {
        let url = Url::parse(&format!("https://files.example/a.json{query}")).unwrap();
        assert_eq!(
            name_of(&url),
            format!("https://files.example/a.json{expected}")
        );
    }
}

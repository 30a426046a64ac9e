//! Gives each request to S3 a time that fits its size, so that one lost request is soon sent again.

use std::time::Duration;

use futures_util::future::BoxFuture;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use object_store::{ClientOptions, Result};

/// How long a server may be silent. It is half of Storm's default message timeout.
const MAX_SILENCE: Duration = Duration::from_secs(15);
/// An upload over a link slower than 1 Mbit/s is given up.
const MIN_BYTES_PER_SECOND: usize = 128 << 10;

#[derive(Debug)]
pub struct SizedTimeouts;

#[derive(Debug)]
struct Clients {
    /// Fails when a reply stops coming, however long the reply is.
    for_small: HttpClient,
    /// The read timeout also runs while a request is sent, so an upload needs a client without one.
    for_uploads: HttpClient,
}

impl HttpConnector for SizedTimeouts {
    fn connect(&self, options: &ClientOptions) -> Result<HttpClient> {
        let options = options.clone().with_timeout_disabled();
        Ok(HttpClient::new(Clients {
            for_small: ReqwestConnector::default()
                .connect(&options.clone().with_read_timeout(MAX_SILENCE))?,
            for_uploads: ReqwestConnector::default().connect(&options)?,
        }))
    }
}

impl Clients {
    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let sending =
            Duration::from_secs((request.body().content_length() / MIN_BYTES_PER_SECOND) as u64);
        if sending.is_zero() {
            return self.for_small.execute(request).await;
        }
        let reply =
            tokio::time::timeout(MAX_SILENCE + sending, self.for_uploads.execute(request)).await;
        reply.map_err(|elapsed| HttpError::new(HttpErrorKind::Timeout, elapsed))?
    }
}

impl HttpService for Clients {
    fn call<'a: 'f, 'f>(
        &'a self,
        request: HttpRequest,
    ) -> BoxFuture<'f, Result<HttpResponse, HttpError>>
    where
        Self: 'f,
    {
        Box::pin(self.send(request))
    }
}

//! What all of the host's HTTP clients have in common.

/// It follows no redirect, since `reqwest` would hand tokens, signed URLs and bodies on to another server.
pub fn http_client() -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .user_agent(concat!("hydrant/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        // Parts come faster over connections of their own.
        .http1_only()
}

//! The console's files, which are built into the program, and the routes behind its pages.

use std::sync::Arc;

use axum::Router;
use axum::extract::Path;
use axum::http::header::{self, CONTENT_TYPE};
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use include_dir::{Dir, include_dir};

use super::{Failure, Reply, Server, explore, rejects, tables};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/console/site");

/// Nothing comes from elsewhere, nothing inline runs, and no text can be made into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

pub fn routes() -> Router<Arc<Server>> {
    Router::new()
        .route("/", get(async || file(Path("index.html".into())).await))
        .route("/console/{*path}", get(file))
        .route("/api/tables", get(tables::all))
        .route("/api/tables/{name}", get(tables::one))
        .route("/api/tables/{name}/rejects", get(rejects::of_table))
        .route("/api/tables/{name}/answer", post(explore::answer))
        .route("/api/tables/{name}/csv", post(explore::csv))
}

/// On every reply, since a browser can be led to any of them.
pub fn with_policy(routes: Router) -> Router {
    routes.layer(map_response(async |mut reply: Response| {
        for (name, value) in [
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "same-origin"),
            (header::CACHE_CONTROL, "no-store"),
            (
                HeaderName::from_static("cross-origin-resource-policy"),
                "same-origin",
            ),
        ] {
            reply
                .headers_mut()
                .insert(name, HeaderValue::from_static(value));
        }
        reply
    }))
}

async fn file(Path(path): Path<String>) -> Reply {
    let file = FILES
        .get_file(&path)
        .ok_or_else(|| Failure::new(StatusCode::NOT_FOUND, "the console has no such file"))?;
    let content_type = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Ok(([(CONTENT_TYPE, content_type)], file.contents()).into_response())
}

//! The routes of a Druid broker that its clients use.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderValue, StatusCode};
use axum::response::IntoResponse;
use axum::routing::{any, delete, get, post};
use hydrant_base::error::Error;
use hydrant_base::text::excerpt;
use hydrant_engine::Role;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Failure, JSON, Reply, Server, Shared, read_body};
use crate::query::Context;
use crate::{lookups, native};

pub const HEALTH: &str = "/status/health";
/// The release whose answers these are. Clients choose their features by it.
const DRUID_VERSION: &str = "37.0.0";
const QUERY_ID: &str = "x-druid-query-id";
/// Druid's reply has no place for a remark.
const WARNING: &str = "x-hydrant-warning";

/// What must be known of a query before it has its turn.
#[derive(Default, Deserialize)]
struct Envelope {
    context: Option<QueryContext>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct QueryContext {
    query_id: Option<String>,
    /// Milliseconds, which Grafana sends as a string. 0 means none.
    timeout: Value,
}

pub fn routes() -> Router<Arc<Server>> {
    let fixed = |json: Value| get(([(CONTENT_TYPE, JSON)], json.to_string()));
    let status = json!({"version": DRUID_VERSION, "modules": [{"name": "hydrant", "version": env!("CARGO_PKG_VERSION")}]});
    Router::new()
        .route("/druid/v2", post(query))
        .route("/druid/v2/", post(query))
        .route("/druid/v2/{id}", delete(cancel))
        .route("/druid/v2/sql", any(refuse_sql))
        .route("/druid/v2/sql/", any(refuse_sql))
        .route("/druid/v2/sql/{*rest}", any(refuse_sql))
        .route("/druid/v2/datasources", get(data_sources))
        .route("/druid/v2/datasources/", get(data_sources))
        .route("/druid/v2/datasources/{name}", get(data_source))
        .route(
            "/druid/broker/v1/loadstatus",
            fixed(json!({"inventoryInitialized": true})),
        )
        .route("/status", fixed(status))
        .route(HEALTH, fixed(json!(true)))
}

async fn query(State(server): Shared, body: Body) -> Reply {
    let body = read_body(body).await?;
    // Whatever is wrong with it is told when the whole is read.
    let QueryContext { query_id, timeout } = serde_json::from_slice::<Envelope>(&body)
        .unwrap_or_default()
        .context
        .unwrap_or_default();
    let millis = timeout.as_u64().or_else(|| timeout.as_str()?.parse().ok());
    let id = query_id.unwrap_or_else(|| format!("{:032x}", fastrand::u128(..)));
    let own = server.clone();
    let work = move |context: &Context| {
        let json = serde_json::from_slice(&body)
            .map_err(|error| Error::usage(format!("query: not valid JSON: {error}")))?;
        own.site.lookup_owners.iter().for_each(lookups::refresh);
        native::answer(
            &json,
            &|name| own.site.folder.find(name),
            &own.site.lookups,
            context,
        )
    };
    let timeout = millis.filter(|it| *it > 0).map(Duration::from_millis);
    let (json, notes) = server.runner.run(Some(id.clone()), timeout, work).await?;
    let mut reply = ([(CONTENT_TYPE, JSON)], json).into_response();
    let warnings = notes.iter().map(|note| (WARNING, note));
    for (name, text) in warnings.chain([(QUERY_ID, &id)]) {
        if let Ok(value) = HeaderValue::try_from(header_text(text)) {
            reply.headers_mut().append(name, value);
        }
    }
    Ok(reply)
}

/// A short line of ASCII.
fn header_text(text: &str) -> String {
    let spelt = |it: char| {
        if it.is_ascii() {
            it.to_string()
        } else {
            it.escape_unicode().to_string()
        }
    };
    excerpt(text).chars().map(spelt).collect()
}

/// As in Druid, it is accepted whether such a query runs or not.
async fn cancel(State(server): Shared, Path(id): Path<String>) -> StatusCode {
    server.runner.cancel(&id);
    StatusCode::ACCEPTED
}

async fn refuse_sql() -> Failure {
    Failure::new(
        StatusCode::BAD_REQUEST,
        "Hydrant does not support Druid SQL (/druid/v2/sql). Send a native query to /druid/v2, or run SQL in DuckDB, Spark, \
         ClickHouse or Trino on the view that `hydrant view TABLE` prints",
    )
}

async fn data_sources(State(server): Shared) -> Reply {
    server
        .reply(|server, _| {
            let readable = server
                .site
                .folder
                .all()?
                .into_iter()
                .filter(|(_, table)| table.is_ok());
            Ok(Vec::from_iter(readable.map(|(name, _)| name)))
        })
        .await
}

async fn data_source(State(server): Shared, Path(name): Path<String>) -> Reply {
    server
        .reply(move |server, _| {
            let table = server.table(&name)?;
            let names = |has: fn(&Role) -> bool| {
                Vec::from_iter(
                    table
                        .columns
                        .iter()
                        .filter(|it| has(&it.role))
                        .map(|it| &it.name),
                )
            };
            Ok(json!({
                "dimensions": names(|role| matches!(role, Role::Dimension(_))),
                "metrics": names(|role| matches!(role, Role::Metric(_))),
            }))
        })
        .await
}

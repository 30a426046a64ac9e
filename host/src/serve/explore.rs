//! Answers the console's questions. Each is the options of `hydrant query`, so the command that it shows is what ran.

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use clap::Parser;
use hydrant_base::error::{Error, Result};
use hydrant_base::text::shell_quoted;
use hydrant_values::value::Value;
use serde_json::{Value as Json, json};

use super::{Reply, Server, Shared, read_body};
use crate::query::{Context, Row, bytes_of, time_of};
use crate::question::{Plan, Question, write_csv};
use crate::shown_value::ShownValue;

/// More than a page can draw. An export has them all.
const SHOWN_ROWS: usize = 20_000;
const MAX_DRAWN_TIMES: usize = 3_000;
/// Beyond this, JavaScript's numbers lose digits.
const MAX_EXACT: u64 = 1 << 53;

pub async fn answer(State(server): Shared, Path(name): Path<String>, body: Body) -> Reply {
    let body = read_body(body).await?;
    server
        .reply(move |server, context| {
            let (plan, options) = plan(server, &name, &body)?;
            let path = server
                .site
                .folder
                .path
                .join(&name)
                .to_string_lossy()
                .into_owned();
            let words = ["hydrant".into(), "query".into(), path]
                .into_iter()
                .chain(options);
            let mut reply = describe(&plan, context)?;
            reply["command"] = Vec::from_iter(words.map(|it| shell_quoted(&it)))
                .join(" ")
                .into();
            Ok(reply)
        })
        .await
}

pub async fn csv(State(server): Shared, Path(name): Path<String>, body: Body) -> Reply {
    let (body, own) = (read_body(body).await?, server.clone());
    let work = move |context: &Context| {
        let (mut text, mut memory) = (String::new(), context.reservation());
        write_csv(&plan(&own, &name, &body)?.0, context, &mut |line| {
            text += line;
            memory.resize(text.capacity())
        })?;
        Ok(text)
    };
    let (text, _) = server.runner.run(None, None, work).await?;
    Ok(([(CONTENT_TYPE, "text/csv; charset=utf-8")], text).into_response())
}

fn plan(server: &Server, name: &str, body: &[u8]) -> Result<(Plan, Vec<String>)> {
    let options: Vec<String> = serde_json::from_slice(body)
        .map_err(|error| Error::usage(format!("send a list of options: {error}")))?;
    let question = Question::try_parse_from([&String::new()].into_iter().chain(&options)).map_err(
        |error| {
            let text = error.to_string();
            Error::usage(
                text.trim_start_matches("error: ")
                    .split("\n\n")
                    .next()
                    .unwrap_or_default(),
            )
        },
    )?;
    Ok((Plan::new(&question, server.table(name)?)?, options))
}

fn describe(plan: &Plan, context: &Context) -> Result<Json> {
    let (mut rows, mut memory) = (Vec::new(), context.reservation());
    let count = plan.answer(context, SHOWN_ROWS, &mut |row| {
        memory.grow(3 * bytes_of(&row))?;
        rows.push(row);
        Ok(())
    })?;
    let (headings, key_count) = (plan.headings(), plan.key_count());
    let cells = |row: &Row| {
        let shown = plan.shown(&headings, row).into_iter().enumerate();
        Vec::from_iter(shown.map(|(index, it)| cell(it, index < key_count)))
    };
    let times = rows.iter().map(time_of);
    let span = times.clone().min().zip(times.max());
    let starts = span.and_then(|(first, last)| plan.buckets_between(first, last, MAX_DRAWN_TIMES));
    Ok(json!({
        "columns": Vec::from_iter(headings.iter().map(|it| &it.name)),
        "keyCount": key_count,
        "rows": Vec::from_iter(rows.iter().map(cells)),
        "count": count,
        "granularity": plan.granularity.map(|it| it.to_string()),
        "times": starts.map(|all| Vec::from_iter(all.into_iter().map(|it| plan.zone.to_iso(it)))),
        "notes": context.take_notes(),
        "native": format!("{:#}", plan.to_native()),
        "sql": plan.to_sql(),
    }))
}

/// A key is always a text, as a filter would name it.
fn cell(shown: ShownValue<'_>, is_key: bool) -> Json {
    match (shown.to_json(), shown.value) {
        (json @ (Json::Null | Json::String(_)), _) => json,
        (json, Value::Long(number)) if number.unsigned_abs() > MAX_EXACT => json.to_string().into(),
        (json, _) if is_key => json.to_string().into(),
        (json, _) => json,
    }
}

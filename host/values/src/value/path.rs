//! Plain paths into a value: keys and indices, in JSONPath's spelling or jq's.

use std::borrow::Cow;

use super::json::member;
use super::{Value, items};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Key(String),
    /// A negative one counts from the end.
    Index(i64),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Path(pub Vec<Step>);

impl Path {
    /// `$.a['b c'][0]`. `None` if it is more than a plain path.
    pub fn of_json_path(text: &str) -> Option<Self> {
        let is_in_name = |c: char| !".[]*()?@ ,'\"".contains(c);
        match text.trim().strip_prefix('$') {
            Some(steps) => Self::of_steps(steps, is_in_name),
            None => Self::of_steps(&format!(".{}", text.trim()), is_in_name),
        }
    }

    /// `.a["b c"][0]`. `None` if it is more than a plain path.
    pub fn of_jq(text: &str) -> Option<Self> {
        Self::of_steps(
            Some(text.trim()).filter(|text| text.starts_with('.'))?,
            |c| c.is_ascii_alphanumeric() || c == '_',
        )
    }

    fn of_steps(mut rest: &str, is_in_name: impl Fn(char) -> bool) -> Option<Self> {
        let mut steps = Vec::new();
        while !rest.is_empty() {
            let step;
            (step, rest) = if let Some(inside) = rest.strip_prefix('[').or(rest.strip_prefix(".["))
            {
                let (step, after) = quoted(inside.trim_start()).or_else(|| {
                    let end = inside.find(']')?;
                    Some((
                        Step::Index(inside[..end].trim().parse().ok()?),
                        &inside[end..],
                    ))
                })?;
                (step, after.trim_start().strip_prefix(']')?)
            } else {
                let name = rest.strip_prefix('.')?;
                let end = name.find(|c| !is_in_name(c)).unwrap_or(name.len());
                quoted(name).or((end > 0).then(|| (Step::Key(name[..end].into()), &name[end..])))?
            };
            steps.push(step);
        }
        Some(Self(steps))
    }

    /// Null if there is nothing there.
    pub fn follow<'a>(&self, value: Value<'a>) -> Value<'a> {
        follow(&self.0, value)
    }
}

fn follow<'a>(steps: &[Step], value: Value<'a>) -> Value<'a> {
    match (steps, value) {
        ([], value) => value,
        (_, Value::Nested(Cow::Borrowed(json))) => follow_in_json(steps, json),
        (_, Value::Nested(Cow::Owned(json))) => follow_in_json(steps, &json).into_owned(),
        ([Step::Index(index), rest @ ..], Value::List(list)) => {
            let item =
                from_start(|| list.len(), *index).and_then(|index| list.into_iter().nth(index));
            follow(rest, item.unwrap_or_default())
        }
        _ => Value::Null,
    }
}

fn follow_in_json<'a>(steps: &[Step], json: &'a str) -> Value<'a> {
    let found = steps.iter().try_fold(json, |json, step| match step {
        Step::Key(name) => member(json, name),
        Step::Index(index) => items(json).nth(from_start(|| items(json).count(), *index)?),
    });
    found.map_or(Value::Null, Value::of_json)
}

fn from_start(length: impl FnOnce() -> usize, index: i64) -> Option<usize> {
    usize::try_from(if index < 0 {
        index + length() as i64
    } else {
        index
    })
    .ok()
}

/// A key in quotes, and what follows it.
fn quoted(text: &str) -> Option<(Step, &str)> {
    let mut characters = text.chars();
    let (quote, mut key) = (
        characters
            .next()
            .filter(|quote| ['\'', '"'].contains(quote))?,
        String::new(),
    );
    loop {
        match characters.next()? {
            '\\' => key.push(characters.next()?),
            end if end == quote => return Some((Step::Key(key), characters.as_str())),
            character => key.push(character),
        }
    }
}

#[cfg(test)]
#[test]
fn a_plain_path_is_followed_and_any_other_is_not_taken_for_one() {
    let record = || Value::Nested(r#"{"a-b": {"x y": [1, {"c": "é"}]}}"#.into());
    for path in [
        Path::of_json_path("$.a-b['x y'][-1].c"),
        Path::of_json_path("a-b[\"x y\"][1].c"),
        Path::of_jq(r#"."a-b".["x y"][1].c"#),
    ] {
        assert_eq!(path.unwrap().follow(record()), Value::Text("é".into()));
    }
    assert_eq!(
        Path::of_json_path("$.a-b[0].z").unwrap().follow(record()),
        Value::Null
    );
    assert_eq!(
        ["$..a", "$.a[*]", "$.a[0,1]", "$.a.length()", "$['a','b']"].map(Path::of_json_path),
        [const { None }; 5]
    );
    assert_eq!(
        [".a | length", ".a[]", ".a-b", "a"].map(Path::of_jq),
        [const { None }; 4]
    );
}

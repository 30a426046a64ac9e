//! The table's columns. Each binds a name from a spec, with its type and merge, to a name that Delta accepts.

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Head;
use super::actions::Unknown;
use crate::error::{Error, FailedAt, Result};
use crate::spec::{Aggregate, ColumnType, DataSchema, TIME_COLUMN};

const NAME_KEY: &str = "hydrant.name";
const ROLE_KEY: &str = "hydrant.role";
const MERGE_KEY: &str = "hydrant.merge";
const REFUSED_CHARACTERS: [char; 11] = [' ', ',', ';', '{', '}', '(', ')', '=', '\t', '\n', '\r'];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// As the spec spells it.
    pub name: String,
    pub stored_name: String,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Time,
    Dimension(ColumnType),
    Metric(Aggregate),
}

impl Role {
    fn all() -> impl Iterator<Item = Self> {
        [Self::Time].into_iter().chain(ColumnType::ALL.map(Self::Dimension)).chain(Aggregate::ALL.map(Self::Metric))
    }

    /// The Delta type, the role and the merge.
    fn as_stored(self) -> [Option<&'static str>; 3] {
        match self {
            Self::Time => [Some("timestamp"), Some("time"), None],
            Self::Dimension(column_type) => [Some(column_type.name()), Some("dimension"), None],
            Self::Metric(aggregate) => [Some(aggregate.column_type().name()), Some("metric"), Some(aggregate.name())],
        }
    }

    pub fn describe(self) -> String {
        match self {
            Self::Time => "time".into(),
            Self::Dimension(column_type) => format!("{} dimension", column_type.name()),
            Self::Metric(aggregate) => format!("{} metric", aggregate.name()),
        }
    }
}

/// Delta's own description of the columns.
#[derive(Serialize, Deserialize, Default)]
#[serde(tag = "type", rename = "struct")]
pub struct Schema {
    fields: Vec<Field>,
}

#[derive(Serialize, Deserialize)]
struct Field {
    name: String,
    #[serde(rename = "type")]
    data_type: Value,
    nullable: bool,
    metadata: Unknown,
}

impl Field {
    fn new(column: &Column) -> Self {
        let [data_type, role, merge] = column.role.as_stored();
        let entries = [(NAME_KEY, Some(column.name.as_str())), (ROLE_KEY, role), (MERGE_KEY, merge)];
        let metadata = entries.into_iter().filter_map(|(key, value)| Some((key.into(), value?.into()))).collect();
        Self { name: column.stored_name.clone(), data_type: json!(data_type), nullable: true, metadata }
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.metadata.get(key)?.as_str()
    }

    /// `None` for a column that another program or a newer release added.
    fn column(&self) -> Option<Column> {
        let stored = [self.data_type.as_str(), self.text(ROLE_KEY), self.text(MERGE_KEY)];
        let role = Role::all().find(|role| role.as_stored() == stored)?;
        Some(Column { name: self.text(NAME_KEY)?.into(), stored_name: self.name.clone(), role })
    }
}

impl Schema {
    pub fn of(head: &Head) -> Result<Self> {
        serde_json::from_str(&head.metadata.schema_string).failed_at("the table's schema is damaged")
    }

    pub fn width(&self) -> usize {
        self.fields.len()
    }

    /// Finds or adds the spec's columns: the time, then its dimensions, then its metrics.
    pub fn bind_all(&mut self, spec: &DataSchema) -> Result<Vec<Column>> {
        let held: HashMap<String, Option<Column>> =
            self.fields.iter().filter_map(|field| Some((field.text(NAME_KEY)?.into(), field.column()))).collect();
        let mut taken: HashSet<String> = self.fields.iter().map(|field| field.name.to_lowercase()).collect();
        let dimensions = spec.dimensions.iter().map(|it| (it.name.as_str(), Role::Dimension(it.column_type)));
        let metrics = spec.metrics.iter().map(|it| (it.name.as_str(), Role::Metric(it.aggregate)));
        let bind = |(name, role): (&str, Role)| match held.get(name) {
            Some(Some(column)) if column.role == role => Ok(column.clone()),
            Some(other) => Err(Error::usage(format!(
                "\"{name}\" is a {} in the spec and a {} in the table; a column never changes, so match it or give it another name",
                role.describe(),
                other
                    .as_ref()
                    .map_or("kind of column that this release does not know".into(), |column| column.role.describe()),
            ))),
            None => {
                let column = Column { name: name.into(), stored_name: free_name(name, &mut taken), role };
                self.fields.push(Field::new(&column));
                Ok(column)
            }
        };
        [(TIME_COLUMN, Role::Time)].into_iter().chain(dimensions).chain(metrics).map(bind).collect()
    }
}

/// Delta refuses some characters, and names that differ only by case.
fn free_name(name: &str, taken: &mut HashSet<String>) -> String {
    let plain = name.replace(REFUSED_CHARACTERS, "_");
    let (mut candidate, mut suffix) = (plain.clone(), 1);
    while !taken.insert(candidate.to_lowercase()) {
        suffix += 1;
        candidate = format!("{plain}_{suffix}");
    }
    candidate
}

impl Head {
    pub fn columns(&self) -> Result<Vec<Column>> {
        Ok(Schema::of(self)?.fields.iter().filter_map(Field::column).collect())
    }
}

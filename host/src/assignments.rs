//! The `--set` options of `hydrant rewrite`. As in SQL, each expression sees the row as it was.

use hydrant_base::error::{Error, Result};
use hydrant_base::text::excerpt;
use hydrant_engine::{ColumnType, Role, Rows, StoredType};
use hydrant_table::{self as table, Shape};
use hydrant_values::columns::Column;
use hydrant_values::expr::Expression;
use hydrant_values::lookup::Lookups;
use hydrant_values::value::{Cell, Value};

use crate::stored_fields::{StoredFields, find};

/// Or what is wrong with a row's result.
type Checked<T> = std::result::Result<T, String>;

pub struct Assignments {
    shape: Shape,
    all: Vec<Assignment>,
}

struct Assignment {
    /// Among the shape's columns.
    index: usize,
    expression: Expression,
    fields: StoredFields,
}

impl Assignments {
    /// Each text is `COLUMN=EXPRESSION`.
    pub fn new(texts: &[String], shape: Shape) -> Result<Self> {
        let mut all = Vec::<Assignment>::new();
        for text in texts {
            let next =
                Assignment::new(text, &shape).map_err(|it| it.at(format!("--set {text}")))?;
            if all.iter().any(|earlier| earlier.index == next.index) {
                let name = &shape.columns[next.index].name;
                return Err(Error::usage(format!("--set names \"{name}\" twice")));
            }
            all.push(next);
        }
        Ok(Self { shape, all })
    }

    pub fn apply(&self, shape: &Shape, rows: &mut Rows<'static>, selected: &[u32]) -> Result<()> {
        if *shape != self.shape {
            return Err(Error::failed(
                "the table's columns have changed meanwhile; run it again",
            ));
        }
        if selected.is_empty() {
            return Ok(());
        }
        let results = self.all.iter().map(|it| {
            let column = &shape.columns[it.index];
            let results = it.results(column, rows, selected);
            results.map_err(|problem| Error::usage(format!("--set {}: {problem}", column.name)))
        });
        let results = results.collect::<Result<Vec<_>>>()?;
        let (row_count, first_metric) = (rows.times.len(), 1 + rows.dimensions.len());
        for (Assignment { index, .. }, results) in self.all.iter().zip(results) {
            let cells = match index.checked_sub(first_metric) {
                Some(metric) => &mut rows.metrics[metric][0],
                None => &mut rows.dimensions[index - 1],
            };
            let mut values =
                Vec::from_iter((0..row_count).map(|row| Value::from(cells.cell(row)).into_owned()));
            for (&row, value) in selected.iter().zip(results) {
                values[row as usize] = value;
            }
            *cells = shape.columns[*index].cells_of(values);
        }
        Ok(())
    }
}

impl Assignment {
    fn new(text: &str, shape: &Shape) -> Result<Self> {
        let (name, expression) = text
            .split_once('=')
            .ok_or_else(|| Error::usage("it is not COLUMN=EXPRESSION"))?;
        let index = find(&shape.columns, name.trim(), "column")?;
        if shape.columns[index].role == Role::Time {
            return Err(Error::usage(
                "rows cannot move in time; read them through the input source druid, with a transform",
            ));
        }
        let expression = Expression::new(expression, &Lookups::default()).map_err(Error::usage)?;
        let read = expression
            .names
            .iter()
            .map(|it| find(&shape.columns, it, "column"));
        for used in read.chain([Ok(index)]) {
            let table::Column {
                name,
                role,
                helpers,
                ..
            } = &shape.columns[used?];
            let is_state = role
                .aggregate()
                .is_some_and(|it| !helpers.is_empty() && it.order().is_none());
            if is_state || role.stored_type() == StoredType::Bytes {
                return Err(Error::usage(format!(
                    "\"{name}\" is a {role}, which holds no plain value"
                )));
            }
        }
        Ok(Self {
            index,
            fields: StoredFields::new(&expression.names, shape)?,
            expression,
        })
    }

    /// One for each selected row, in the column's type.
    fn results(
        &self,
        column: &table::Column,
        rows: &Rows<'static>,
        selected: &[u32],
    ) -> Checked<Vec<Value<'static>>> {
        let fields = self.fields.of(rows);
        let results = self.evaluate(&fields, selected)?;
        if self.expression.text.contains('/') {
            self.check_division(&fields, selected, &results)?;
        }
        let convert = |value: &Value<'_>| {
            converted(value.cell(), column).ok_or_else(|| {
                let shown = excerpt(value.cell().to_json());
                format!("it gives {shown}, which a {} cannot hold", column.role)
            })
        };
        results.iter().map(convert).collect()
    }

    fn evaluate(&self, fields: &[Column<'_>], selected: &[u32]) -> Checked<Vec<Value<'static>>> {
        let computed = self.expression.evaluate(&Vec::from_iter(fields), selected);
        let mut computed = computed.map_err(|_| "its results are too large")?;
        match computed.failures.pop_first() {
            Some((_, problem)) => Err(problem),
            None => Ok(Vec::from_iter(
                selected
                    .iter()
                    .map(|&row| computed.values.take(row).into_owned()),
            )),
        }
    }

    /// Druid's `/` drops the remainder of two longs. In a stored total, that would be lost for good.
    fn check_division(
        &self,
        fields: &[Column<'_>],
        selected: &[u32],
        results: &[Value<'_>],
    ) -> Checked<()> {
        let as_doubles = Vec::from_iter(fields.iter().map(|field| match field {
            Column::Longs(longs) => Column::Doubles(longs.unary(|it| it as f64)),
            other => other.clone(),
        }));
        let exact = self.evaluate(&as_doubles, selected).unwrap_or_default();
        for pair in results.iter().zip(exact) {
            if let (Value::Long(cut), Value::Double(exact)) = pair
                && (exact - *cut as f64).abs() > 1e-6_f64.max(exact.abs() * 1e-15)
            {
                return Err(format!(
                    "dividing longs would make {cut} of {exact}; use div(a, b) if that is meant, or `hydrant migrate` the column to a double"
                ));
            }
        }
        Ok(())
    }
}

/// `None` if the column cannot hold it exactly.
fn converted(cell: Cell<'_>, column: &table::Column) -> Option<Value<'static>> {
    let text = |cell: Cell<'_>| {
        cell.text()
            .map_or(Value::Null, |it| Value::Text(it.into_owned().into()))
    };
    let number = || match cell {
        Cell::Bool(flag) => Some(f64::from(flag)),
        Cell::Double(number) => Some(number),
        _ => cell.text()?.trim().parse::<f64>().ok(),
    };
    Some(match (column.role.stored_type(), cell) {
        (_, Cell::Null) => Value::Null,
        _ if column.role == Role::Dimension(ColumnType::Json) => match cell {
            Cell::Text(json) if serde_json::from_str::<serde::de::IgnoredAny>(json).is_ok() => {
                text(cell)
            }
            _ => Value::Text(cell.to_json().into()),
        },
        (StoredType::Long, _) => Value::Long(cell.text()?.trim().parse().ok().or_else(|| {
            let whole = number().filter(|it| it.fract() == 0.0 && it.abs() < 2_f64.powi(63));
            whole.map(|it| it as i64)
        })?),
        (StoredType::Float, _) => Value::Double((number()? as f32).into()),
        (StoredType::Double, _) => Value::Double(number()?),
        _ => match cell.items().as_deref() {
            None => cell.check_length().ok().map(|()| text(cell))?,
            Some([]) => Value::Null,
            Some([only]) => text(only.cell()),
            Some(_) if column.helpers.is_empty() || column.role.aggregate().is_some() => {
                return None;
            }
            Some(items) => {
                let texts = Vec::from_iter(items.iter().map(|it| it.cell().text()));
                Value::Nested(serde_json::json!(texts).to_string().into())
            }
        },
    })
}

//! The engines for which SQL is written, and how each spells what they all have.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    DuckDb,
    Spark,
    ClickHouse,
    Trino,
}

impl Dialect {
    /// Gathers a group's values that are not null.
    pub fn list_of(self, column: &str) -> String {
        match self {
            Self::DuckDb | Self::Trino => {
                format!("array_agg({column}) filter (where {column} is not null)")
            }
            Self::Spark => format!("collect_list({column})"),
            Self::ClickHouse => format!("groupArray({column})"),
        }
    }

    /// `value` in the row that has the least or the greatest of the `order`, among those where `present` is not null.
    pub(super) fn pick(
        self,
        is_greatest: bool,
        value: &str,
        order: &[String],
        present: &str,
    ) -> String {
        let (end, order) = (if is_greatest { "max" } else { "min" }, order.join(", "));
        let only_present = format!("filter (where {present} is not null)");
        match self {
            Self::DuckDb => format!("arg_{end}({value}, ({order})) {only_present}"),
            Self::Spark => format!("{end}_by({value}, struct({order})) {only_present}"),
            Self::Trino => format!("{end}_by({value}, row({order})) {only_present}"),
            Self::ClickHouse => {
                let end = if is_greatest { "Max" } else { "Min" };
                format!("arg{end}If({value}, ({order}), {present} is not null)")
            }
        }
    }
}

//! What identifies the events of a table. It is settled where the rows enter, and each stage hands it on.

use cutflow_table::{Field, Schema};
use serde::{Deserialize, Serialize};

use super::spelling::recognise;
use super::{ENTRY, FILE};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Identity {
    /// No column is known to identify an event.
    #[default]
    Unknown,
    /// These columns have an id's usual names.
    Recognised(Vec<String>),
    /// An `event` setting named these columns. With none, each row stands alone.
    Declared(Vec<String>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableEvents {
    pub identity: Identity,
    /// Columns of the id that the table no longer shows. Stages can still read them as an id.
    pub dropped: Vec<Field>,
    /// Whether `file` is a position in a list of files, for which [`super::MARK`] stands in random draws.
    pub numbers_files: bool,
}

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}

impl TableEvents {
    /// The id's columns in a table with these columns. `None` if it has no id.
    pub fn id(&self, schema: &Schema) -> Option<Vec<String>> {
        match &self.identity {
            Identity::Declared(columns) => Some(columns.clone()),
            // A pipeline that defines `event` or `run` itself means them to be the id.
            Identity::Recognised(columns)
                if schema.has("event") && (*columns == ["event"] || !columns.contains(&"event".to_owned())) =>
            {
                Some(names(if schema.has("run") { &["run", "event"] } else { &["event"] }))
            }
            Identity::Recognised(columns) => Some(columns.clone()),
            Identity::Unknown if let Some(columns) = recognise(schema) => Some(columns),
            Identity::Unknown if schema.has(FILE) && schema.has(ENTRY) => Some(names(&[FILE, ENTRY])),
            Identity::Unknown => None,
        }
    }

    /// Of rows that enter with these columns. `declared` is the stage's `event` setting.
    pub fn entering(schema: &Schema, declared: Option<&[String]>) -> Self {
        let identity = match declared {
            Some(columns) => Identity::Declared(columns.to_vec()),
            None => Self::default().id(schema).map_or(Identity::Unknown, Identity::Recognised),
        };
        Self { identity, ..Self::default() }
    }

    /// Of a table with the columns `output`, made from this one, which has the columns `input`.
    ///
    /// With `passes`, its rows are the input's own, and so keep the columns that it does not show. A stage's `event`
    /// setting, `declared`, settles the id only of a table that had none but its files and entries.
    pub fn handed_on(&self, input: &Schema, output: &Schema, passes: bool, declared: Option<&[String]>) -> Self {
        let own = self.id(input);
        let lacks_id = own.as_ref().is_none_or(|columns| *columns == [FILE, ENTRY]);
        let identity = match (declared, own) {
            (Some(columns), _) if lacks_id => Identity::Declared(columns.to_vec()),
            (_, Some(columns)) if matches!(self.identity, Identity::Declared(_)) => Identity::Declared(columns),
            (_, Some(columns)) => Identity::Recognised(columns),
            (_, None) => Identity::Unknown,
        };
        let mut handed = Self { identity, dropped: Vec::new(), numbers_files: self.numbers_files };
        for column in handed.id(&Schema::default()).unwrap_or_default() {
            match self.field(input, &column) {
                _ if output.has(&column) => {}
                Some(field) if passes => handed.dropped.push(field.clone()),
                _ => {
                    handed = Self { numbers_files: self.numbers_files, ..Self::entering(output, None) };
                    break;
                }
            }
        }
        handed.numbers_files &= handed.field(output, FILE).is_some();
        handed
    }

    /// Of two tables, with these columns, stacked.
    pub fn stacked(&self, other: &Self, schema: &Schema) -> Self {
        let identity = match (&self.identity, &other.identity) {
            (ours, theirs) if ours == theirs => ours.clone(),
            (Identity::Declared(columns), Identity::Unknown | Identity::Recognised(_))
            | (Identity::Unknown | Identity::Recognised(_), Identity::Declared(columns))
                if !columns.is_empty() =>
            {
                Identity::Declared(columns.clone())
            }
            _ => Identity::Unknown,
        };
        let mut stacked =
            Self { identity, dropped: Vec::new(), numbers_files: self.numbers_files && other.numbers_files };
        for ours in &self.dropped {
            let theirs = other.dropped.iter().find(|theirs| theirs.name == ours.name);
            if let Some(ty) = theirs.and_then(|theirs| ours.ty.widen(&theirs.ty)) {
                stacked.dropped.push(Field::new(&ours.name, ty));
            }
        }
        let id = stacked.id(schema).unwrap_or_default();
        if stacked.identity == Identity::Unknown || id.iter().any(|column| stacked.field(schema, column).is_none()) {
            return Self { numbers_files: stacked.numbers_files, ..Self::entering(schema, None) };
        }
        stacked
    }

    /// A column of the table, or one of its id that it no longer shows.
    pub fn field<'a>(&'a self, schema: &'a Schema, name: &str) -> Option<&'a Field> {
        schema.get(name).or_else(|| self.dropped.iter().find(|field| field.name == name))
    }
}

#[cfg(test)]
mod tests {
    use cutflow_table::Type;

    use super::*;

    fn schema(names: &str) -> Schema {
        names.split(' ').map(|name| (name, Type::I64)).collect()
    }

    #[test]
    fn a_dropped_column_stays_in_the_id_of_passed_rows_only() {
        let input = schema("run event pt");
        let output = schema("event pt");
        let events = TableEvents::entering(&input, None);
        assert_eq!(events.handed_on(&input, &output, true, None).id(&output), Some(names(&["run", "event"])));
        assert_eq!(events.handed_on(&input, &output, false, None).id(&output), Some(names(&["event"])));
    }

    #[test]
    fn a_setting_settles_only_a_table_that_has_no_id() {
        for (columns, expected) in [("x", &[][..]), ("file entry", &[]), ("event", &["event"])] {
            let table = schema(columns);
            let handed = TableEvents::entering(&table, None).handed_on(&table, &table, true, Some(&[]));
            assert_eq!(handed.id(&table), Some(names(expected)));
        }
    }

    #[test]
    fn a_column_that_is_added_later_does_not_join_the_id() {
        let events = TableEvents::entering(&schema("run event"), None);
        assert_eq!(events.id(&schema("lumi run event")), Some(names(&["run", "event"])));
    }
}

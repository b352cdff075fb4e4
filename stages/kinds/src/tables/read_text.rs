//! The part of `read` that concerns text files: the types of their settings, and parsing one into a table.

use std::path::Path;

use cutflow_api::prelude::*;
use cutflow_table::read::{TextOptions, TextSink, read_text};
use indexmap::IndexMap;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decimal {
    Point,
    Comma,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ColumnType {
    Text,
    Integer,
    Float,
}

impl From<ColumnType> for Type {
    fn from(ty: ColumnType) -> Self {
        match ty {
            ColumnType::Text => Self::Text,
            ColumnType::Integer => Self::I64,
            ColumnType::Float => Self::F64,
        }
    }
}

/// The settings of `read` that only text files have.
pub struct TextSettings<'a> {
    pub names: Option<&'a [String]>,
    pub separator: Option<char>,
    pub decimal: Option<Decimal>,
    pub skip: usize,
    pub types: &'a IndexMap<String, ColumnType>,
}

/// Picks the columns to keep from those that a file has.
pub type Pick<'a> = &'a (dyn Fn(&Schema) -> Result<Schema, Mistake> + Sync);

impl TextSettings<'_> {
    pub fn check(&self, plan: &mut Plan<'_>) {
        let can_separate = |mark: char| mark.is_ascii() && !"\"\n\r".contains(mark);
        plan.require(
            self.separator.is_none_or(can_separate),
            "separator",
            "the separator must be an ASCII character other than a quote or a line end",
        );
    }

    pub fn options(&self) -> TextOptions {
        TextOptions {
            names: self.names.map(<[String]>::to_vec),
            separator: self.separator.map(|mark| mark as u8),
            decimal_comma: self.decimal.map(|mark| mark == Decimal::Comma),
            skip: self.skip,
            types: self.types.iter().map(|(name, &ty)| Field::new(name, ty.into())).collect(),
            ..TextOptions::default()
        }
    }

    /// Parses the file into the output `table`.
    pub fn read(&self, path: &Path, pick: Pick<'_>, out: &mut dyn Sink) -> Result<()> {
        let warnings = read_text(path, &self.options(), &mut Parts { settings: self, pick, out })?;
        for warning in warnings {
            out.warn(warning);
        }
        Ok(())
    }
}

struct Parts<'a> {
    settings: &'a TextSettings<'a>,
    pick: Pick<'a>,
    out: &'a mut dyn Sink,
}

impl TextSink for Parts<'_> {
    fn wanted(&self, all: Schema) -> Result<Schema> {
        for name in self.settings.types.keys() {
            all.find(name).context("`types` names a column that the file lacks")?;
        }
        Ok((self.pick)(&all)?)
    }

    fn part(&mut self, frame: Frame) -> Result<()> {
        self.out.table("table", frame)
    }

    fn start_again(&mut self) {
        self.out.clear();
    }
}

//! Something wrong in a pipeline file, and the path to it.

use std::fmt::Display;

use cutflow_expr::unknown_name;
use serde::de::{Error, Expected, Unexpected};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Mistake {
    /// Keys and list positions, joined by dots: `cuts.flight`, `features.2`.
    pub path: String,
    pub message: String,
    /// Whether the fault is the last key itself, and not its value.
    pub in_key: bool,
    pub kind: MistakeKind,
    /// The instance of a fanned-out stage in which it was found.
    pub instance: Option<Box<str>>,
}

/// What code may ask of a mistake. Its message is only for people.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum MistakeKind {
    /// A value that will not do.
    Invalid,
    /// A setting that is required and not given.
    Missing,
    /// An input that cannot give a value to `$in`.
    UnfitInput,
    /// A name that is none of the valid ones. `what` is the word for it in the message, such as [`COLUMN`].
    Unknown { what: Box<str>, name: Box<str>, choices: usize },
}

pub const COLUMN: &str = "column";
pub const AXIS: &str = "axis";

impl Mistake {
    pub fn new(path: impl Into<String>, message: impl Display) -> Self {
        Self {
            path: path.into(),
            message: message.to_string(),
            in_key: false,
            kind: MistakeKind::Invalid,
            instance: None,
        }
    }

    pub fn unknown<S: AsRef<str>>(
        path: impl Into<String>,
        what: &str,
        name: &str,
        valid: impl IntoIterator<Item = S>,
    ) -> Self {
        let valid = Vec::from_iter(valid);
        let kind = MistakeKind::Unknown { what: what.into(), name: name.into(), choices: valid.len() };
        Self::new(path, unknown_name(what, name, valid)).of_kind(kind)
    }

    pub fn of_kind(self, kind: MistakeKind) -> Self {
        Self { kind, ..self }
    }

    /// The name, if this says that there is no such thing as `wanted` of that name.
    pub fn unknown_name(&self, wanted: &str) -> Option<&str> {
        match &self.kind {
            MistakeKind::Unknown { what, name, .. } if **what == *wanted => Some(name),
            _ => None,
        }
    }

    /// The message, with the instance if there is one.
    pub fn text(&self) -> String {
        match &self.instance {
            Some(instance) => format!("{} (in {instance})", self.message),
            None => self.message.clone(),
        }
    }

    pub fn at_key(self) -> Self {
        Self { in_key: true, ..self }
    }

    /// The same mistake, seen from the level above.
    pub fn under(self, parent: impl Display) -> Self {
        let path = if self.path.is_empty() { parent.to_string() } else { format!("{parent}.{}", self.path) };
        Self { path, ..self }
    }
}

impl Display for Mistake {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.path.is_empty() { f.write_str(&self.text()) } else { write!(f, "{}: {}", self.path, self.text()) }
    }
}

impl std::error::Error for Mistake {}

/// serde's words for what it wanted, as a user would say them.
fn plain(expected: &dyn Expected) -> String {
    let expected = expected.to_string();
    let plain = match expected.as_str() {
        "f32" | "f64" => "a number",
        "u8" | "u16" | "u32" | "u64" | "usize" => "an integer that is not negative or too large",
        "i8" | "i16" | "i32" | "i64" => "an integer",
        "a boolean" => "true or false",
        "a string" => "text",
        "a sequence" => "a list",
        _ if expected.starts_with("struct ") => "a map of settings",
        _ => return expected.replace("an array of length", "a list of length"),
    };
    plain.to_owned()
}

impl Error for Mistake {
    fn custom<T: Display>(message: T) -> Self {
        Self::new("", message)
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let expected = plain(expected);
        let advice = match found {
            Unexpected::Str(_) if expected.starts_with("a map") => {
                ". Write `name: value`, with a space after the colon"
            }
            Unexpected::Seq if expected.starts_with("a map") => ". Write `name: value`, with no dash before it",
            Unexpected::Str(_) if expected.starts_with("a list") => ". Write it as `[a, b]`",
            _ => "",
        };
        let found = match found {
            Unexpected::Unit => "nothing".to_owned(),
            Unexpected::Seq => "a list".to_owned(),
            Unexpected::Map => "a map".to_owned(),
            Unexpected::Str(text) => format!("`{text}`"),
            other => other.to_string().replace("floating point ", "").replace("integer ", "").replace("boolean ", ""),
        };
        Self::custom(format!("expected {expected}, but found {found}{advice}"))
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn invalid_length(length: usize, expected: &dyn Expected) -> Self {
        Self::custom(format!("expected {}, but found {length} value(s)", plain(expected)))
    }

    fn unknown_variant(name: &str, valid: &'static [&'static str]) -> Self {
        Self::unknown("", "choice", name, valid)
    }

    fn unknown_field(name: &str, valid: &'static [&'static str]) -> Self {
        Self::unknown("", "key", name, valid)
    }

    fn missing_field(name: &'static str) -> Self {
        Self::custom(format!("`{name}` is missing")).of_kind(MistakeKind::Missing)
    }
}
